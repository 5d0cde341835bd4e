import json
import shlex
import sys
from copy import deepcopy
from dataclasses import replace

import pytest

from prismadv import Validator
from prismadv.evidence.probing import probe
from prismadv.evidence.probing.report import Among, Finding, ProbeReport
from prismadv.evidence.probing.runner import TaskRunner
from prismadv.evidence.task import Task, load_task
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import gather
from prismadv.generation.from_probes.weigh_candidates import weigh
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite
from prismadv.tables import read_sample, table_of_records

PYTHON = shlex.quote(sys.executable)
CONSUMER = """\
import json, sys
from app.handlers import handle
for line in open(sys.argv[1]):
    print(json.dumps(handle(json.loads(line))))
"""
HANDLERS = """\
def handle(event):
    kind = event.get("type")
    if kind == "created":
        order = event["order"]
        total = sum(100 // item["qty"] for item in order["items"]) + order.get("tip", 0)
        return {"total": total, "first": order["items"][0]["sku"], "remark": order["note"], "z": order["box"][0][2] + 1}
    if kind == "paid":
        return {"cents": float(event["amount"]) * 100, "who": event["a.b"].upper(), "extra": event["extra"]}
    return {"skipped": True}
"""


def event(row):
    kind = ("created", "paid", "viewed")[row % 3]
    items = [{"sku": f"s{row}-{at}", "qty": 1 + (row + at) % 4} for at in range(2 + row % 2)]
    fields = {
        "created": {"order": {"items": items, "tip": row, "note": f"note {row}", "box": [[1, 2, 3, 4, row]]}},
        "paid": {"amount": row + 0.5, "a.b": f"user {row}", "extra": {"trace": f"t{row}", "hop": row}},
        "viewed": {"amount": row + 0.25},
    }
    return {"type": kind, "a": {"b": "spare"}, **fields[kind]}


EVENTS = [event(row) for row in range(30)]
CREATED, PAID, VIEWED = EVENTS[:3]
GONE = object()


def changed(record, *steps, to):
    holder = record = deepcopy(record)
    for step in steps[:-1]:
        holder = holder[step]
    holder.pop(steps[-1]) if to is GONE else holder.__setitem__(steps[-1], to)
    return record


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def application(folder, consumer=CONSUMER, home=""):
    package = folder / home / "app"
    package.mkdir(parents=True)
    for name, code in {"__init__": "", "consumer": consumer, "handlers": HANDLERS}.items():
        (package / f"{name}.py").write_text(code)
    return package / "consumer.py"


def probed(file, records, command):
    sample_file = file.parent / "events.jsonl"
    sample_file.write_text(lines(records))
    task, sample = load_task(file), read_sample(sample_file)
    report = probe(file, task, sample_file, sample, f"{PYTHON} {command}", 240)
    return gather(task, sample, ProbeReport.model_validate_json(report.model_dump_json()))


def decision(candidates, records):
    suite = Suite(task="t", constraints=tuple(candidate.constraint for candidate in candidates))
    return Validator([suite]).validate(table_of_records(records))[0].decision


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    return probed(application(tmp_path_factory.mktemp("shop")), EVENTS, "-m app.consumer {batch}")


@pytest.fixture(scope="module")
def found(evidence):
    return weigh([], evidence).candidates


