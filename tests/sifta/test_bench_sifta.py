import json

import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.research.bench.eid_cases import Dataset
from sifta.bench import SCENARIOS, divide
from sifta.prompts import Case
from tests.support.model import ScriptedModel
from tests.support.sifta import CODE, VALUES, case, demanding, script, table


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.fixture
def dataset(tmp_path):
    dataset = Dataset(tmp_path, "counts")
    for name in "abc":
        write(dataset.scripts / f"{name}.py", CODE)
    write(dataset.sample, table(3).frame.write_csv())
    for number, value in enumerate(VALUES, 1):
        write(dataset.batch(number), table(value).frame.write_csv())
        for task in dataset.tasks():
            write(dataset.label_file(task, number), json.dumps({"corrupted_data_is_safe": value > 0}))
    return dataset


def bench(dataset, *options):
    return CliRunner().invoke(cli, ["bench", "sifta", str(dataset.root), "--splits", "1", *options])


def tables(result):
    """For each scenario and method: passed, false alarms, rejected, missed."""
    assert result.exit_code == 0, result.output
    blocks = [block.splitlines() for block in result.stdout.split("\n\n")[:3]]
    rows = {lines[0].rstrip(":"): [line.rsplit(None, 7) for line in lines[2:]] for lines in blocks}
    return {name: {row[0]: [*map(int, row[1:5])] for row in found} for name, found in rows.items()}


def test_tasks_are_split_3_3_4_and_batches_in_half():
    one = case(values=range(25))
    cases = [Case(one.evidence, one.observed) for _ in range(10)]
    division = divide(cases, seed=0)
    assert [len(part) for part in division] == [3, 3, 4, 12, 13]
    assert {*division.training, *division.evaluation, *division.test} == set(cases)
    assert not division.observed & division.new and division != divide(cases, seed=1)


def test_without_a_model_the_other_rows_are_named(dataset):
    result = bench(dataset)
    scores = tables(result)
    assert [sum(scores[scenario]["rules"]) for scenario in SCENARIOS] == [12, 6, 6]
    assert list(scores["new data"]) == ["rules", "rules + calibration"]
    for scenario in ("new tasks", "both"):  # A test task's outcomes never reach calibration.
        assert scores[scenario]["rules + calibration"] == scores[scenario]["rules"]
    assert "SIFTA and GEPA need a model" in result.stdout


def test_each_method_is_scored_with_its_own_prompts(dataset, monkeypatch):
    with ScriptedModel(script(demanding("n >= 0"))) as server:
        monkeypatch.setenv("PRISMADV_MODEL_API_BASE", server.api_base)
        monkeypatch.setenv("PRISMADV_MODEL_PIPELINE", "full")
        scores = tables(bench(dataset, "--model", "scripted", "--budget", "1"))
    for rows in scores.values():
        assert len(rows) == 6 and rows["GEPA"] == rows["untuned prompts"]
        assert rows["SIFTA"][1] == rows["SIFTA"][3] == 0 < rows["untuned prompts"][1]


def test_a_dataset_too_small_to_split_is_named(dataset):
    (dataset.scripts / "c.py").unlink()
    result = bench(dataset)
    assert result.exit_code == 2 and "counts cannot be split" in result.stderr
