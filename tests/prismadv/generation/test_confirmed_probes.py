import json
import shlex
import sys
import time
from random import Random

import polars as pl
import pytest

from prismadv import Validator
from prismadv.evidence.probing import probe, search
from prismadv.evidence.probing.report import ProbeReport
from prismadv.evidence.probing.runner import Run, TaskRunner
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import gather
from prismadv.generation.from_probes.weigh_candidates import weigh
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite
from prismadv.tables import read_sample, table_of_records

COMMAND = f"{shlex.quote(sys.executable)} {{task}} {{batch}}"
READERS = {
    "csv": "for row in csv.DictReader(open(sys.argv[1])):\n"
    '    a, b, zone = float(row["a"]), float(row["b"]), row["zone"]\n',
    "jsonl": "for row in map(json.loads, open(sys.argv[1])):\n  for item in row['items']:\n"
    '    a, b, zone = float(item["a"]), float(item["b"]), row["zone"]\n',
}
ROWS = [{"a": 1 + row * 7 % 19, "b": 20 + row * 5 % 23, "zone": ("north", "south")[row % 2]} for row in range(60)]


def shaped(form, rows):
    return rows if form == "csv" else [{"zone": r["zone"], "items": [{"a": r["a"], "b": r["b"]}]} for r in rows]


def probed(folder, code, form="csv", rows=ROWS):
    file, sample_file = folder / "task.py", folder / f"sample.{form}"
    file.write_text("import csv, json, sys\n" + code)
    lines = "".join(json.dumps(record) + "\n" for record in shaped(form, rows))
    sample_file.write_text(pl.DataFrame(rows).write_csv() if form == "csv" else lines)
    task, sample = load_task(file), read_sample(sample_file)
    report = probe(file, task, sample_file, sample, COMMAND, 600)
    return gather(task, sample, ProbeReport.model_validate_json(report.model_dump_json()))


def learned(folder, line, form="csv", rows=ROWS):
    return weigh([], probed(folder, f"{READERS[form]}    {line}\n", form, rows)).candidates


def is_rejected(candidates, form, a, b, zone="north"):
    suite = Suite(task="t", constraints=tuple({c.constraint.id: c.constraint for c in candidates}.values()))
    batch = table_of_records(shaped(form, [{"a": a, "b": b, "zone": zone}]))
    return Validator([suite]).validate(batch)[0].decision == "reject"


@pytest.mark.parametrize(
    ("form", "condition", "good", "bad"),
    [
        ("csv", "a / b <= 2.5", [(2500, 1000), (1, 1)], [(2501, 1000), (3, 1)]),
        ("jsonl", "a / b <= 2.5", [(2500, 1000), (1, 1)], [(2501, 1000), (3, 1)]),
        ("csv", "a <= b", [(900, 900), (0, 0), (-9, -5)], [(901, 900), (2, 1)]),
        ("jsonl", "b - a < 70", [(900, 969), (0, 69)], [(900, 970), (0, 70)]),
        ("csv", "a * b <= 1000", [(1000, 1), (2, 500)], [(1001, 1), (3, 500)]),
        ("csv", "a + b <= 100", [(99, 1), (-50, 150)], [(100, 1), (50, 51)]),
        ("csv", "a <= 120", [(120, 1), (120, 900)], [(121, 1), (121, 900)]),
    ],
)
def test_a_limit_is_right_for_single_records_far_from_the_sample(tmp_path, form, condition, good, bad):
    checks = learned(tmp_path, f"assert {condition}", form)
    assert [pair for pair in good + bad if is_rejected(checks, form, *pair)] == bad


def test_a_number_that_the_sample_never_varies_is_varied(tmp_path):
    checks = learned(tmp_path, "assert a / b <= 2", rows=[row | {"b": 20} for row in ROWS])
    assert [is_rejected(checks, "csv", a, 100) for a in (200, 201)] == [False, True]


def test_a_limit_of_no_known_form_only_warns(tmp_path):
    checks = learned(tmp_path, "assert a <= b * b + 7")
    assert not is_rejected(checks, "csv", 10**6, 10**4)
    [bound] = [c for c in checks if c.constraint.label.startswith("a <")]
    assert bound.constraint.severity == "warning"
    assert "other rows did not bear that out" in bound.assumption


@pytest.mark.parametrize("form", READERS)
def test_harm_in_one_category_blocks_only_there(tmp_path, form):
    checks = learned(tmp_path, 'assert a <= (50 if zone == "north" else 90); zone == "north" or 1 / b', form)
    cases = [(50, 1, "north"), (51, 1, "north"), (90, 1, "south"), (91, 1, "south"), (1, 0, "north"), (1, 0, "south")]
    assert [case for case in cases if is_rejected(checks, form, *case)] == cases[1::2]