CHANGED = {
    "no order": changed(CREATED, "order", to=GONE),
    "text for the order": changed(CREATED, "order", to="x"),
    "no items": changed(CREATED, "order", "items", to=[]),
    "one item": changed(CREATED, "order", "items", to=CREATED["order"]["items"][:1]),
    "a null item": changed(CREATED, "order", "items", 1, to=None),
    "no qty": changed(CREATED, "order", "items", 1, "qty", to=GONE),
    "zero qty": changed(CREATED, "order", "items", 1, "qty", to=0),
    "qty as text": changed(CREATED, "order", "items", 0, "qty", to="3"),
    "large qty": changed(CREATED, "order", "items", 0, "qty", to=5000),
    "no tip": changed(CREATED, "order", "tip", to=GONE),
    "null tip": changed(CREATED, "order", "tip", to=None),
    "no note": changed(CREATED, "order", "note", to=GONE),
    "null note": changed(CREATED, "order", "note", to=None),
    "a list for the note": changed(CREATED, "order", "note", to=["x"]),
    "two sides": changed(CREATED, "order", "box", 0, to=[1, 2]),
    "three sides": changed(CREATED, "order", "box", 0, to=[1, 2, 3]),
    "amount in digits": changed(PAID, "amount", to="12.5"),
    "amount in words": changed(PAID, "amount", to="twelve"),
    "null amount": changed(PAID, "amount", to=None),
    "null amount that is ignored": changed(VIEWED, "amount", to=None),
    "no amount that is ignored": changed(VIEWED, "amount", to=GONE),
    "a number at the literal key": changed(PAID, "a.b", to=4),
    "a number at the nested key": changed(PAID, "a", "b", to=4),
    "null for an object that is handed on": changed(PAID, "extra", to=None),
    "null in an object that is handed on": changed(PAID, "extra", "hop", to=None),
    "a new kind": {"type": "refunded"},
    "no kind": {},
}


@pytest.mark.parametrize("name", CHANGED)
def test_probes_alone_block_exactly_the_records_that_crash_the_task(found, tmp_path, name):
    file = application(tmp_path)
    with TaskRunner(f"{PYTHON} {{task}} {{batch}}", file, "e.jsonl", task=load_task(file)) as runner:
        status = runner.run(lines([CHANGED[name]]).encode()).status
    assert decision(found, [*EVENTS, CHANGED[name]]) == {"crashed": "reject", "succeeded": "pass"}[status]


@pytest.mark.parametrize("start", range(3))
def test_a_batch_of_one_kind_passes(found, start):
    assert decision(found, EVENTS[start::3] * 10) == "pass"


def test_a_check_names_its_kind_and_the_line_in_the_module(evidence, found):
    assert (evidence.probes.format, evidence.probes.untried) == (2, ())
    check = next(c for c in found if c.constraint.label == "order.items[*].qty != 0 where type is 'created'")
    assert check.constraint.where == "`type.text()` IN ('created')"
    assert (check.lines[0].file, check.lines[0].line) == ("app/handlers.py", 5)
    assert check.constraint.witness.change == "order.items[*].qty set to 0 in one record whose type is 'created'"


def from_code(predicate):
    metric = {"kind": "compliance", "predicate": predicate}
    check = Constraint(label=predicate, origin="code", metric=metric, where="`type.text()` = 'created'")
    return Candidate(check, "It is so.", ())


def test_an_exact_check_gets_the_witness_and_no_twin(evidence):
    rules = [from_code("`order.tip.kind()` <> 'null'"), from_code("`order.note.kind()` <> 'null'")]
    tip, note, *added = [candidate.constraint for candidate in weigh(rules, evidence).candidates]
    assert tip.witness.change.startswith("order.tip null in one record")
    assert note.witness is None
    assert [check.label for check in added if "order.tip" in check.columns] == [
        "order.tip is not text, a list or an object where type is 'created'"
    ]


@pytest.mark.parametrize(("home", "imported"), [("", "app"), ("", ""), ("src", "app")])
@pytest.mark.parametrize("command", ["{task}", "-m app.consumer"])
@pytest.mark.parametrize("warm", [True, False])
def test_a_task_in_a_package_runs_and_its_module_is_cited(tmp_path, home, imported, command, warm):
    file = application(tmp_path, CONSUMER.replace("from app", f"from {imported}"), home)
    task = load_task(file, root=tmp_path)
    with TaskRunner(f"{PYTHON} {command} {{batch}}", file, "e.jsonl", warm=warm, task=task) as runner:
        clean, broken = runner.run(lines(EVENTS).encode(), trace=True), runner.run(b'{"type": "paid"}')
    module = f"{home}/app/handlers.py".lstrip("/")
    assert (runner.is_warm, clean.status) == (warm, "succeeded")
    assert (broken.line, broken.module_line) == (4, (module, 8))
    assert not warm or (4 in clean.reached and 8 in clean.reached_in[module])


