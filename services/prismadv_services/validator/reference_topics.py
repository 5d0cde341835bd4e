"""Reference tables that are topics, each followed in a thread of its own for all the tasks that name it."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from threading import Condition, Event, Lock, Thread
from typing import NamedTuple

import structlog
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition
from polars.exceptions import PanicException

from prismadv.errors import BrokerError, InputError, PrismaDVError
from prismadv.stream import headers
from prismadv.stream.decoding import RegistryDecoder
from prismadv.stream.kafka import REACH_SECONDS, REQUEST_SECONDS, broker_errors
from prismadv.suites.constraints.metrics import Membership
from prismadv.suites.suite import Suite
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.offsets import Offsets
from prismadv_services.kafka.scan import is_end
from prismadv_services.validator.reference_rows import Rows, rows_of

log = structlog.get_logger(__name__)

_RECORDS_A_CALL = 5_000
_POLL_SECONDS = 0.02
_DEFAULTS = {"queued.max.messages.kbytes": 16_384, "fetch.queue.backoff.ms": 10}
# Records that were deleted unread may have been tombstones, so the reading must begin again.
_FIXED = {"enable.partition.eof": True, "auto.offset.reset": "error"}
_MAX_BACKOFF = 64


class Need(NamedTuple):
    topic: str
    columns: tuple[str, ...]


class NotYetRead(Exception):
    """The topic is being read, and all is well with it so far."""


class Unavailable(PrismaDVError):
    """No batch can be judged against the table."""


def lookups_of(suite: Suite, topics: Mapping[str, str]) -> dict[str, Membership]:
    """By id, the checks of the stream's own table that look into one of these tables."""
    return {
        check.id: check.metric
        for check in (suite.active if topics else ())
        if check.table is None and isinstance(check.metric, Membership) and check.metric.reference in topics
    }


def needs_of(suite: Suite | None, topics: Mapping[str, str]) -> frozenset[tuple[str, Need]]:
    """Each with the name that the suite has for the table."""
    lookups = lookups_of(suite, topics).values() if suite else ()
    return frozenset((lookup.reference, Need(topics[lookup.reference], lookup.keys)) for lookup in lookups)


