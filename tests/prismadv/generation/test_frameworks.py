"""A suite for a consumer on a framework rejects the records that break it, and no others."""

import asyncio
import json
import runpy
import types

import faust
import pytest

from prismadv import Validator
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.tables import read_sample
from tests.prismadv.generation.framework_consumers import CONSUMERS, SAMPLE, Consumer, changed


def table(folder, records):
    path = folder / "records.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    return read_sample(path)


def suite_of(consumer, folder):
    return generate_suite(Task(name="task", file="task.py", code=consumer.code), table(folder, SAMPLE))


@pytest.mark.parametrize("name", CONSUMERS)
def test_only_harmful_records_are_rejected(name, tmp_path):
    consumer = CONSUMERS[name]
    suite = suite_of(consumer, tmp_path)

    def is_rejected(change):
        [verdict] = Validator([suite]).validate(table(tmp_path, [changed(change), *SAMPLE[1:]]))
        return verdict.decision == "reject"

    assert list(filter(is_rejected, consumer.harmful + consumer.harmless)) == consumer.harmful
    assert [entry.reason for entry in suite.coverage if entry.status == "lost"] == []


def test_an_unknown_step_is_a_loss(tmp_path):
    consumer = Consumer("quix", 'sdf.apply(lambda v: v["kg"]).join_lookup(None, {})', [], [])
    lost = [entry for entry in suite_of(consumer, tmp_path).coverage if entry.status == "lost"]
    assert [(entry.field, entry.reason) for entry in lost] == [("kg", "an unknown step of a stream, join_lookup")]


@pytest.mark.parametrize("name", [name for name, consumer in CONSUMERS.items() if consumer.family == "faust"])
def test_faust_itself_fails_on_the_harmful_records(name, tmp_path):
    consumer = CONSUMERS[name]
    (tmp_path / "parcels.py").write_text(consumer.code)

    async def fails(change):
        names = runpy.run_path(str(tmp_path / "parcels.py"), run_name="parcels")
        app = names["app"]
        try:
            value = app.serializers.loads_value(names["Parcel"], json.dumps(changed(change)).encode())
            await names["handle"].fun(Values([value]))
        except (faust.exceptions.ValueDecodeError, TypeError, AttributeError):
            return True
        return False

    assert [change for change in consumer.harmful + consumer.harmless if asyncio.run(fails(change))] == consumer.harmful


class Values(list):
    """Stands in for an agent's stream, which needs a broker."""

    def filter(self, test):
        return Values(filter(test, self))

    async def items(self):
        for value in self:
            yield None, value

    async def events(self):
        for value in self:
            yield types.SimpleNamespace(value=value)
