"""Where a group lands, with the task's topics written by hand so that each state of the gate can be held still."""

from contextlib import closing
from random import Random

import pytest
from confluent_kafka import Producer, TopicPartition

from prismadv.stream import headers
from prismadv.stream.events import LiveSuite, Release, Start
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv_services.adoption.copies import Copies
from prismadv_services.adoption.groups import AdoptionError, Group, NotYet
from prismadv_services.adoption.moving import Mover, Route, first_offsets
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_topic
from prismadv_services.kafka.logs import Logs
from tests.support.kafka import eventually, produce

pytestmark = pytest.mark.kafka


class Stage:
    def __init__(self, broker, topics: Topics, logs):
        self.broker, self.topics, self.logs, self.cluster = broker, topics, logs, Cluster(broker)
        self.source, self.gated = f"{topics.prefix}source", topics.gated("task")
        self.quarantine, self.pending = topics.quarantine("task"), topics.pending("task")
        self.settings = ValidatorSettings(broker=broker, topic_prefix=topics.prefix)
        self.group = Group(self.cluster, f"{topics.prefix}group")
        for topic in (self.source, self.gated, self.quarantine, self.pending, topics.releases):
            create_topic(self.cluster, topic)
        produce(broker, self.source, [b"{}"] * 10)

    def write(self, topic, origins, released=False):
        marks = [(headers.RELEASED, "now")] * released + [(headers.BATCH, f"{self.source}:0:0-9")]
        places = [headers.PLACE_TEMPLATE % (origin, at, len(origins)) for at, origin in enumerate(origins)]
        produce(self.broker, topic, [{"value": b"{}", "headers": [*marks, (headers.PLACE, at)]} for at in places])

    def mover(self, back=False, start=0, **options):
        begins = None if start is None else Start(serial=1, offsets={0: start})
        live = LiveSuite(task="task", owner="team", source=self.source, version="v", number=1, start=begins)
        ends = (self.gated, self.source) if back else (self.source, self.gated)
        return Mover(self.settings, live, Route(self.logs, self.group, *ends, **options), print)

    def lands(self, offset, **options):
        return self.mover(**options).plan({0: offset})[0].offset

    def expire(self, topic, offset):
        admin = self.cluster.admin()
        for answer in admin.delete_records([TopicPartition(topic, 0, offset)]).values():
            answer.result()


@pytest.fixture
def stage(broker, topics):
    with closing(Logs(Cluster(broker), "nobody")) as logs:
        yield Stage(broker, topics, logs)


def test_the_search_agrees_with_a_scan_and_reads_little(stage, monkeypatch):
    random, origins = Random(3), []
    for _ in range(12):
        begin = (origins[-1] if origins else 0) + random.choice([1, 2, 50_000])
        origins += range(begin, begin + 3 * 2_500, random.choice([1, 3]))[:2_500]
    stage.write(stage.gated, origins[:20_000])
    stage.write(stage.gated, [5] * 500, released=True)
    stage.write(stage.gated, origins[20_000:])
    copies = Copies(stage.logs, stage.gated, 0, stage.logs.bounds(stage.gated)[0], stage.source)
    reads, place_of = [], headers.place_of
    monkeypatch.setattr(headers, "place_of", lambda message: reads.append(1) or place_of(message))
    for wanted in [0, origins[19_999] + 1, origins[-1], origins[-1] + 1, *random.sample(range(origins[-1]), 8)]:
        reads.clear()
        before, after = copies.around(wanted)
        assert (before and before.origin) == max((at for at in origins if at < wanted), default=None)
        assert (after and after.origin) == min((at for at in origins if at >= wanted), default=None)
        assert len(reads) < len(origins) / 4