@pytest.mark.parametrize("form", READERS)
def test_a_category_that_the_code_names_passes_though_the_sample_lacks_it(tmp_path, form):
    checks = learned(tmp_path, '1 / {"north": 1, "south": 2, "west": 3, "closed": 0}[zone.lower()]', form)
    zones = ["west", "West", "closed", "east"]
    assert [zone for zone in zones if is_rejected(checks, form, 1, 1, zone)] == ["closed", "east"]


def test_categories_that_the_code_does_not_list_only_warn(tmp_path):
    checks = learned(tmp_path, "assert len(zone) < 6")
    assert not is_rejected(checks, "csv", 1, 1, "west")
    assert any("does not list the values" in check.assumption for check in checks)


@pytest.mark.parametrize(
    ("term", "predicate", "said"),
    [
        ("max(a, 0) + 1 for a in values", "a >= 0", "clipped the value"),
        ("max(a, 1) for a in values", "a > 0", "clipped the value"),
        ("a + 1 for a in values if a >= 0", "a >= 0", "rows were left out"),
        ("1 for a in values", "a >= 0", "did not change"),
        ("a for a in values", "a IS NOT NULL", "filled the value in"),
        ("a for a in values", "a >= 0", None),
        ("a for a in values", "a <> 0", None),
        ("a > 5 for a in values", "a < 100", None),
        ("max(a, 0) for a in values", "a BETWEEN 0 AND 99", None),
    ],
)
def test_a_suspicion_is_cleared_only_if_the_task_deals_with_the_values(tmp_path, term, predicate, said):
    code = 'values = [float(row["a"] or 5) for row in csv.DictReader(open(sys.argv[1]))]\n'
    evidence = probed(tmp_path, code + f'print(json.dumps({{"total": sum({term})}}))\n')
    metric = {"kind": "compliance", "predicate": predicate if "NULL" in predicate else f"a IS NULL OR {predicate}"}
    for origin in ("profile", "comment", "person"):
        rule = Candidate(Constraint(label=predicate, origin=origin, metric=metric), "It is so.", ())
        weighed = weigh([rule], evidence).candidates[0]
        is_cleared = said is not None and origin != "person"
        assert weighed.constraint.severity == ("warning" if is_cleared else "error")
        assert (said if is_cleared else "It is so.") in weighed.assumption


def suite_of(folder):
    evidence = probed(folder, READERS["csv"] + '    assert a <= b\n    print(json.dumps({"c": max(a, 0)}))\n')
    return generate_suite(evidence.task, evidence.sample, evidence.probes)


def slow_down(monkeypatch, times_out):
    run, random = TaskRunner.run, Random(0)

    def slowed(self, batch, seconds=None, trace=False):
        time.sleep(random.random() / 100)
        return Run("timed_out", seconds, "it did not finish") if times_out(batch) else run(self, batch, seconds, trace)

    monkeypatch.setattr(TaskRunner, "run", slowed)


@pytest.mark.parametrize("limit", [9, 2000])
def test_a_slow_machine_gives_the_same_suite(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(search, "MAX_FINDINGS", limit)
    calm, late = suite_of(tmp_path), set()

    def times_out_once(batch):
        is_first = (b"oops" in batch or b"-1000" in batch) and not late
        late.update([batch] * is_first)
        return is_first

    slow_down(monkeypatch, times_out_once)
    monkeypatch.setattr(search, "_FIRST_SHARE", 1e-4)
    assert suite_of(tmp_path) == calm
    assert late
    assert not any("time budget" in note for note in calm.notes)


@pytest.mark.parametrize("rows", [1, 12])
def test_a_run_that_never_ends_in_time_is_noted_and_is_no_harm(tmp_path, monkeypatch, rows):
    slow_down(monkeypatch, lambda batch: batch.count(b"\n10000,") == rows)
    suite = suite_of(tmp_path)
    assert "The time budget cut the probes short for a, so another run may give another suite." in suite.notes
    assert not any("did not finish" in assumption.text for assumption in suite.assumptions)
    assert not [c for c in suite.constraints if c.origin == "probe" and c.severity == "error" and "10000" in c.label]


def test_a_suspicion_that_probes_confirm_blocks_one_record(tmp_path):
    evidence = probed(tmp_path, READERS["csv"])
    metric = {"kind": "completeness", "column": "a"}
    rule = Candidate(Constraint(label="a is there", origin="profile", metric=metric, support={"records": 60}), "", ())
    alike = [c.constraint for c in weigh([rule], evidence).candidates if c.constraint.id == rule.constraint.id]
    assert [(check.severity, check.support, check.basis) for check in alike] == [("error", None, "probe")]
