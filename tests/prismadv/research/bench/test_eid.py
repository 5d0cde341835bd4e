import json

import pytest
from click.testing import CliRunner

from prismadv.assessment.scores import Counts
from prismadv.cli.main import cli
from prismadv.evidence.task import load_task
from prismadv.research.bench.eid import score_eid
from prismadv.research.bench.eid_cases import Dataset
from prismadv.suites.suite import Suite

TASK = """import numpy as np, pandas as pd
df = pd.read_csv("new_data.csv")
# ASSERTION_START
assert (df.n < 50).all()
# ASSERTION_END
print(np.log(df.n))
"""
# Each batch's last value, and whether the task is safe on it.
BATCHES = {1: (3, True), 2: (-1, False), 3: (99, False), 4: (0, True), 5: (7, True)}


@pytest.fixture
def root(tmp_path):
    def write(file, text):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    dataset = Dataset(tmp_path, "counts")
    write(dataset.scripts / "logs.py", TASK)
    write(dataset.sample, "n,k\n1,a\n2,b\n")
    write(dataset.clean_batch, "n,k\n" + "4,a\n" * 12)
    for number, (value, safe) in BATCHES.items():
        write(dataset.batch(number), f"n,k\n1,a\n{value},b\n")
        label = dataset.label_file(load_task(dataset.scripts / "logs.py"), number)
        write(label, json.dumps({"corrupted_data_is_safe": safe}))
    return tmp_path


def total(root, *options):
    result = CliRunner().invoke(cli, ["bench", "eid", str(root), *options])
    assert result.exit_code == 0, result.output
    return next(line.split()[1:] for line in result.stdout.splitlines() if line.startswith("all"))


def test_the_generator_does_not_see_the_assertions(root):
    assert total(root) == ["2", "1", "1", "1", "66.7", "50.0", "58.3"]


def test_evidence_can_be_turned_off(root):
    assert total(root, "--without", "dataflow")[:4] == ["3", "0", "0", "2"]


def test_a_folder_without_the_benchmark_is_named(tmp_path):
    result = CliRunner().invoke(cli, ["bench", "eid", str(tmp_path)])
    assert result.exit_code == 2 and "has no tasks under" in result.stderr


def test_the_papers_figures_follow_from_its_counts():
    counts = Counts(705, 122, 383, 290)
    assert [round(f1, 1) for f1 in (counts.f1_safe, counts.f1_erroneous, counts.macro_f1)] == [77.4, 65.0, 71.2]


@pytest.mark.spark
def test_deequs_suggestions_are_a_row_of_their_own(root, spark):
    Dataset(root, "counts").sample.write_text("n,k\n" + "1,a\n2,b\n3,a\n5,b\n8,a\n" * 8)
    result = CliRunner().invoke(cli, ["bench", "eid", str(root), "--baseline", "deequ"])
    assert result.exit_code == 0, result.output
    # It learns the sample's five values of n, so it also rejects the safe 0 and 7.
    assert ["deequ", "baseline", "1", "2", "2", "0"] in [line.split()[:6] for line in result.stdout.splitlines()]
    assert "left out" not in result.stderr


def test_the_prompt_baseline_needs_a_model(root):
    result = CliRunner().invoke(cli, ["bench", "eid", str(root), "--baseline", "prompt"])
    assert result.exit_code == 2 and "needs --model" in result.stderr


def test_a_mistyped_command_or_an_empty_dataset_gets_no_score(root):
    result = CliRunner().invoke(cli, ["bench", "eid", str(root), "--run", "pyhton {task} {batch}"])
    assert result.exit_code == 2 and "no program 'pyhton'" in result.stderr
    (Dataset(root, "counts").scripts / "logs.py").unlink()
    result = CliRunner().invoke(cli, ["bench", "eid", str(root)])
    assert result.exit_code == 2 and "has no tasks" in result.stderr


def test_a_score_without_the_probes_that_were_asked_for_says_so(root):
    result = CliRunner().invoke(cli, ["bench", "eid", str(root), "--run", "false {batch}"])
    assert "fails on the unchanged sample" in result.stderr


def test_a_baseline_scores_a_task_that_cannot_be_analysed(root):
    dataset = Dataset(root, "counts")
    (dataset.scripts / "logs.py").write_text("def (:")
    scores = score_eid([dataset], lambda *_: Suite(task="logs", constraints=()), print)
    assert scores.total == Counts(passed=3, missed=2)
