"""How each attempt to learn ended: counted, logged, and remembered for the report."""

from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from threading import Event, Thread
from typing import Literal, NamedTuple, get_args

import structlog
from prometheus_client import CollectorRegistry

from prismadv.errors import PrismaDVError
from prismadv_services.runtime.process import counter

log = structlog.get_logger(__name__)

RunKind = Literal["calibration", "sifta", "backtest", "history"]
RunResult = Literal["published", "unchanged", "failed"]
MAX_CAUSE_LENGTH = 2000
_STOP_SECONDS = 5


class Ending(NamedTuple):
    result: RunResult
    detail: str


class Runs:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._latest: deque[dict[str, str]] = deque(maxlen=100)
        labels = {"kind": get_args(RunKind), "result": get_args(RunResult)}
        self._count = counter(registry, "prismadv_optimizer_runs", "Attempts to learn.", **labels)

    def attempt(self, kind: RunKind, subject: str, work: Callable[[], Ending]) -> bool:
        """False if it failed. One task's trouble must not stop the others' learning."""
        try:
            result, detail = work()
        except PrismaDVError as error:
            result, detail = "failed", str(error)
        except Exception as error:
            log.exception("a run crashed", kind=kind, subject=subject)
            result, detail = "failed", f"{type(error).__name__}; the log has the details"
        run = {"kind": kind, "subject": subject, "result": result, "detail": detail[:MAX_CAUSE_LENGTH]}
        (log.warning if result == "failed" else log.info)("a run ended", **run)
        self._latest.appendleft({"time": datetime.now(UTC).isoformat(timespec="seconds"), **run})
        self._count.labels(kind, result).inc()
        return result != "failed"

    def latest(self) -> list[dict[str, str]]:
        return list(self._latest.copy())


def survive(what: str, step: Callable[[], None]) -> bool:
    """An outage of Kafka or of the storage only puts the step off until the next turn."""
    try:
        step()
    except Exception as error:
        log.warning(f"cannot {what}", cause=str(error), exc_info=not isinstance(error, PrismaDVError))
        return False
    return True


class Loop(Thread):
    """Runs `turn` again and again with a pause between, from `start` until `close`."""

    def __init__(self, name: str, turn: Callable[[], object], pause: float) -> None:
        super().__init__(name=name, daemon=True)
        self.stopping = Event()
        self._turn, self._pause = turn, pause

    def run(self) -> None:
        while not self.stopping.is_set():
            self._turn()
            self.stopping.wait(self._pause)

    def close(self) -> bool:
        """False if a turn takes too long to wait for."""
        self.stopping.set()
        if self.is_alive():
            self.join(_STOP_SECONDS)
        return not self.is_alive()
