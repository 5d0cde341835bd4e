"""Reading a source by the gate's decisions, and never ahead of them. A client in any language follows this protocol.

A decision (schemas/decision.schema.json) lies in the partition of `decisions.<source>` that has its batch's number.
Ignore those that do not name your task. Yours ascend, and while the task stays shared each `start` is the previous
`last_offset` plus one. An audit consumer takes only `audited` batches, less their `undecodable` ranges; it ignores
`withheld`, and reads `audit.<task>` in place of `gated.<task>`.

Read with `read_committed`, and subscribe to the source alone. For each partition that you are given, assign by hand
the same partition of the decisions and of `gated.<task>`, as soon as each exists. The *position* is the group's offset
in the source. Read the gated partition from the group's offset there, or else from its beginning. A group that has an
offset only there comes from a plain consumer: its position is just past the last copy below that offset, or 0.

1. Find your place. Read the decisions from a little before their end. If the first of yours has a `start` below the
   position, or you began at the earliest offset, read on. Otherwise step back twice as far. Drop those whose
   `last_offset` is below the position.
2. Follow a decision whose `start` is at most the position: hand out the source's records from there to `last_offset`
   that are not withheld. The batch is complete once you have read the record at `last_offset` or a later one, or the
   partition ends beyond it. The position is then `last_offset + 1`. Hand out nothing beyond it.
3. Where `start` is above the position, the records between may have gone by copy. Ask for the gated partition's end,
   and first take its records up to there whose source offset is below `start`. Warn if a gap is left, and set the
   position to `start`.
4. Before a record of the gated topic, follow every decision whose `start` is at most its source offset. If you hold no
   decision and its batch begins above the position, ask for the end of the decisions and read up to there first. Skip
   a copy below the position. Any other copy moves the position past its offset, and a batch's last moves it past the
   batch. Always hand out a release, and leave the position alone. A release may be of another source partition, and
   releases may interleave, so collect them by batch id.
5. Commit the position and the gated offset in one request. Commit the gated offset again after each assignment and
   every few minutes, since Kafka expires a group's offsets in topics that it does not subscribe to.
6. Stop at a decision that you cannot read or whose `format` you do not know, and commit nothing beyond it. If it is
   damaged, an operator deletes the partition's decisions up to it once every consumer has stopped there.

In steps 3 and 4, ask for the end after you have seen the record in question, and ask for the high watermark: another
writer's open transaction can hold the last stable offset below a committed record. If the partition is not known to
exist, refresh the metadata instead.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import compress, groupby
from typing import Any, NamedTuple

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaError, KafkaException, Message, TopicPartition

from prismadv.errors import BrokerError, PrismaDVError
from prismadv.stream.client.lane import Lane, Run
from prismadv.stream.client.tap import Tap
from prismadv.stream.client.trails import Copies, Decisions, Side
from prismadv.stream.kafka import REACH_SECONDS
from prismadv.stream.topics import Topics

log = logging.getLogger("prismadv.client")

Listener = Callable[[list[TopicPartition]], None]

REFUSALS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
}
# For the source's records that await a decision, over all partitions; and as much again for copies.
_ROOM_BYTES = 64 * 2**20
_CHUNK = 2000
_WAIT_SECONDS = 0.05
# A member that does not poll is thrown out of its group, however much it has in hand.
_SERVE_SECONDS = 0.1
_LOOK_SECONDS = 3.0
_RETRY_SECONDS = 0.5
# Kafka expires a group's offsets in the topics that it does not subscribe to.
_RECOMMIT_SECONDS = 300.0
# The client would otherwise idle for a second whenever its queue has been full.
_DEFAULTS = {"fetch.queue.backoff.ms": 10}
_FIXED = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    # Only the end of a partition tells that a batch whose last record was compacted away is complete.
    "enable.partition.eof": True,
    "allow.auto.create.topics": False,
    # The user's choice decides where a new group starts. Records that expire later must not take others with them.
    "auto.offset.reset": "earliest",
}
_SIDE = {"fetch.wait.max.ms": 100, "fetch.min.bytes": 1, "queued.max.messages.kbytes": 16_384}
_OF_THE_MEMBER = ("group.instance.id", "on_commit", "stats_cb", "statistics.interval.ms")
_RESETS = dict.fromkeys(("earliest", "smallest", "beginning"), OFFSET_BEGINNING)
_RESETS |= dict.fromkeys(("latest", "largest", "end"), OFFSET_END)


class _Start(NamedTuple):
    """Where a partition is to begin, if not at the group's offsets."""

    offset: int | None = None
    copies: int | None = None


