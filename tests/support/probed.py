"""Small Python consumers, to be probed through Kafka."""

import json
import shlex
import sys
from textwrap import indent

from prismadv import Validator
from prismadv.evidence.probing import probe
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from prismadv.tables import read_sample, table_of_records

PYTHON = shlex.quote(sys.executable)
PLACES = "{broker} {topic} {output_topic} {dead_letter_topic}"
LOOP = """\
import json, logging, sys, time
from confluent_kafka import Consumer, Producer
{handler}
broker, topic, output, dead = sys.argv[1:5]
consumer = Consumer({{"bootstrap.servers": broker, "group.id": "g", "enable.auto.commit": False, **{reading}}})
producer = Producer({{"bootstrap.servers": broker, "linger.ms": 0, **{writing}}})
consumer.subscribe([topic])
while True:
    if (message := consumer.poll(1)) is None:
        continue
{step}
    {commit}
"""
STEP = """\
try:
    result = handle(json.loads(message.value()))
    if result is not None:
        producer.produce(output, json.dumps(result), message.key())
except Exception:
    logging.exception("cannot handle offset %d", message.offset())
"""
COMMIT = "consumer.commit(message)"


def write_consumer(folder, handler, step=STEP, commit=COMMIT, reading=None, writing=None):
    """In a folder of its own, so that it is probed and not analysed."""
    (folder / "app").mkdir()
    parts = {"step": indent(step, "    "), "commit": commit, "reading": reading or {}, "writing": writing or {}}
    (folder / "app/main.py").write_text(LOOP.format(handler=handler, **parts))
    return folder / "app", f"{PYTHON} {shlex.quote(str(folder / 'app/main.py'))} {PLACES}"


def write_sample(folder, records):
    (folder / "sample.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return folder / "sample.jsonl"


def probed_suite(task_file, command, sample_file, seconds=120, schema=None):
    task, sample = load_task(task_file, probed=True), read_sample(sample_file)
    report = probe(task_file, task, sample_file, sample, command, seconds, schema=schema)
    # As a service would get it.
    return generate_suite(task, sample, type(report).model_validate_json(report.model_dump_json())), report


def rejects(suite, record):
    [verdict] = Validator([suite]).validate(table_of_records([record]))
    assert "error" not in {result.status for result in verdict.results}
    return verdict.decision == "reject"
