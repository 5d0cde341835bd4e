"""One process of the consumer, with a broker of its own."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from threading import Event

from prismadv.evidence.probing.kafka.batches import Written
from prismadv.evidence.probing.kafka.broker import Broker
from prismadv.evidence.probing.kafka.process import Process
from prismadv.evidence.probing.kafka.signs import is_dead_letter

TOPICS = {"topic": "prismadv-input", "output_topic": "prismadv-output", "dead_letter_topic": "prismadv-dead-letters"}
SOURCE = TOPICS["topic"]
_TICK = 0.01
_MAX_LOG_BYTES = 2**18


class Stopped(Exception):
    """The time is up, or the user interrupted."""


class Session:
    def __init__(
        self, words: Sequence[str], places: Mapping[str, str], stop: Event, decode: Callable[[bytes], bytes]
    ) -> None:
        self.broker = Broker(SOURCE, list(TOPICS.values()), decode)
        try:
            self.process = Process(words, {**places, **TOPICS, "broker": self.broker.address})
        except BaseException:
            self.broker.close()
            raise
        self.broker.watch(self.process.log, self._read_log)
        self._stop = stop
        self.log = b""
        self.exchanges = 0
        self._logged = self._moved = self._served = time.monotonic()

    @property
    def is_reading(self) -> bool:
        return SOURCE in self.broker.fetched

    @property
    def dead_letters(self) -> int:
        return sum(map(is_dead_letter, self.broker.written))

    @property
    def idle(self) -> float:
        """The seconds since it did anything."""
        return time.monotonic() - max(self._logged, self._moved)

    @property
    def stuck(self) -> float:
        """The seconds since it produced, committed or asked for more."""
        return time.monotonic() - self._moved

    @property
    def unserved(self) -> float:
        return time.monotonic() - self._served

    def wait(self, is_done: Callable[[], object], seconds: float) -> bool:
        """Serves the consumer until this holds. False if it exits first, or the time passes."""
        deadline = time.monotonic() + seconds
        while not is_done():
            if self._stop.is_set():
                raise Stopped
            if self.process.ending or time.monotonic() > deadline:
                self._serve(0)  # What it said last.
                return bool(is_done())
            self._serve(_TICK)
        return True

    def offer(self, records: Sequence[tuple[bytes, bytes]]) -> None:
        self.broker.offer(records)
        self._moved = time.monotonic()

    def take(self) -> tuple[str, list[Written]]:
        """What it has logged and produced since the last call."""
        self._serve(0)
        taken = self.log.decode(errors="replace"), self.broker.written
        self.log, self.broker.written = b"", []
        return taken

    def close(self) -> None:
        self.process.stop()
        self.broker.close()

    def _serve(self, seconds: float) -> None:
        before = self._progress()
        self.broker.serve(seconds)
        self._served = time.monotonic()
        if self._progress() != before:
            self._moved = self._served

    def _progress(self) -> tuple[int | None, ...]:
        return len(self.broker.written), self.broker.committed, self.broker.fetched.get(SOURCE)

    def _read_log(self) -> bool:
        content = os.read(self.process.log.fileno(), 2**16)
        self._logged = time.monotonic()
        if len(self.log) < _MAX_LOG_BYTES:
            self.log += content
        return bool(content)
