"""A consumer that is a package, on nested events of three types: the commands, and the gate on real Kafka."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from prismadv import load_suite
from prismadv.stream.events import VerdictEvent
from prismadv.stream.kafka import Cluster
from prismadv_services.demo.consumers import MAINTENANCE
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_control_topics, create_topic
from tests.support.kafka import eventually, produce, read_all

SAMPLE = MAINTENANCE / "sample.jsonl"
BIKE = {"id": "b1", "model": "city"}
TUBE, CHAIN = {"name": "tube", "count": 2, "price": 4.2}, {"name": "chain", "count": 1, "price": 14.5}
REPORTED = {"type": "reported", "bike": BIKE, "fault": {"text": "Flat tyre"}}
RETURNED = {"type": "returned", "bike": BIKE, "dock": {"station": "Opera"}}
PRICE_LINE = 'cost += part["count"] * part["price"]'
STATION_LINE = 'station = event["dock"]["station"]'


def repaired(*parts):
    return {"type": "repaired", "bike": BIKE, "repair": {"parts": parts}}


BATCHES = {
    "every type": [REPORTED, repaired(TUBE, CHAIN), RETURNED],
    "null in an item": [repaired(TUBE), repaired(TUBE, CHAIN | {"price": None}), RETURNED],
    "one type": [REPORTED] * 3,
    "absent key": [REPORTED, RETURNED, RETURNED | {"dock": {"slot": 3}}],
    # No handler takes the new type, so it needs no bike, and a dock of another shape does no harm.
    "new type": [{"type": "painted", "dock": 7}, repaired(), RETURNED],
    "null that is only printed": [RETURNED | {"dock": {"station": None}}, REPORTED, REPORTED],
}
HELD = {
    "null in an item": (2, {"repair.parts[1].price": None}, PRICE_LINE, "TypeError"),
    "absent key": (3, {"dock.station": "<absent>"}, STATION_LINE, "KeyError: 'station'"),
}


def python(*arguments, folder=MAINTENANCE, **environment):
    command = [sys.executable, "-B", "-m", *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, timeout=150
    )


def coverage_line(output):
    return re.search(r"fields: .*", output)[0]


@pytest.mark.kafka
@pytest.mark.parametrize("engine", ["embedded", pytest.param("spark", marks=pytest.mark.spark)])
def test_the_gate_holds_exactly_the_batches_that_crash_the_application(broker, topics, tmp_path, engine):
    source, saved = f"{topics.prefix}fleet", tmp_path / "suite.json"
    create_topic(Cluster(broker), source)
    create_control_topics(Cluster(broker), topics, ["default"])
    settings = {"broker": broker, "topic_prefix": topics.prefix, "owners": {"default": [source]}}
    settings |= {"engine": engine, "batch_rows": 3, "batch_seconds": 600, "discovery_seconds": 0.5}

    def prismadv(*arguments):
        result = python("prismadv", *arguments, PRISMADV_BROKER=broker, PRISMADV_TOPIC_PREFIX=topics.prefix)
        assert result.returncode == 0 and "WARNING" not in result.stderr, result.stderr
        return result.stdout

    def consume(topic):
        return python("workshop.main", broker, topic)

    with ServiceProcess("generator", settings, tmp_path), ServiceProcess("validator", settings, tmp_path) as validator:
        options = ["--name", "workshop", "--source", source, "--sample", SAMPLE, "--strict", "-o", saved]
        line = coverage_line(prismadv("register", "workshop/main.py", *options))
        assert re.fullmatch(r"fields: \d+ checked", line)
        version = load_suite(saved).version
        eventually(lambda: version in validator.log.read_text(), 180)
        validator.wait_until_ready()
        produce(broker, source, [json.dumps(event) for batch in BATCHES.values() for event in batch])
        eventually(lambda: sum(validator.metric("prismadv_batches_total")) == len(BATCHES))
        assert line in prismadv("status")

    events = [VerdictEvent.model_validate_json(message.value()) for message in read_all(broker, topics.verdicts)]
    verdicts = dict(zip(BATCHES, events, strict=True))
    assert [name for name, verdict in verdicts.items() if verdict.decision == "reject"] == list(HELD)

    delivered = consume(topics.gated("workshop"))
    assert delivered.returncode == 0, delivered.stderr
    fault, back = "b1 has a fault: flat tyre", "b1 is back at Opera"
    assert delivered.stdout.splitlines() == [
        *(fault, "b1 was repaired for 22.90 euros", back),
        *(fault, fault, fault),
        *("b1 was repaired for 0.00 euros", back),
        *("b1 is back at None", fault, fault),
    ]

    quarantined = read_all(broker, topics.quarantine("workshop"))
    assert len(quarantined) == 3 * len(HELD)
    for at, (name, (row, values, code, error)) in enumerate(HELD.items()):
        (violation,) = [result for result in verdicts[name].results if result.severity == "error"]
        (offender,), (blamed,) = violation.offending_rows, violation.lines
        assert offender.row == row and values.items() <= offender.values.items()
        assert (blamed.file, blamed.code.strip()) == ("workshop/handlers.py", code)

        create_topic(Cluster(broker), ungated := f"{topics.prefix}held{at}")
        produce(broker, ungated, [message.value() for message in quarantined[3 * at : 3 * at + 3]])
        crash = consume(ungated)
        assert crash.returncode == 1 and crash.stderr.splitlines()[-1].startswith(error)
        assert f'{blamed.file}", line {blamed.line},' in crash.stderr


@pytest.fixture
def application(tmp_path):
    return shutil.copytree(MAINTENANCE, tmp_path / "maintenance")


def generate(folder, task, *options):
    result = python("prismadv", "generate", task, "--sample", SAMPLE, "-o", "suite.json", *options, folder=folder)
    assert "Traceback" not in result.stderr
    return result


def decisions(folder):
    files = [folder / f"{at}.jsonl" for at in range(len(BATCHES))]
    for file, batch in zip(files, BATCHES.values(), strict=True):
        file.write_text("".join(f"{json.dumps(event)}\n" for event in batch))
    output = python("prismadv", "validate", "suite.json", *files, folder=folder).stdout
    return dict(zip(BATCHES, re.findall(r"^(PASS|REJECT) ", output, re.MULTILINE), strict=True))


RIGHT = {name: "REJECT" if name in HELD else "PASS" for name in BATCHES}


def test_strict_accepts_an_application_that_was_followed(application):
    result = generate(application, "workshop/main.py", "--strict")
    assert (result.returncode, result.stderr) == (0, "")
    assert decisions(application) == RIGHT


def test_strict_fails_where_the_record_goes_to_an_unresolved_import_until_an_entry_names_the_handler(application):
    (application / "relay.py").write_text(
        "import json\n"
        "from company_bus import dispatch\n"
        "from confluent_kafka import Consumer\n"
        "consumer = Consumer({})\n"
        "while True:\n"
        "    dispatch(json.loads(consumer.poll().value()))\n"
    )
    for options, status in (([], 0), (["--strict"], 1)):
        result = generate(application, "relay.py", *options)
        assert result.returncode == status
        assert "WARNING: the suite for relay is blind" in result.stderr and "--entry" in result.stderr
        assert re.search(r"the record is lost at relay\.py:6 .*company_bus", result.stdout)

    named = generate(application, "relay.py", "--strict", "--entry", "workshop.main:Workshop.handle")
    assert (named.returncode, named.stderr) == (0, "")
    assert decisions(application) == RIGHT


def test_root_reaches_a_package_that_the_search_from_the_script_does_not(application):
    # The search for imports climbs five folders at most.
    script = application / "deploy/eu/north/prod/jobs/fleet/bin/main.py"
    script.parent.mkdir(parents=True)
    (application / "workshop/main.py").rename(script)
    assert "the record is lost at main.py" in generate(application, script).stdout

    rooted = generate(application, script, "--strict", "--root", ".")
    assert (rooted.returncode, rooted.stderr) == (0, "") and "lost" not in rooted.stdout
    assert decisions(application) == RIGHT