def test_the_end_counts_only_once_the_gate_has_passed_the_group(stage):
    producer = Producer(stage.cluster.config({"transactional.id": stage.source}))
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(stage.source, b"{}")
    producer.flush()
    stage.write(stage.gated, range(8))
    with pytest.raises(NotYet, match="still open"):
        stage.lands(11)
    producer.abort_transaction()
    eventually(lambda: stage.logs.bounds(stage.source)[0].stable == 12)
    # A task that is catching up is behind the validator's own offset.
    Group(stage.cluster, stage.settings.group_of(stage.source)).commit(stage.source, {0: 12}, "")
    with pytest.raises(NotYet, match=r"offset 8 .* is a validator running"):
        stage.lands(10)
    stage.write(stage.pending, [8, 9])
    with pytest.raises(NotYet, match="parked"):
        stage.lands(10, start=None)
    stage.write(stage.gated, [8])
    stage.write(stage.quarantine, [9])
    assert [stage.lands(offset) for offset in (3, 9, 10, 12)] == [3, 9, 9, 9]


def test_a_task_that_began_after_the_group_is_refused(stage):
    Group(stage.cluster, stage.settings.group_of(stage.source)).commit(stage.source, {0: 10}, "")
    assert stage.lands(10, start=None) == stage.lands(10, start=10) == 0
    with pytest.raises(NotYet, match="began after it"):
        stage.lands(4, start=None)
    with pytest.raises(AdoptionError, match="from offset 4 to 9"):
        stage.lands(4, start=10)
    stage.write(stage.gated, [2, 3, 6, 7, 8, 9])
    for offset, start in ((4, None), (2, 6)):
        with pytest.raises(AdoptionError, match=r"from offset 4 to 5.* new --name"):
            stage.lands(offset, start=start)
    assert stage.lands(4, force=True) == 2
    stage.write(stage.quarantine, [4, 5])
    assert stage.lands(4) == 2
    assert first_offsets(stage.logs, stage.settings, "task", stage.source, {0: 4}) == {0: 10}


def test_released_records_are_neither_skipped_nor_repeated(stage):
    stage.write(stage.quarantine, [2, 3, 5])
    stage.write(stage.gated, [0, 1])
    stage.write(stage.gated, [2], released=True)
    stage.write(stage.gated, [4, 6, 7])
    stage.write(stage.gated, [3], released=True)
    stage.write(stage.gated, [8])
    stage.write(stage.pending, [9])
    assert [stage.lands(offset) for offset in (2, 3, 8)] == [2, 3, 7]
    with pytest.raises(AdoptionError, match="1 released records lie ahead"):
        stage.lands(6)

    assert [stage.lands(offset, back=True) for offset in (0, 2, 3, 7, 8)] == [0, 2, 3, 8, 9]
    with pytest.raises(AdoptionError, match="has not read 1 released records"):
        stage.lands(5, back=True)
    batch = f"{stage.source}:0:0-9"
    release = Release(task="task", batch=batch, delivered_as=batch, records=2, by="", forced=True, suite_version=None)
    event = release.model_copy(update={"held": (5,)}).model_dump_json()
    produce(stage.broker, stage.topics.releases, [{"key": f"task/{batch}", "value": event}])
    back = stage.mover(back=True)
    assert back.left_behind(back.plan({0: 8})) == (1, 1)

    stage.expire(stage.source, 9)
    with pytest.raises(AdoptionError, match="no longer holds offset 8"):
        stage.lands(7, back=True)


def test_a_move_can_be_repeated_and_never_guesses(stage):
    stage.write(stage.gated, range(4, 10))
    with pytest.raises(AdoptionError, match="--uncommitted"):
        stage.mover(start=4).move(0)
    assert stage.mover(start=4, reset="latest").move(0)[0].offset == 6
    assert stage.mover(start=4).move(0) is None
    assert stage.mover(back=True).move(0)[0].offset == 10

    stage.group.commit(stage.source, {0: 6}, "")
    [position] = stage.mover(start=4).move(0).values()
    assert (position.offset, position.into_batch) == (2, 2)
    for topic, offset in ((stage.gated, 3), (stage.source, 8)):
        stage.group.commit(topic, {0: offset}, "")
    for back in (False, True):
        with pytest.raises(AdoptionError, match="on both"):
            stage.mover(back).move(0)
    assert stage.mover(back=True, force=True).move(0)[0].offset == 7
