import csv
import io
import json
import sys
from datetime import date

import polars as pl
import pytest
from click.testing import CliRunner

from prismadv.errors import TaskError
from prismadv.stream.events import Outcome
from prismadv.stream.headers import BATCH, PLACE, REFERENCE
from prismadv.stream.kafka import Cluster
from prismadv.stream.reference import BatchReference, LocationError
from prismadv_services.commands.audit import audit
from prismadv_services.kafka.admin import create_task_topics, create_topic
from prismadv_services.tasks.audit import as_csv
from tests.support.consumers import SAMPLE, run_option
from tests.support.kafka import produce, read_all

TASK = """
import csv, sys, time
for row in csv.DictReader(open(sys.argv[1])):
    time.sleep(int(row["wait"]))
    print(1 / int(row["minutes"]))
"""


def test_csv_has_every_column_and_keeps_text_whole():
    rows = csv.DictReader(io.StringIO(as_csv([{"a": 'x,"\n', "b": None}, {"c": [1], "b": True}]).decode()))
    assert list(rows) == [{"a": 'x,"\n', "b": "", "c": ""}, {"a": "", "b": "true", "c": "[1]"}]


@pytest.mark.kafka
def test_each_audited_batch_gets_its_outcome_and_a_task_that_cannot_start_loses_none(broker, topics, tmp_path):
    create_topic(Cluster(broker), source := f"{topics.prefix}rides")
    create_task_topics(Cluster(broker), topics, "speed", source)
    batches = {"fine": [(0, 1), (0, 2)], "slow": [(600, 1)], "fatal": [(0, 1), (0, 0)]}
    records = [
        {
            "value": json.dumps({"wait": wait, "minutes": minutes}),
            "headers": {BATCH: name, PLACE: f"1 0 {at} {len(rows)}"},
        }
        for name, rows in batches.items()
        for at, (wait, minutes) in enumerate(rows)
    ]
    produce(broker, topics.audit("speed"), records)

    def run(code):
        (file := tmp_path / "speed.py").write_text(code)
        arguments = ["speed", "--run", f"{sys.executable} -IS {{task}} {{batch}}", "--task-file", str(file)]
        arguments += ["--format", "csv", "--timeout", "1.5", "--idle", "2", "--broker", broker]
        return CliRunner().invoke(audit, arguments, env={"PRISMADV_TOPIC_PREFIX": topics.prefix})

    error = run("import no_such_library").exception
    assert isinstance(error, TaskError)
    assert "did not start: ModuleNotFoundError" in str(error)
    result = run(TASK)
    assert result.exit_code == 0
    assert "slow: unknown (skipped after 2 attempts)" in result.output
    outcomes = [Outcome.model_validate_json(message.value()) for message in read_all(broker, topics.outcomes("speed"))]
    assert [(outcome.batch, outcome.outcome) for outcome in outcomes] == [
        ("fine", "infrastructure_failure"),
        ("fine", "succeeded"),
        ("slow", "infrastructure_failure"),
        ("slow", "infrastructure_failure"),
        ("fatal", "failed"),
    ]
    assert outcomes[-1].detail == "ZeroDivisionError: division by zero"


@pytest.mark.kafka
def test_a_referenced_batch_is_audited_from_an_allowed_location(broker, topics, tmp_path):
    create_topic(Cluster(broker), source := f"{topics.prefix}rides")
    create_task_topics(Cluster(broker), topics, "speed", source)
    pl.DataFrame({"day": [date(2024, 5, 1)], "wait": [0], "minutes": [0]}).write_parquet(tmp_path / "rides.parquet")
    reference = BatchReference.to(str(tmp_path / "rides.parquet")).model_dump_json()
    headers = {BATCH: "file", PLACE: "1 0 0 1", REFERENCE: "1"}
    produce(broker, topics.audit("speed"), [{"value": reference, "headers": headers}])
    (file := tmp_path / "speed.py").write_text(TASK)
    arguments = ["speed", "--run", f"{sys.executable} {file} {{batch}}", "--format", "csv", "--idle", "2"]
    environment = {"PRISMADV_TOPIC_PREFIX": topics.prefix, "PRISMADV_BROKER": broker}
    assert isinstance(CliRunner().invoke(audit, arguments, env=environment).exception, LocationError)
    result = CliRunner().invoke(audit, [*arguments, "--location", str(tmp_path)], env=environment)
    assert "file: failed (ZeroDivisionError" in result.output


@pytest.mark.kafka
def test_a_kafka_consumer_is_audited_through_a_throwaway_broker(broker, topics):
    create_topic(Cluster(broker), source := f"{topics.prefix}orders")
    create_task_topics(Cluster(broker), topics, "risk", source)
    records = [json.loads(line) for line in SAMPLE.read_text().splitlines()[:5]]
    batches = {"fine": records, "fatal": [{"type": record["type"]} for record in records]}
    audited = [
        {"value": json.dumps(record), "headers": {BATCH: name, PLACE: f"1 0 {at} {len(rows)}"}}
        for name, rows in batches.items()
        for at, record in enumerate(rows)
    ]
    produce(broker, topics.audit("risk"), audited)
    arguments = ["risk", "--run", run_option("python-risk"), "--idle", "1", "--broker", broker]
    environment = {"PRISMADV_TOPIC_PREFIX": topics.prefix}
    assert "need each other" in CliRunner().invoke(audit, arguments, env=environment).output
    result = CliRunner().invoke(audit, [*arguments, "--sample", str(SAMPLE)], env=environment)
    assert result.exit_code == 0, result.exception
    outcomes = [Outcome.model_validate_json(message.value()) for message in read_all(broker, topics.outcomes("risk"))]
    assert [(outcome.batch, outcome.outcome) for outcome in outcomes] == [("fine", "succeeded"), ("fatal", "failed")]
    assert "KeyError" in outcomes[1].detail
