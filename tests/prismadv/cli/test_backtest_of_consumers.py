import json
import sys

from click.testing import CliRunner

from prismadv.assessment.backtest import load_backtest
from prismadv.cli.main import cli
from prismadv.suites.suite import Suite, save_suite

CONSUMER = """
import json, sys
from confluent_kafka import Consumer, Producer

broker, topic, output = sys.argv[1:]
consumer = Consumer({"bootstrap.servers": broker, "group.id": "g", "auto.offset.reset": "earliest"})
producer = Producer({"bootstrap.servers": broker})
consumer.subscribe([topic])
while True:
    if (message := consumer.poll(0.1)) and not message.error():
        trip = json.loads(message.value())
        producer.produce(output, json.dumps({"id": trip["id"], "pace": 60 / trip["km"] + trip["stops"]}))
        producer.flush()
        consumer.commit(message, asynchronous=False)
"""
FAULTS = "faults:\n" + "".join(
    f"  - {{operator: nulls, columns: [{name}], share: 0.1}}\n" for name in ("km", "stops", "note")
)


def test_a_kafka_consumer_is_backtested_with_the_lines_on_which_it_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pace.py").write_text(CONSUMER)
    (tmp_path / "faults.yaml").write_text(FAULTS)
    trips = ({"id": f"trip-{n:04}", "km": n + 1, "stops": n % 3, "note": f"note {n}"} for n in range(20))
    (tmp_path / "trips.jsonl").write_text("".join(json.dumps(trip) + "\n" for trip in trips))
    check = {"label": "km is there", "metric": {"kind": "completeness", "column": "km"}}
    save_suite(Suite(task="pace", constraints=[check]), "suite.json")
    run = f"{sys.executable} {{task}} {{broker}} {{topic}} {{output_topic}}"
    options = ["--sample", "trips.jsonl", "--config", "faults.yaml", "--run", run, "-o", "out"]

    result = CliRunner().invoke(cli, ["backtest", "pace.py", "suite.json", *options])

    assert result.exit_code == 1, result.output
    trials = load_backtest("out").trials
    assert [trial.grade for trial in trials] == ["passed", "caught", "missed", "passed"]
    assert trials[2].line == 12 and "TypeError" in trials[2].detail
