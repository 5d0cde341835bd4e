"""One source's gate in a thread of its own, with its own clients, so that no source waits for another."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from threading import Event, Thread

import structlog

from prismadv.errors import BrokerError
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.offsets import Offsets
from prismadv_services.validator.evaluation import Evaluator
from prismadv_services.validator.gate import Gate, Parts
from prismadv_services.validator.judging import Judge
from prismadv_services.validator.metrics import ValidatorMetrics
from prismadv_services.validator.panel import Panel
from prismadv_services.validator.reference_topics import ReferenceTopics
from prismadv_services.validator.rulings import GatedTask
from prismadv_services.validator.workers import Workers
from prismadv_services.validator.writer import Writer

log = structlog.get_logger(__name__)

_IDLE_SECONDS = 0.01
_PAUSED_SECONDS = 0.25


@dataclass(frozen=True)
class Configuration:
    tasks: Sequence[GatedTask]
    counts: Mapping[str, int]
    # It holds all that was published before this reading of the monotonic clock.
    as_of: float

    @property
    def identities(self) -> frozenset[tuple[str, int]]:
        return frozenset((task.name, task.start.serial if task.start else 0) for task in self.tasks)


class _Stopped(BaseException):
    """Leaves an evaluation. It is no `Exception`, which the gate would take for a reason to wait."""


@dataclass(eq=False)
class Lane:
    """Only its own thread touches the gate."""

    _source: str
    _settings: ValidatorSettings
    _metrics: ValidatorMetrics
    _workers: Workers
    _references: ReferenceTopics

    def __post_init__(self) -> None:
        self.ended: Future[None] = Future()
        self.has_started = False
        self.is_stopping = False
        self.seen_at = time.monotonic()
        # When it last got partitions. Their previous owner may have known a newer task.
        self.assigned_at = float("-inf")
        self._configuration: Configuration | None = None
        self._applied: Configuration | None = None
        self._tasks_known = self._tasks_served = frozenset[tuple[str, int]]()
        self._woken = Event()
        Thread(target=self._run, name=f"gate {self._source}", daemon=True).start()

    def configure(self, configuration: Configuration | None) -> None:
        """With None, the gate only stays in its group."""
        if configuration is not None:
            self._tasks_known = configuration.identities
        self._configuration = configuration
        self._woken.set()

    def stop(self) -> None:
        self.is_stopping = True
        self._woken.set()

    def _run(self) -> None:
        try:
            settings, observe = self._settings, self._metrics.evaluation.labels(self._source).observe
            panel = Panel(settings, self._new_judge, lambda: self._gate.keep_alive(), observe)
            with closing(Writer(settings, f".{self._source}")) as writer, closing(panel):
                offsets = Offsets(settings.cluster)
                parts = Parts(settings, panel, writer, offsets, self._metrics, self._is_outdated, self._has_news)
                with closing(Gate(self._source, parts)) as self._gate:
                    try:
                        self._serve(writer)
                    finally:
                        self.is_stopping = True
        except _Stopped:
            self.ended.set_result(None)
        except BaseException as error:
            self.ended.set_exception(error)

    def _serve(self, writer: Writer) -> None:
        gate, membership, look_at = self._gate, None, 0.0
        while not self.is_stopping:
            self.seen_at = time.monotonic()
            self._woken.clear()
            if gate.membership is not membership and (membership := gate.membership) is not None:
                self.assigned_at = time.monotonic()
            configuration = self._configuration
            if configuration is None or configuration.as_of <= self.assigned_at:
                if not self._woken.wait(_PAUSED_SECONDS):
                    gate.keep_alive()
            elif configuration is not self._applied:
                gate.configure(configuration.tasks, configuration.counts)
                self._applied, self.has_started, self._tasks_served = configuration, True, configuration.identities
            else:
                is_busy = gate.step()
                if time.monotonic() >= look_at:
                    self._look_around(writer)
                    look_at = time.monotonic() + self._settings.retry_seconds
                elif not is_busy:
                    self._woken.wait(_IDLE_SECONDS)
        raise _Stopped

    def _is_outdated(self) -> bool:
        return self.is_stopping or self._tasks_known != self._tasks_served

    def _has_news(self) -> bool:
        """There is some every `retry_seconds`, so a busy gate too comes back to be measured."""
        return self._configuration is not self._applied

    def _new_judge(self) -> Judge:
        return Judge(self._settings, Evaluator(self._settings, self._still_evaluating, self._workers), self._references)

    def _look_around(self, writer: Writer) -> None:
        try:
            # Even without partitions, since that ends the transaction which a predecessor left open.
            writer.open()
        except BrokerError as error:
            log.warning("waiting for Kafka", source=self._source, cause=str(error))
        try:
            self._gate.measure()
        except BrokerError as error:
            log.warning("cannot measure the lag", source=self._source, cause=str(error))

    def _still_evaluating(self) -> None:
        if self.is_stopping:
            raise _Stopped
        self.seen_at = time.monotonic()
