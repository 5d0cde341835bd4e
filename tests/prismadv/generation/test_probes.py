import shlex
import sys
from dataclasses import replace

import polars as pl
import pytest

from prismadv import Validator
from prismadv.evidence.probing import probe
from prismadv.evidence.probing.report import Finding, ProbeReport
from prismadv.evidence.task import Task, load_task
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import gather
from prismadv.generation.from_code.columns import propose_for_needs
from prismadv.generation.from_probes.weigh_candidates import weigh
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite
from prismadv.tables import as_table, read_sample

COMMAND = f"{shlex.quote(sys.executable)} {{task}} {{batch}}"
ORDERS = pl.DataFrame(
    {
        "zone": ["far" if row == 613 else ["north", "south"][row % 2] for row in range(700)],
        "weight": [1 + row % 40 for row in range(700)],
        "parcels": [1 + row % 3 for row in range(700)],
        "sent": [f"{1 + row % 28}/03/2024" for row in range(700)],
        "note": "fragile",
        "spare": range(700),
    }
)
FRAGILE = """\
import csv, datetime, sys
print("note,fee,each,day")
for row in csv.DictReader(open(sys.argv[1])):
    fee = {"north": 2, "south": 3, "far": 9}[row["zone"]]
    fee *= float(row["weight"]) if 0 <= float(row["weight"]) <= 120 else float("nan")
    each = fee / int(row["par" + "slec"[::-1]]) if row["zone"] == "far" else fee
    day, month, year = map(int, row["sent"].split("/"))
    print(row.get("note", ""), fee, each, datetime.date(year, month, day).weekday(), sep=",")
"""
ROBUST = """\
import csv, sys
print("heavy,kind")
for row in csv.DictReader(open(sys.argv[1])):
    weight = row.get("weight", "")
    print(weight.isdigit() and int(weight) > 20, "parcel", sep=",")
"""


def probed(folder, code, seconds=120, frame=ORDERS):
    (folder / "task.py").write_text(code)
    frame.write_csv(folder / "orders.csv")
    task, sample = load_task(folder / "task.py"), read_sample(folder / "orders.csv")
    report = probe(folder / "task.py", task, folder / "orders.csv", sample, COMMAND, seconds)
    return gather(task, sample, ProbeReport.model_validate_json(report.model_dump_json()))


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    return probed(tmp_path_factory.mktemp("fragile"), FRAGILE)


def candidate(origin, kind, **metric):
    return Candidate(Constraint(label=kind, origin=origin, metric={"kind": kind, **metric}), "It is so.", ())


@pytest.mark.parametrize(
    ("column", "value", "decision"),
    [
        ("weight", 120, "pass"),
        ("weight", 121, "reject"),
        ("weight", 0, "pass"),
        ("weight", -1, "reject"),
        ("weight", 1.5, "pass"),
        ("weight", None, "reject"),
        ("zone", "west", "reject"),
        ("parcels", 0, "reject"),
        ("parcels", 900, "pass"),
        ("sent", "30/02/2024", "reject"),
        ("sent", "1/12/2031", "pass"),
        ("note", None, "pass"),
        ("spare", None, "pass"),
    ],
)
def test_probes_alone_block_what_breaks_the_task(fragile, column, value, decision):
    suite = Suite(task="t", constraints=tuple(c.constraint for c in weigh([], fragile).candidates))
    batch = ORDERS.slice(613, 1).with_columns(pl.lit(value).alias(column))
    assert Validator([suite]).validate(batch)[0].decision == decision


def test_the_witness_is_the_smallest_input_and_names_the_line(fragile):
    found = {(finding.column, finding.fault): finding for finding in fragile.probes.findings}
    assert found["parcels", "zero"].rows == (613,)
    by_label = {c.constraint.label: c for c in weigh([], fragile).candidates}
    assert by_label["weight <= 120"].constraint.witness.change == "weight set to 121 in one row"
    assert by_label["parcels != 0 if zone is 'far'"].lines[0].line == 6
    assert "ZeroDivisionError" in by_label["parcels != 0 if zone is 'far'"].assumption


