"""confluent-kafka's `Consumer`, behind the gate."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn, Self

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    OFFSET_INVALID,
    OFFSET_STORED,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from prismadv.errors import PrismaDVError
from prismadv.stream import headers
from prismadv.stream.client.follower import Follower
from prismadv.stream.client.lane import Run
from prismadv.stream.client.ledger import Claim, Ledger
from prismadv.stream.kafka import Cluster, describe
from prismadv.stream.topics import Topics

log = logging.getLogger("prismadv.client")

Callback = Callable[["Consumer", list[TopicPartition]], object]

# For so long records come out of a list, before the group and the automatic commit are seen to.
_STRETCH_SECONDS = 0.1
_HARMLESS = {"list_topics", "cluster_id", "get_watermark_offsets", "offsets_for_times", "memberid"}


class Consumer:
    """For a loop that subscribes to a task's source: it gets only the records that the gate lets through.

    consumer = prismadv.Consumer({"bootstrap.servers": "localhost:9092", "group.id": "billing"}, task="billing")

    Use it from one thread. It reports no outcomes.
    """

    def __init__(self, config: Mapping[str, Any], *, task: str, topic_prefix: str = "", **more: Any) -> None:
        given = {**config, **more}
        given |= given.pop("default.topic.config", {})
        if "topic.auto.offset.reset" in given:
            given["auto.offset.reset"] = given.pop("topic.auto.offset.reset")
        if _is_on(given, "enable.partition.eof", False):
            _refuse("enable.partition.eof", "a partition's end may lie beyond the gate's decisions")
        self._commits = _is_on(given, "enable.auto.commit", True)
        self._stores = _is_on(given, "enable.auto.offset.store", True)
        self._interval = float(given.get("auto.commit.interval.ms", 5000)) / 1000 or math.inf
        if on_commit := given.get("on_commit"):
            given["on_commit"] = partial(self._report_commit, on_commit)
        if any(name.startswith("prismadv.") for name in given):
            given = Cluster(given.get("bootstrap.servers", ""), given).config()
        self._follower = Follower(given, Topics(topic_prefix), task)
        self._ledger = Ledger(self._follower.lanes)
        self._stored = self._ledger.handed if self._stores else self._ledger.stored
        self._run: Run | None = None
        self._messages: list[Message] = []
        self._at = 0
        self._until = 0.0
        self._commit_at = time.monotonic() + self._interval
        # The partitions of the rebalance whose callback is running.
        self._changing: set[int] | None = None
        self._is_closed = False
        # What `close` has committed.
        self._final: object = None

    def subscribe(
        self,
        topics: Sequence[str],
        on_assign: Callback | None = None,
        on_revoke: Callback | None = None,
        on_lost: Callback | None = None,
    ) -> None:
        if isinstance(topics, str) or len(topics) != 1 or topics[0].startswith("^"):
            _refuse("this subscription", "give a list of one topic, the task's source")
        if self._follower.source not in ("", topics[0]):
            _refuse("a second topic", f"the task's source is {self._follower.source}")
        self._follower.subscribe(
            topics[0],
            partial(self._call, on_assign),
            partial(self._give_up, on_revoke, self._commits),
            partial(self._give_up, on_lost or on_revoke, False),
        )

    def unsubscribe(self) -> None:
        self._book()
        self._follower.client.unsubscribe()
        # Until the next poll has revoked them.
        self._follower.paused.update(self._follower.lanes)

    def poll(self, timeout: float | None = -1) -> Message | None:
        at = self._at
        if at >= len(self._messages) or time.monotonic() > self._until:
            if not self._refill(timeout):
                return None
            at = 0
        self._at = at + 1
        return self._messages[at]

    def consume(self, num_messages: int = 1, timeout: float | None = -1) -> list[Message]:
        """Returns as soon as it has some records and no more are at hand, which may be before the timeout."""
        if not 0 <= num_messages <= 1_000_000:
            raise ValueError("num_messages must be between 0 and 1000000 (1M)")
        is_spent = self._at >= len(self._messages) or time.monotonic() > self._until
        if not num_messages or (is_spent and not self._refill(timeout)):
            return []
        taken: list[Message] = []
        while True:
            more = self._messages[self._at : self._at + num_messages - len(taken)]
            self._at += len(more)
            taken += more
            # No callback and no commit may come between a record's booking and its return.
            if len(taken) == num_messages or not self._take(self._follower.at_hand):
                return taken

    def commit(
        self,
        message: Message | None = None,
        offsets: Sequence[TopicPartition] | None = None,
        asynchronous: bool = True,
    ) -> list[TopicPartition] | None:
        self._book()
        is_plain = message is None and offsets is None
        source, copies = self._ledger.settle(self._stored if is_plain else self._claim(message, offsets), is_plain)
        notes = {at.partition: at.metadata for at in offsets or () if at.metadata is not None}
        done = self._follower.commit(self._positions(source, notes), copies, asynchronous)
        return None if asynchronous else done

    def store_offsets(self, message: Message | None = None, offsets: Sequence[TopicPartition] | None = None) -> None:
        if self._stores:
            raise KafkaException(KafkaError(KafkaError._INVALID_ARG, "set enable.auto.offset.store to false"))
        if message is None and offsets is None:
            raise ValueError("expected either message or offsets")
        self._book()
        self._ledger.stored.update(self._claim(message, offsets))

    def committed(self, partitions: list[TopicPartition], timeout: float = -1) -> list[TopicPartition]:
        return self._follower.client.committed(partitions, timeout)

    def position(self, partitions: list[TopicPartition]) -> list[TopicPartition]:
        """The offset after what was handed out or withheld."""
        self._book()
        self._follower.locate()
        known = {(self._follower.source, number): lane.position for number, lane in self._follower.lanes.items()}
        places = [(at.topic, at.partition) for at in partitions]
        return [TopicPartition(*place, known.get(place, OFFSET_INVALID)) for place in places]

    def assignment(self) -> list[TopicPartition]:
        return self._follower.client.assignment()

    def pause(self, partitions: list[TopicPartition]) -> None:
        self._book()
        self._follower.paused.update(at.partition for at in partitions if self._owns(at))

    def resume(self, partitions: list[TopicPartition]) -> None:
        self._follower.paused.difference_update(at.partition for at in partitions if self._owns(at))

    def seek(self, partition: TopicPartition) -> None:
        """To a released record that is not yet committed, it repeats the release and leaves the source where it is."""
        _check_offset(partition.offset)
        self._book()
        if partition.topic == self._follower.source:
            self._follower.locate()
            lane, offset, copies = self._ledger.rewind(partition.partition, partition.offset)
            if self._follower.owns(lane):
                self._follower.restart(lane, offset, copies)
                return
        raise _not_assigned(partition.topic, partition.partition)

    def assign(self, partitions: list[TopicPartition]) -> None:
        """Only in `on_assign`, to choose where its partitions begin."""
        if self._changing != {at.partition for at in partitions} or not all(map(self._owns, partitions)):
            _refuse("assigning partitions by hand", "subscribe, and assign only in on_assign what it was given")
        for at in partitions:
            if at.offset not in (OFFSET_INVALID, OFFSET_STORED):
                _check_offset(at.offset)
                # Unlike `seek` it asks the broker nothing, so an outage cannot leave a partition at the group's offset.
                self._follower.restart(at.partition, at.offset)

    def unassign(self) -> None:
        """Only in `on_revoke` or `on_lost`, where it happens anyway."""
        if self._changing is None:
            _refuse("unassigning partitions by hand", "unsubscribe")

    def incremental_assign(self, partitions: list[TopicPartition]) -> None:
        self.assign(partitions)

    def incremental_unassign(self, partitions: list[TopicPartition]) -> None:
        self.unassign()

    def consumer_group_metadata(self) -> NoReturn:
        _refuse("committing in a producer's transaction", "it would leave out the offsets of released records")

    def set_sasl_credentials(self, username: str, password: str) -> None:
        for client in self._follower.clients:
            client.set_sasl_credentials(username, password)

    def close(self) -> None:
        if not self._is_closed:
            self._book()
            self._is_closed = True
            # Within a rebalance, the client may leave the group before its last callback could commit.
            if self._commits:
                self._commit_automatically(asynchronous=False)
            self._follower.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        if name not in _HARMLESS:
            raise AttributeError(f"prismadv.Consumer has no attribute {name!r}")
        return getattr(self._follower.client, name)

    def _refill(self, timeout: float | None) -> bool:
        if self._is_closed:
            raise RuntimeError("Consumer closed")
        deadline = math.inf if timeout is None or timeout < 0 else time.monotonic() + timeout
        while True:
            self._book()
            if self._commits and time.monotonic() >= self._commit_at:
                self._commit_automatically(asynchronous=True)
            seconds = min(max(deadline - time.monotonic(), 0), _STRETCH_SECONDS)
            if self._take(partial(self._follower.poll, seconds)):
                self._until = time.monotonic() + _STRETCH_SECONDS
                return True
            if time.monotonic() >= deadline:
                return False

    def _take(self, next_run: Callable[[], Run | None]) -> bool:
        self._book()
        while (run := next_run()) is not None and not run.messages:
            self._ledger.hand_over(run, 0)
            next_run = self._follower.at_hand
        if run is not None:
            self._run, self._messages = run, run.messages
        return run is not None

    def _book(self) -> None:
        """Tell the ledger what was handed out. The rest of the run goes back to its lane."""
        if self._run is not None and self._at:
            self._ledger.hand_over(self._run, self._at)
        self._run, self._messages, self._at = None, [], 0

    def _claim(self, message: Message | None, offsets: Sequence[TopicPartition] | None) -> Claim:
        if message is not None and offsets is not None:
            raise ValueError("message and offsets are mutually exclusive")
        self._follower.locate()
        is_released = True
        if message is not None:
            offsets = [TopicPartition(message.topic() or "", message.partition() or 0, (message.offset() or 0) + 1)]
            is_released = (headers.read(message) or [("", None)])[-1][0] == headers.RELEASED
        claim = Claim()
        for at in offsets or ():
            if at.offset < 0:
                continue
            part = self._ledger.claim(at.partition, at.offset, message is not None, is_released)
            if part is None or at.topic != self._follower.source:
                raise _not_assigned(at.topic, at.partition)
            claim.update(part)
        return claim

    def _positions(self, offsets: Mapping[int, int], notes: Mapping[int, str]) -> list[TopicPartition]:
        source = self._follower.source
        return [TopicPartition(source, number, offset, notes.get(number, "")) for number, offset in offsets.items()]

    def _commit_automatically(self, asynchronous: bool) -> None:
        self._commit_at = time.monotonic() + self._interval
        source, copies = self._ledger.settle(self._stored, passive=True)
        if self._is_closed and (source, copies) == self._final:
            return
        try:
            self._follower.commit(self._positions(source, {}), copies, asynchronous)
            self._final = (source, copies) if self._is_closed else None
        except KafkaException as error:
            log.warning("records may be delivered again, as the automatic commit failed: %s", describe(error))

    def _report_commit(self, callback: Callable[..., object], error: object, offsets: list[TopicPartition]) -> None:
        if (own := [at for at in offsets if at.topic == self._follower.source]) or error:
            callback(error, own)

    def _owns(self, at: TopicPartition) -> bool:
        return at.topic == self._follower.source and self._follower.owns(at.partition)

    def _call(self, callback: Callback | None, partitions: list[TopicPartition]) -> None:
        self._changing = {at.partition for at in partitions}
        try:
            if callback:
                callback(self, partitions)
        finally:
            self._changing = None

    def _give_up(self, callback: Callback | None, commits: bool, partitions: list[TopicPartition]) -> None:
        try:
            self._call(callback, partitions)
            if commits:
                self._commit_automatically(asynchronous=False)
        finally:
            for at in partitions:
                self._ledger.forget(at.partition)


def _is_on(config: Mapping[str, Any], name: str, default: bool) -> bool:
    if (text := str(config.get(name, default)).lower()) not in ("true", "t", "1", "false", "f", "0"):
        raise KafkaException(KafkaError(KafkaError._INVALID_ARG, f"{name} must be true or false"))
    return text in ("true", "t", "1")


def _check_offset(offset: int) -> None:
    if offset < 0 and offset not in (OFFSET_BEGINNING, OFFSET_END):
        _refuse(f"seeking to the offset {offset}", "give a real one, OFFSET_BEGINNING or OFFSET_END")


def _not_assigned(topic: str, partition: int) -> KafkaException:
    return KafkaException(KafkaError(KafkaError._STATE, f"partition {partition} of {topic} is not assigned"))


def _refuse(what: str, why: str) -> NoReturn:
    raise PrismaDVError(f"prismadv.Consumer does not support {what}: {why}")