class _Follower:
    def __init__(self, need: Need, settings: ValidatorSettings, on_undecodable: Callable[[str, int], None]) -> None:
        self.rows = Rows(need.columns)
        self._topic, self._columns = need
        self._settings = settings
        self._on_undecodable = on_undecodable
        self._changed = Condition()
        # For each partition, the offset up to which `rows` is complete.
        self._reached: dict[int, int] = {}
        self._problem: str | None = None
        # The last ends that were asked for, and since when the reading has fallen short of what is asked.
        self._wanted: dict[int, int] = {}
        self._behind_since = time.monotonic()
        self._offsets = Offsets(settings.cluster)
        self.stopping = Event()
        self.thread = Thread(target=self._run, name=f"reference {self._topic}", daemon=True)
        self.thread.start()

    def current(self, patience: float) -> Rows:
        """With all that was committed before this call. A table that lags uses up the patience only once."""
        with self._changed:
            if self._reached and self._has_reached(self._wanted):
                self._behind_since = time.monotonic()
            deadline = self._behind_since + patience
            self._wait(lambda: bool(self._reached), deadline)
            rows = self.rows
        try:
            ends = self._wanted = self._ends()
        except BrokerError as error:
            self._rest(str(error))
            raise Unavailable(str(error)) from error
        with self._changed:
            self._wait(lambda: self._has_reached(ends), deadline)
            if rows is not self.rows:
                raise NotYetRead
        if rows.lacks_columns:
            raise Unavailable(f"none of its records has {' and '.join(map(repr, self._columns))}")
        return rows

    def _has_reached(self, ends: Mapping[int, int]) -> bool:
        return all(self._reached.get(number, 0) >= end for number, end in ends.items())

    def _wait(self, is_done: Callable[[], bool], deadline: float) -> None:
        is_over = self._changed.wait_for(lambda: self._problem or is_done(), deadline - time.monotonic())
        if self._problem:
            raise Unavailable(self._problem)
        if not is_over:
            raise NotYetRead

    def _rest(self, problem: str | None) -> None:
        with self._changed:
            if problem and problem != self._problem:
                log.warning("reference table is unavailable", topic=self._topic, cause=problem)
            self._problem = problem
            self._changed.notify_all()

    def _run(self) -> None:
        backoff = 1
        while not self.stopping.is_set():
            try:
                config = self._settings.cluster.consumer_config(f"{self._settings.topics.suites}.follower", _DEFAULTS)
                with broker_errors("it cannot be read"), closing(Consumer(config | _FIXED)) as consumer:
                    self._follow(consumer)
            except (Exception, PanicException) as error:
                # Others' words may quote a value.
                self._rest(str(error) if isinstance(error, PrismaDVError) else f"{type(error).__name__} in reading it")
                # Reading a large table again and again is worth a longer pause than asking for a missing one.
                backoff = min(2 * backoff, _MAX_BACKOFF) if self.rows.serial else 1
                with self._changed:
                    self.rows, self._reached, self._wanted = Rows(self._columns), {}, {}
                self.stopping.wait(backoff * self._settings.retry_seconds)

    def _follow(self, consumer: Consumer) -> None:
        registry = self._settings.schema_registry
        decoder, look_at = RegistryDecoder(registry) if registry else None, 0.0
        heard, ends = time.monotonic(), dict[int, int]()
        while not self.stopping.is_set():
            if time.monotonic() >= look_at:
                self._assign_new(consumer)
                ends = {}
                with suppress(BrokerError):
                    ends = self._ends()
                look_at = time.monotonic() + self._settings.retry_seconds
            messages = consumer.consume(_RECORDS_A_CALL, _POLL_SECONDS)
            # Transaction markers and compaction leave offsets that no record has.
            reached = {m.partition() or 0: (m.offset() or 0) + (not is_end(m)) for m in messages}
            self._apply([message for message in messages if message.error() is None], decoder)
            with self._changed:
                self._reached |= reached
                self._changed.notify_all()
            is_at_end = bool(ends) and self._has_reached(ends)
            if messages or is_at_end:
                heard = time.monotonic()
            if self._problem and is_at_end:
                self._rest(None)
            elif time.monotonic() > heard + REQUEST_SECONDS:
                self._rest(f"it cannot be read to its end: nothing came for {REQUEST_SECONDS:.0f} s")

    def _assign_new(self, consumer: Consumer) -> None:
        try:
            topic = consumer.list_topics(self._topic, REACH_SECONDS).topics[self._topic]
        except KafkaException:
            # What has been read outlasts an outage.
            if self._reached:
                return
            raise
        if topic.error is not None:
            is_absent = topic.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART
            raise BrokerError("it does not exist" if is_absent else f"it cannot be read: {topic.error.str()}")
        if new := topic.partitions.keys() - self._reached.keys():
            consumer.incremental_assign([TopicPartition(self._topic, number, OFFSET_BEGINNING) for number in new])
            with self._changed:
                self._reached |= dict.fromkeys(new, 0)

    def _ends(self) -> dict[int, int]:
        ends = self._offsets.stable_ends([(self._topic, number) for number in list(self._reached)])
        return {number: end for (_, number), end in ends.items()}

    def _apply(self, messages: Sequence[Message], decoder: RegistryDecoder | None) -> None:
        """A record that cannot be decoded leaves its key's row as it was."""
        if not messages:
            return
        values = {at: value for at, message in enumerate(messages) if (value := message.value()) is not None}
        texts: Sequence[bytes | str] = list(values.values())
        if decoder is not None:
            own = [headers.read(messages[at]) or [] for at in values]
            texts = decoder.to_json(self._topic, list(values.values()), own)
        decoded = {at: text for at, text in zip(values, texts, strict=True) if isinstance(text, bytes)}
        rows = dict(zip(decoded, rows_of(list(decoded.values()), self._columns), strict=True))
        skipped = {at for at in values if rows.get(at) is None}
        if skipped:
            first = messages[min(skipped)]
            place = {"topic": self._topic, "partition": first.partition(), "offset": first.offset()}
            log.warning("reference records cannot be decoded", count=len(skipped), **place)
            self._on_undecodable(self._topic, len(skipped))
        self.rows.apply((_key(message), rows.get(at)) for at, message in enumerate(messages) if at not in skipped)
        if self.rows.size > (limit := self._settings.reference_bytes):
            raise InputError(f"it is larger than the limit of {limit:,} bytes: raise the setting `reference_bytes`")


@dataclass
class ReferenceTopics:
    """For any thread. A batch waits `_patience` seconds for a table to be read to its end."""

    _settings: ValidatorSettings
    _patience: float
    _on_undecodable: Callable[[str, int], None] = lambda topic, count: None
    _followers: dict[Need, _Follower] = field(default_factory=dict, init=False)
    _lock: Lock = field(default_factory=Lock, init=False)

    def current(self, need: Need) -> Rows:
        """Raises `NotYetRead` or `Unavailable`."""
        try:
            return self._follower(need).current(self._patience)
        except Unavailable as error:
            raise Unavailable(f"the reference topic {need.topic} is unavailable: {error}") from error

    def follow(self, needs: Collection[Need]) -> None:
        """These and no others."""
        with self._lock:
            for need in self._followers.keys() - needs:
                self._followers.pop(need).stopping.set()
        for need in needs:
            self._follower(need)

    def sizes(self) -> dict[str, int]:
        """For each topic, of the largest table that is kept of it."""
        with self._lock:
            sizes = sorted((follower.rows.size, need.topic) for need, follower in self._followers.items())
        return {topic: size for size, topic in sizes}

    def close(self) -> None:
        followers = list(self._followers.values())
        self.follow(())
        for follower in followers:
            follower.thread.join()

    def _follower(self, need: Need) -> _Follower:
        with self._lock:
            if need not in self._followers:
                self._followers[need] = _Follower(need, self._settings, self._on_undecodable)
            return self._followers[need]


def _key(message: Message) -> bytes:
    """A record without a key is a row of its own."""
    key = message.key()
    return b"=" + key if key is not None else f"{message.partition()}:{message.offset()}".encode()