def test_only_a_column_without_influence_loses_its_profile_rules(fragile):
    rules = [candidate("profile", "completeness", column=name) for name in ("spare", "note", "weight")]
    rules.append(candidate("profile", "compliance", predicate="parcels IS NULL OR parcels < 10"))
    weighed = [c.constraint for c in weigh(rules, fragile).candidates[:4]]
    assert [c.severity for c in weighed] == ["warning", "error", "error", "error"]
    assert [c.witness and c.witness.effect for c in weighed] == [None, None, "crash", None]


def test_the_robust_twin_gets_no_constraint(tmp_path):
    evidence = probed(tmp_path, ROBUST, frame=ORDERS.head(40))
    assert evidence.probes.influence["weight"] == "computed"
    assert weigh([], evidence) == ([], [])


def test_a_failing_task_and_a_spent_budget_are_noted(tmp_path):
    [note] = weigh([], probed(tmp_path, "import sys\nsys.argv[5]\n")).notes
    assert "fails on the unchanged sample at task.py:2: IndexError" in note
    [note] = weigh([], probed(tmp_path, ROBUST, seconds=0, frame=ORDERS.head(40))).notes
    assert "time budget" in note


def reported(*findings, **fields):
    code = "import pandas as pd\ndf = pd.read_csv('x')\ndf['weight'].astype(int).to_csv('y')\n"
    task = Task(name="t", file="t.py", code=code)
    report = ProbeReport(**{"code_version": task.code_version, "sample_rows": 700, "findings": findings} | fields)
    return gather(task, as_table(ORDERS), report)


@pytest.mark.parametrize(
    ("noticed", "reached", "severity"), [(True, (3,), "warning"), (False, (3,), "error"), (True, (2,), "error")]
)
def test_a_foretold_crash_is_refuted_only_where_the_probe_came_by(noticed, reached, severity):
    finding = Finding(column="weight", fault="null", rows=(1,), values=(None,), effect="none", noticed=noticed)
    evidence = reported(finding, reached=reached)
    weighed = weigh(list(propose_for_needs(evidence.flow, evidence.profile)), evidence).candidates
    assert {c.constraint.severity for c in weighed if c.constraint.metric.kind == "completeness"} == {severity}


def test_a_stale_or_senseless_report_adds_nothing():
    rules = [candidate("profile", "compliance", predicate="weight < 99")]
    odd = [
        Finding(column="absent", fault="null", effect="crash"),
        Finding(column="weight", fault="huge", rows=(10**30,), values=("1 OR TRUE",), effect="crash", line=-4),
        Finding(column="weight", fault="new", rows=(1, 1), values=(True,), effect="crash"),
        Finding(column="weight", fault="negative", rows=(1,), values=(30,), effect="crash"),
    ]
    assert weigh(rules, reported(*odd)) == (rules, [])
    stale = reported(Finding(column="weight", fault="null", effect="crash"), code_version="old")
    assert weigh(rules, stale).candidates == rules
    assert "another version" in weigh(rules, stale).notes[0]
    assert weigh(rules, replace(stale, probes=None)) == (rules, ())


@pytest.mark.parametrize(("name", "reader"), [("s.parquet", "parquet(batch)"), ("s.jsonl", "json(batch, lines=True)")])
def test_silent_damage_in_pandas_is_found_in_other_formats(tmp_path, name, reader):
    code = f"import sys, numpy as np, pandas as pd\nbatch = sys.argv[1]\ndf = pd.read_{reader}\n"
    (tmp_path / "task.py").write_text(code + "df.assign(size=np.log(df['weight'])).to_csv('out.csv')\n")
    frame, file = ORDERS.select("weight", "note").head(30), tmp_path / name
    frame.write_parquet(file) if name == "s.parquet" else frame.write_ndjson(file)
    task, sample = load_task(tmp_path / "task.py"), read_sample(file)
    evidence = gather(task, sample, probe(tmp_path / "task.py", task, file, sample, COMMAND, 120))
    blocking = {c.constraint.label: c for c in weigh([], evidence).candidates if c.constraint.severity == "error"}
    wanted = {"weight is never missing", "weight is a number"}
    if name == "s.jsonl":
        wanted = {"weight is present", "weight is never null", "weight reads as a number"}
    assert {"weight > 0", *wanted} <= blocking.keys()
    assert blocking["weight > 0"].lines[0].line == 4
    assert evidence.probes.influence["note"] == "copied"