class Follower:
    """`client` is the group's member, which subscribes to the source alone. Use it from one thread.

    With `whole`, every run is a whole batch. Otherwise copies are made to look like the source's records.
    """

    def __init__(
        self, config: Mapping[str, Any], topics: Topics, task: str, whole: bool = False, audit: bool = False
    ) -> None:
        self.source = ""
        self.copies_topic = topics.audit(task) if audit else topics.gated(task)
        self.lanes: dict[int, Lane] = {}
        self.paused: set[int] = set()
        self.has_joined = False
        self._topics, self._task, self._whole, self._audit = topics, task, whole, audit
        self._reset = str(config.get("auto.offset.reset", "latest")).lower()
        if self._reset not in (*_RESETS, "error"):
            raise BrokerError(f"the Kafka client properties are not valid: auto.offset.reset is {self._reset!r}")
        # The partitions that are ours and have no lane yet.
        self._starts: dict[int, _Start] = {}
        self._turns = deque[int]()
        self._committed_copies: dict[int, int] = {}
        # Where the lanes began for which the group has no offset on either route.
        self._first: dict[int, int] = {}
        self._serve_at = self._look_at = self._retry_at = self._recommit_at = 0.0
        self._has_warned = False
        settled = {**_DEFAULTS, **config, **_FIXED}
        self.client = Consumer(settled)
        self._side = Side({name: value for name, value in settled.items() if name not in _OF_THE_MEMBER} | _SIDE)
        self.clients = self.client, self._side.reader, self._side.asker

    @property
    def is_busy(self) -> bool:
        """Whether it has yet to join, or to read what the broker is known to hold."""
        return not self.has_joined or bool(self._starts) or any(lane.is_busy for lane in self.lanes.values())

    def owns(self, partition: int) -> bool:
        return partition in self.lanes or partition in self._starts

    def subscribe(
        self, source: str, on_assign: Listener, on_revoke: Listener = lambda _: None, on_lost: Listener = lambda _: None
    ) -> None:
        def assigned(_: Consumer, partitions: list[TopicPartition]) -> None:
            self.has_joined, self._look_at = True, 0
            self._starts |= {at.partition: _Start() for at in partitions}
            on_assign(partitions)

        def taken(listener: Listener, _: Consumer, partitions: list[TopicPartition]) -> None:
            try:
                listener(partitions)
            finally:
                for at in partitions:
                    self._drop(at.partition)
                    self.paused.discard(at.partition)
                    self._committed_copies.pop(at.partition, None)
                    self._first.pop(at.partition, None)
                self.has_joined = bool(self.lanes or self._starts)

        self.source = source
        self.client.subscribe([source], assigned, partial(taken, on_revoke), partial(taken, on_lost))

    def poll(self, timeout: float) -> Run | None:
        """A run that may be handed out. It comes again until its lane is told that it was."""
        deadline = time.monotonic() + timeout
        if time.monotonic() >= self._serve_at:
            self._fetch(1)
        has_tried = False
        while (run := self._next_run()) is None:
            if (left := deadline - time.monotonic()) <= 0 and has_tried:
                return None
            if not self._fetch(_CHUNK) and left > 0:
                self._fetch(1, min(left, _WAIT_SECONDS))
            has_tried = True
        return run

    def at_hand(self) -> Run | None:
        """Like `poll`, but it fetches nothing and calls no callback. A problem is left for `poll` to raise."""
        with suppress(PrismaDVError, KafkaException):
            return self._take_turns()
        return None

    def locate(self) -> None:
        """Give every partition that is ours its lane now."""
        if self._starts:
            self._look()

    def restart(self, partition: int, offset: int, copies: int | None = None) -> None:
        """Go on from this source offset, and with the releases from this offset of the gated topic."""
        if copies is None:
            copies = self.lanes[partition].copies.taken if partition in self.lanes else self._starts[partition].copies
        self._drop(partition)
        self._starts[partition] = _Start(offset, copies)

    def commit(
        self, offsets: list[TopicPartition], copies: Mapping[int, int], asynchronous: bool
    ) -> list[TopicPartition]:
        """Both routes in one request. `copies` are offsets in the gated topic."""
        existing = {at: offset for at, offset in copies.items() if at < self._side.counts.get(self.copies_topic, 0)}
        self._committed_copies |= existing
        named = {at.partition for at in offsets}
        # An offset in the gated topic alone would say that the group comes from there.
        offsets = offsets + [
            TopicPartition(self.source, at, self._first[at]) for at in existing if at in self._first and at not in named
        ]
        if not (both := offsets + [TopicPartition(self.copies_topic, *at) for at in existing.items()]):
            return []
        results: list[TopicPartition] = []
        if asynchronous:
            self.client.commit(offsets=both, asynchronous=True)
        else:
            results = self.client.commit(offsets=both, asynchronous=False)
        if error := next((at.error for at in results if at.error), None):
            raise KafkaException(error)
        for at in offsets:
            self._first.pop(at.partition, None)
        return [at for at in results if at.topic == self.source]

    def close(self) -> None:
        try:
            self.client.close()
        finally:
            self._side.close()

    @property
    def _room(self) -> int:
        return _ROOM_BYTES // max(len(self.lanes), 1)

    def _next_run(self) -> Run | None:
        if time.monotonic() < self._retry_at:
            return None
        try:
            self._look()
            return self._take_turns()
        except KafkaException as error:
            self._check(error.args[0])
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            return None

    def _take_turns(self) -> Run | None:
        for _ in range(len(self._turns)):
            self._turns.rotate(-1)
            lane = self.lanes[self._turns[-1]]
            if lane.partition not in self.paused and (run := lane.next_run(self.lanes, self.paused, self._room)):
                return run
        return None

    def _look(self) -> None:
        """For the places of new partitions, and for topics that have come or grown."""
        decisions = self._topics.decisions(self.source)
        if (self.lanes or self._starts) and time.monotonic() >= self._look_at:
            if not (gated := self._side.count(self.copies_topic)) and not self._audit:
                raise BrokerError(f"the topic {self.copies_topic} does not exist: is the task {self._task} registered?")
            routes = max(self._side.count(decisions), gated)
            if max([*self.lanes, *self._starts]) >= routes and not self._has_warned:
                log.warning("waiting for the gate: neither %s nor %s has all partitions", decisions, self.copies_topic)
                self._has_warned = True
            for lane in self.lanes.values():
                lane.attach()
            self._look_at = time.monotonic() + _LOOK_SECONDS
        if self._starts:
            self._open_lanes()
        if time.monotonic() >= self._recommit_at:
            self._recommit_at = time.monotonic() + _RECOMMIT_SECONDS
            self.commit([], self._committed_copies, asynchronous=True)

    def _open_lanes(self) -> None:
        copied = [number for number in self._starts if number < self._side.counts.get(self.copies_topic, 0)]
        asked = [TopicPartition(self.source, number) for number in self._starts]
        asked += [TopicPartition(self.copies_topic, number) for number in copied]
        found = self.client.committed(asked, REACH_SECONDS)
        if error := next((at.error for at in found if at.error), None):
            raise KafkaException(error)
        committed = {(at.topic, at.partition): at.offset for at in found if at.offset >= 0}
        self._side.count(self.source)
        for number, start in list(self._starts.items()):
            offsets = committed.get((self.source, number)), committed.get((self.copies_topic, number))
            lane = self.lanes[number] = self._lane(number, start, *offsets)
            self._turns.append(number)
            del self._starts[number]
            # If this fails, the next look repeats it.
            look_at, self._look_at = self._look_at, 0
            lane.attach()
            self._look_at = look_at
            if (self.copies_topic, number) in committed and number not in self._committed_copies:
                self._committed_copies[number], self._recommit_at = committed[self.copies_topic, number], 0

    def _lane(self, number: int, start: _Start, committed: int | None, copied: int | None) -> Lane:
        low, high = self._side.ends(self.source, number)
        position = committed if start.offset is None else start.offset
        is_new, resumes = committed is None and copied is None, position is None and copied is not None
        if resumes:
            # The group comes from the gated topic, and its offset there says where it stands.
            position = OFFSET_BEGINNING
        elif position is None or position > high:
            if self._reset == "error":
                raise BrokerError(f"the group has no valid offset in partition {number} of {self.source}")
            position = _RESETS[self._reset]
        elif 0 < position < low:
            log.warning("offsets %d-%d in partition %d of %s have expired", position, low - 1, number, self.source)
        skips_releases = position == OFFSET_END or (is_new and _RESETS.get(self._reset) == OFFSET_END)
        if skips_releases and copied is None and number < self._side.counts.get(self.copies_topic, 0):
            copied = self._side.ends(self.copies_topic, number)[1]
        position = {OFFSET_BEGINNING: 0, OFFSET_END: high}.get(position, position)
        if is_new:
            self._first.setdefault(number, position)
        taken = start.copies if start.copies is not None else copied or 0
        origin = None if start.offset is None else position
        decided = Tap(self._side.reader, self._topics.decisions(self.source), number)
        gated = Tap(self._side.reader, self.copies_topic, number)
        decisions = Decisions(self._side, decided, self._task, self._audit, max(position, low))
        copies = Copies(self._side, gated, self.source, self._whole, taken, origin, resumes)
        return Lane(Tap(self.client, self.source, number), decisions, copies, position, low, self._whole, self._audit)

    def _drop(self, partition: int) -> None:
        self._starts.pop(partition, None)
        if lane := self.lanes.pop(partition, None):
            self._turns.remove(partition)
            with suppress(KafkaException):
                lane.close()

    def _fetch(self, count: int, seconds: float = 0) -> bool:
        """Waits at the client from which the next thing is expected. True if anything came."""
        self._serve_at = time.monotonic() + _SERVE_SECONDS
        for number, lane in self.lanes.items():
            lane.regulate(self._room, number in self.paused)
        awaits_records = any(lane.awaits_records for lane in self.lanes.values())
        try:
            records = self.client.consume(count, seconds if awaits_records else 0)
            self._take_records(records)
            written = self._side.reader.consume(count, 0 if awaits_records else seconds)
            self._take_written(written)
        except BaseException:
            # What a client has given and no lane has taken must be fetched again.
            for lane in self.lanes.values():
                for tap in (lane.source, lane.decisions.tap, lane.copies.tap):
                    tap.move(tap.next)
            raise
        return bool(records or written)

    def _take_records(self, messages: list[Message]) -> None:
        """Nothing here runs in Python for each record."""
        begin = 0
        for end in [*compress(range(len(messages)), map(Message.error, messages)), len(messages)]:
            for partition, records in groupby(messages[begin:end], Message.partition):
                if (lane := self.lanes.get(partition or 0)) and lane.source.is_open:
                    lane.add(list(records))
            begin = end + 1
            if end < len(messages) and (error := messages[end].error()):
                if error.code() != KafkaError._PARTITION_EOF:
                    self._check(error)
                elif (lane := self.lanes.get(messages[end].partition() or 0)) and lane.source.is_open:
                    lane.source.next = max(lane.source.next, messages[end].offset() or 0)

    def _take_written(self, messages: list[Message]) -> None:
        for message in messages:
            if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
                # The reader may be the last to hear of a partition that was just added.
                if error.code() not in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_PARTITION):
                    self._check(error)
            elif lane := self.lanes.get(message.partition() or 0):
                trail = lane.copies if message.topic() == self.copies_topic else lane.decisions
                if trail.tap.is_open:
                    trail.add(message)

    def _check(self, error: KafkaError) -> None:
        problem = f"cannot read {self.source} for {self._task}: {error.str()}"
        if error.fatal() or error.code() in REFUSALS:
            raise BrokerError(problem)
        log.warning("%s", problem)
