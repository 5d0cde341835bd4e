import polars as pl
import pytest

from prismadv import BatchReference, GatedConsumer
from prismadv.stream.decoding import RegistryError
from tests.support.kafka import eventually, read_all
from tests.support.registry import record_of, serve_registry

registry = pytest.fixture(serve_registry)

pytestmark = pytest.mark.kafka


def test_mixed_records_wait_out_an_outage_and_reach_the_consumer(scene, topics, registry, tmp_path):
    old = registry.avro(record_of(n="long"), {"n": 1})
    new = registry.avro(record_of(n="long", note="string"), {"n": 2, "note": "new"})
    good = [old, new, None, registry.json({"type": "object"}, {"n": 3}), b'{"n": 4}']
    pl.DataFrame({"n": [5]}).write_parquet(tmp_path / "a.parquet")
    reference = BatchReference.to(str(tmp_path / "a.parquet")).model_dump_json().encode()
    scene.register("task", "n > 0")
    scene.send([new[:-1], *good, {"value": reference, "headers": {"prismadv.reference": "1"}}])
    gated, quarantine, properties = topics.gated("task"), topics.quarantine("task"), {"url": registry.url}
    registry.failure = 503
    with scene.validator(
        schema_registry=properties, locations={scene.source: [str(tmp_path)]}, batch_rows=6
    ) as runtime:
        eventually(lambda: scene.waits(runtime))
        assert scene.values(gated) == scene.values(quarantine) == []
        registry.failure = None
        scene.verdicts(2)
    assert scene.values(gated) == [*good, reference]
    [held] = read_all(scene.broker, quarantine)
    assert held.value() == new[:-1] and b"not a valid record of schema 2" in dict(held.headers())["prismadv.reason"]

    options = {"schema_registry": properties, "locations": [str(tmp_path)], "idle_timeout": 60}
    with GatedConsumer("task", scene.broker, topic_prefix=topics.prefix, **options) as consumer:
        registry.failure = 503
        with pytest.raises(RegistryError), next(consumer) as batch:
            batch.to_polars()
        registry.failure = None
        assert next(consumer).records == [{"n": 1}, {"n": 2, "note": "new"}, {"n": 3}, {"n": 4}]
        assert next(consumer).records == [{"n": 5}]
