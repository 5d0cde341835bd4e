import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from prismadv.assessment.backtest.result import Backtest, Trial
from prismadv.cli.main import cli
from prismadv.evidence.task import load_task
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Assumption, CodeLine, Suite, save_suite

HOSTILE = "</script></title>\"'><img src=x onerror=document.title=1>{{7*7}}"
CODE = f"""def process(rows):
    # {HOSTILE}
    for row in rows:
        speed = 60 / row["minutes"]
        name = row["name"].strip()
"""


class Project:
    """A task with its suite, batches, verdicts, outcomes, backtest and earlier suite, in the working folder."""

    hostile = HOSTILE
    everything = (
        *("--verdicts", "verdicts.jsonl", "--outcomes", "outcomes.csv"),
        *("--backtest", "backtest.json", "--previous", "old.json"),
    )

    def __init__(self):
        Path("speed.py").write_text(CODE)
        lines = [CodeLine(file="speed.py", line=n, code=CODE.split("\n")[n - 1].strip()) for n in (4, 5)]
        self.named = Constraint(
            label=f"name {HOSTILE}",
            severity="warning",
            metric={"kind": "compliance", "predicate": "name = 'ok'"},
            assumptions=["b"],
        )
        self.positive = Constraint(
            label="minutes is positive",
            metric={"kind": "compliance", "predicate": "minutes > 0"},
            assumptions=["a"],
            origin="probe",
            witness={"effect": "crash", "change": "one zero", "value": 0, "detail": "ZeroDivisionError"},
            lesson={"change": "promoted", "failed": ["monday"]},
        )
        self.suite = Suite(
            task="speed",
            code_version=load_task("speed.py").code_version,
            constraints=[self.named, self.positive],
            assumptions=[
                Assumption(id="a", text="minutes is a divisor", columns=["minutes"], lines=lines[:1]),
                Assumption(id="b", text=f"assumed {HOSTILE}", columns=["name", HOSTILE], lines=lines[1:]),
            ],
        )
        save_suite(self.suite, "suite.json")
        save_suite(self.suite.revised(constraints=[self.positive.revised(severity="warning")]), "old.json")
        for name, minutes, text in [("a", 5, "ok"), ("b", 0, HOSTILE), ("c", -1, "ok"), ("d", -2, "ok")]:
            self.write_lines(f"{name}.jsonl", [{"minutes": 9, "name": "ok"}, {"minutes": minutes, "name": text}])
        verdicts = self.run("validate", "suite.json", "--json", *(f"{name}.jsonl" for name in "abcd"))
        Path("verdicts.jsonl").write_text(verdicts.stdout)
        Path("outcomes.csv").write_text("batch,outcome\na.jsonl,succeeded\n./b.jsonl,failed\nc.jsonl,succeeded\n")
        fired = {"decision": "reject", "violated": [self.positive.id]}
        trials = [
            *(Trial(name=f"zero{n}", fault="zeros", truth="harmful", line=4, **fired) for n in range(3)),
            Trial(name="negative", fault="negative minutes", truth="safe", influence="none", **fired),
            Trial(name="doubt", fault="doubtful", truth="unknown", **fired),
            Trial(name="null", fault=f"nulls {HOSTILE}", truth="harmful", detail=HOSTILE, decision="pass"),
        ]
        versions = {"suite_version": self.suite.version, "code_version": self.suite.code_version}
        Path("backtest.json").write_text(Backtest(task="speed", trials=trials, **versions).model_dump_json())

    def write_lines(self, file, records):
        Path(file).write_text("".join(json.dumps(record) + "\n" for record in records))

    def run(self, *arguments):
        return CliRunner().invoke(cli, arguments, catch_exceptions=False)

    def report(self, *options):
        return self.run("report", "suite.json", "-o", "page.html", *options)

    def page(self, *options):
        result = self.report(*options)
        assert result.exit_code == 0, result.output
        return Path("page.html").read_text()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project()