def test_a_kind_that_suffers_only_from_its_own_shape_may_be_new(tmp_path):
    code = "import json, sys\nfor r in map(json.loads, open(sys.argv[1])):\n"
    (tmp_path / "t.py").write_text(code + "    r['before' if r['op'] == 'd' else 'after']['id']\n")
    rows = [{"op": "c", "before": None, "after": {"id": 1}}, {"op": "d", "before": {"id": 1}, "after": None}] * 400
    checks = weigh([], probed(tmp_path / "t.py", rows, "{task} {batch}")).candidates
    assert decision(checks, [rows[0] | {"op": "r"}]) == "pass"
    assert decision(checks, [changed(rows[0], "before", to=GONE)]) == "pass"
    assert decision(checks, [changed(rows[0], "op", to=GONE)]) == "reject"
    assert decision(checks, [rows[0] | {"after": None}]) == "reject"
    assert decision(checks, [rows[1] | {"before": {}}]) == "reject"


def test_null_is_refuted_apart_from_absent():
    code = "import json, sys\nfor line in open(sys.argv[1]):\n    print(json.loads(line)['qty'] + 1)\n"
    task, change = Task(name="t", file="t.py", code=code), {"column": "qty", "rows": (1,), "values": (None,)}
    findings = [
        Finding(fault="absent_key", effect="crash", **change),
        Finding(fault="null", effect="none", noticed=True, **change),
    ]
    report = ProbeReport(
        format=2, on_records=True, code_version=task.code_version, sample_rows=3, findings=findings, reached=(3,)
    )
    evidence = gather(task, table_of_records([{"qty": 1}] * 3), report)
    rules = [
        Candidate(
            Constraint(
                label=kind, origin="code", metric={"kind": "compliance", "predicate": f"`qty.kind()` <> '{kind}'"}
            ),
            "It is so.",
            (evidence.flow.needs[0].line,),
        )
        for kind in ("absent", "null")
    ]
    assert [c.constraint.severity for c in weigh(rules, evidence).candidates] == ["error", "warning"]


def test_a_lost_field_is_no_witness_for_a_range(evidence):
    check = Constraint(
        label="small", origin="profile", metric={"kind": "maximum", "column": "order.tip"}, expect="< 1e9"
    )
    findings = (Finding(column="order.tip", fault="drop", effect="crash"),)
    report = evidence.probes.model_copy(update={"findings": findings})
    ranged, present = weigh([Candidate(check, "It is so.", ())], replace(evidence, probes=report)).candidates
    assert (ranged.constraint.witness, present.constraint.label) == (None, "order.tip is present in some record")


def test_a_senseless_report_on_records_adds_nothing():
    task, odd = Task(name="t", file="t.py", code="pass"), Among(field="x[*].`", value="' OR TRUE")
    findings = [
        Finding(column="nowhere", fault="null", effect="crash"),
        Finding(column="order.items[*].qty", fault="huge", rows=(10**9, 0), values=("x", 1), effect="crash"),
        Finding(column="order.box[*]", fault="shorter_list", rows=(0,), items=((9, 9),), values=("",), effect="crash"),
        Finding(column="order.items[*].qty", fault="null", among=odd, effect="crash", line=1, module="gone.py"),
    ]
    report = ProbeReport(format=2, on_records=True, code_version=task.code_version, sample_rows=30, findings=findings)
    rules = [from_code("`order.tip.kind()` <> 'null'")]
    assert weigh(rules, gather(task, table_of_records(EVENTS), report)).candidates == rules
