import json
import time
from contextlib import contextmanager

import pytest
from click.testing import CliRunner
from confluent_kafka import Producer

from prismadv.cli.main import cli
from prismadv.stream.kafka import Cluster
from prismadv.tables import read_sample
from prismadv_services.adoption import drawing
from prismadv_services.kafka.admin import create_topic
from tests.support.kafka import produce
from tests.support.registry import record_of, serve_registry

pytestmark = pytest.mark.kafka


@pytest.fixture
def source(broker, topics):
    create_topic(Cluster(broker), name := f"{topics.prefix}source", 3)
    return name


def sample(broker, topic, file, *options, **environment):
    return CliRunner().invoke(cli, ["sample", topic, "-o", str(file), "--broker", broker, *options], env=environment)


def test_it_draws_from_every_partition_and_from_a_quiet_time(broker, source, tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "MAX_RECORDS", 1_500)
    now, hour = int(time.time() * 1000), 3_600_000
    day = [{"value": json.dumps({"n": n}), "partition": n % 3} for n in range(30_000)]
    night = [{"value": json.dumps({"audit": n}), "timestamp": now - 5 * hour} for n in range(10)]
    before, after = (
        [record | {"timestamp": when} for record in part]
        for part, when in ((day[:16_500], now - 10 * hour), (day[16_500:], now))
    )
    produce(broker, source, before + night + after)
    groups = Cluster(broker).admin()

    result = sample(broker, source, file := tmp_path / "sample.jsonl", "--records", "300")

    assert result.exit_code == 0, result.output
    records = list(map(json.loads, file.read_text().splitlines()))
    numbers = [record["n"] for record in records if "n" in record]
    assert len(records) == len({json.dumps(record) for record in records}) == 300
    assert {n % 3 for n in numbers} == {0, 1, 2}
    assert {n // 3_000 for n in numbers} == set(range(10))
    assert len(records) - len(numbers) == 10
    assert int(result.output.split()[3].replace(",", "")) <= 1_510
    assert not [group for group in groups.list_consumer_groups().result().valid if group.group_id.endswith(".answers")]


def test_records_are_written_as_they_came_and_the_rest_is_named(broker, source, tmp_path):
    good = [b'{"n":1.10,"n":  1e2}', b'{"n": 100000000000000000000000000}', b'{"n": NaN}', b'{\r\n "n": 2\n}']
    produce(broker, source, [*good, None, b"\xff", b"[1]", b"\0\0\0\0\1x"])
    producer = Producer(Cluster(broker).config({"transactional.id": source}))
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(source, b'{"aborted": 1}', partition=0)
    producer.flush()
    producer.abort_transaction()

    result = sample(broker, source, file := tmp_path / "sample.jsonl")

    assert file.read_bytes().splitlines() == [*good[:3], b'{   "n": 2 }']
    assert read_sample(file).rows == 4
    for cause in ("1 (tombstones)", "1 (not valid JSON)", "1 (not a JSON object)", "PRISMADV_SCHEMA_REGISTRY"):
        assert cause in result.output


def test_a_registry_format_is_decoded(broker, source, tmp_path):
    with contextmanager(serve_registry)() as registry:
        produce(broker, source, [registry.avro(record_of(n="long"), {"n": n}) for n in (1, 2)])
        settings = json.dumps({"url": registry.url})
        sample(broker, source, file := tmp_path / "sample.jsonl", PRISMADV_SCHEMA_REGISTRY=settings)
    assert list(map(json.loads, file.read_text().splitlines())) == [{"n": 1}, {"n": 2}]


def test_no_file_is_written_without_records(broker, source, tmp_path):
    for topic, cause in ((source, "no committed records"), (f"{source}x", "does not exist")):
        result = sample(broker, topic, tmp_path / "sample.jsonl")
        assert (result.exit_code, cause in result.output) == (2, True), result.output
    assert not list(tmp_path.iterdir())
