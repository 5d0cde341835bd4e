"""The worker processes of a validator, which its sources borrow for one evaluation at a time."""

import os
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Condition, Thread
from typing import NamedTuple

from prismadv.errors import EngineError
from prismadv.suites.suite import Suite
from prismadv.tables import read_table
from prismadv.validation.engines.spark.session import scratch_folder
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.runtime.children import Child, ChildError, Message
from prismadv_services.validator.findings import packed
from prismadv_services.validator.jvm import Jvm
from prismadv_services.validator.reference_rows import Rows

_PREPARE_SECONDS = 300
_IDLE_SECONDS = 120
_TICK_SECONDS = 0.1
_PASSED_ON = {"mask_values", "summary_share", "log_level", "log_format"}

_References = Mapping[str, tuple[Path, bytes | None]]
# Each with the name that the suites have for it.
Tables = Sequence[tuple[str, Rows]]


class Job(NamedTuple):
    """Rows to evaluate: a file, or batches of so many texts, which are packed in `body`."""

    engine: str
    splitting: list[str]
    tables: Tables = ()
    file: str | None = None
    counts: Sequence[int] = ()
    body: bytes = b""


class Worker:
    def __init__(self, jvm: Jvm | None) -> None:
        self.jvm = jvm
        self.used_at = time.monotonic()
        self._versions: dict[str, str] = {}
        # For each table that changes, the serial at which the worker's copy stands.
        self._copies: dict[str, tuple[weakref.ref[Rows], int]] = {}
        self._door: Message | None = None
        self._thread: int | None = None
        self._leftovers, environment = ExitStack(), {}
        if jvm is not None:
            # A killed worker cannot tidy up, so its files go into a folder of ours.
            name = "PRISMADV_SPARK_SCRATCH" if os.environ.get("PRISMADV_SPARK_SCRATCH") else "TMPDIR"
            environment[name] = str(self._leftovers.enter_context(scratch_folder()))
        self._child = Child("prismadv_services.validator.worker", environment)

    def prepare(self, settings: Message, references: _References, meanwhile: Callable[[], None]) -> None:
        self._door = self.jvm.open_door(meanwhile) if self.jvm else None
        self._thread = self._tell({"do": "start", "settings": settings, "door": self._door}, b"", meanwhile)["thread"]
        for name, (file, content) in references.items():
            request = {"do": "refer", "name": name, "file": str(file), "is_sent": content is not None}
            self._tell(request, content or b"", meanwhile)

    def evaluate(self, suites: Sequence[Suite], job: Job, seconds: float, meanwhile: Callable[[], None]) -> Message:
        versions = {suite.task: suite.version for suite in suites}
        if new := [suite.to_dict() for suite in suites if self._versions.get(suite.task) != suite.version]:
            self._tell({"do": "learn", "suites": new}, b"", meanwhile)
            self._versions |= versions
        self._forget([table for table, (rows, _) in self._copies.items() if rows() is None], meanwhile)
        for _, rows in job.tables:
            self._update(rows, meanwhile)
        tables = [(name, rows.columns, rows.id) for name, rows in job.tables]
        request = {"versions": versions, "tables": tables, "file": job.file, "counts": job.counts}
        return self._child.ask({"do": "evaluate", "splitting": job.splitting, **request}, seconds, job.body, meanwhile)

    @property
    def has_lost_spark(self) -> bool:
        return self.jvm is not None and self.jvm.has_ended

    def is_usable(self) -> bool:
        return self._child.is_alive() and not self.has_lost_spark

    def kill(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        with self._leftovers:
            self._child.kill()
            if self.jvm and self._door and not self.has_lost_spark:
                self.jvm.close_door(self._door["name"], self._thread, meanwhile)

    def _update(self, rows: Rows, meanwhile: Callable[[], None]) -> None:
        serial = self._copies[rows.id][1] if rows.id in self._copies else None
        if (delta := rows.since(serial)).serial == serial:
            return
        if delta.is_whole and serial is not None:
            self._forget([rows.id], meanwhile)
        sizes = {"width": len(rows.columns), "added": len(delta.added), "removed": len(delta.removed)}
        self._tell({"do": "change", "table": rows.id, **sizes}, packed(delta.added + delta.removed), meanwhile)
        self._copies[rows.id] = weakref.ref(rows), delta.serial

    def _forget(self, tables: list[str], meanwhile: Callable[[], None]) -> None:
        if tables:
            self._tell({"do": "forget", "tables": tables}, b"", meanwhile)
            self._copies = {table: copy for table, copy in self._copies.items() if table not in tables}

    def _tell(self, request: Message, body: bytes, meanwhile: Callable[[], None]) -> Message:
        answer = self._child.ask(request, _PREPARE_SECONDS, body, meanwhile)
        if "failure" in answer:
            raise EngineError(answer["failure"])
        return answer


class _Pool:
    """It grows by one worker at a time, and only while an evaluation waits for one."""

    def __init__(self, engine: str, settings: ValidatorSettings, references: _References) -> None:
        self._is_spark = engine == "spark"
        self._settings = settings.model_dump(include=_PASSED_ON) | {"engine": engine}
        self._references = references
        self._changed = Condition()
        # The last was used last and is taken first, so that those which are not needed grow old.
        self._idle: list[Worker] = []
        self._jvm: Jvm | None = None
        self._growing: Thread | None = None
        self._failure: str | None = None
        self._lent = 0
        self._is_closed = False

    def grow(self) -> None:
        with self._changed:
            if self._growing is None:
                self._growing, self._failure = Thread(target=self._add, daemon=True), None
                self._growing.start()

    @contextmanager
    def borrow(self, meanwhile: Callable[[], None]) -> Iterator[Worker]:
        """An exception in the block kills the worker."""
        while not (worker := self._take()) or not worker.is_usable():
            if worker:
                worker.kill(meanwhile)
            meanwhile()
        with self._changed:
            self._lent += 1
        try:
            yield worker
            self._put(worker)
        except BaseException:
            worker.kill(meanwhile)
            raise
        finally:
            with self._changed:
                self._lent -= 1

    def reap(self) -> None:
        """The last worker stays, so that a quiet source's batch need not wait for one."""
        with self._changed:
            if len(self._idle) > 1 and time.monotonic() - self._idle[0].used_at > _IDLE_SECONDS:
                Thread(target=self._idle.pop(0).kill, daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        if growing := self._growing:
            growing.join()
        if self._jvm is not None:
            self._jvm.end()
        while self._idle:
            self._idle.pop().kill()

    def _take(self) -> Worker | None:
        with self._changed:
            if not self._idle:
                self.grow()
                self._changed.wait(_TICK_SECONDS)
            # A worker that is lent out will come back.
            if not self._idle and not self._lent and self._failure is not None:
                raise EngineError(self._failure)
            return self._idle.pop() if self._idle else None

    def _put(self, worker: Worker) -> None:
        with self._changed:
            worker.used_at = time.monotonic()
            self._idle.append(worker)
            self._changed.notify()

    def _add(self) -> None:
        worker, failure = None, None
        try:
            if self._jvm is not None:
                self._jvm.check()
            if self._is_spark and (self._jvm is None or self._jvm.has_ended):
                self._jvm = Jvm()
            worker = Worker(self._jvm)
            worker.prepare(self._settings, self._references, self._refuse_if_closed)
        except Exception as error:
            # Another source's evaluation may have ended the JVM meanwhile, and the next try starts a new one.
            if worker is None or not worker.has_lost_spark:
                failure = f"an evaluation's process {error}" if isinstance(error, ChildError) else str(error)
            if self._jvm is not None and self._is_closed:
                self._jvm.end()
            if worker is not None:
                with suppress(OSError):
                    worker.kill()
            worker = None
        with self._changed:
            self._growing, self._failure = None, failure
            if worker is not None:
                self._put(worker)
            self._changed.notify_all()

    def _refuse_if_closed(self) -> None:
        if self._is_closed:
            raise EngineError("the validator is stopping")


class Workers:
    """A pool for each engine in use, so that no small batch waits for a JVM. The first workers start at once."""

    def __init__(self, settings: ValidatorSettings) -> None:
        references = {name: (file, _snapshot(file)) for name, file in settings.references.items()}
        engines = ("embedded", "spark") if settings.engine == "auto" else (settings.engine,)
        self._pools: dict[str, _Pool] = {engine: _Pool(engine, settings, references) for engine in engines}
        for pool in self._pools.values():
            pool.grow()

    def wait_until_ready(self) -> None:
        """Raises `EngineError` if an engine does not start."""
        for engine in self._pools:
            with self.borrow(engine, lambda: None):
                pass

    def borrow(self, engine: str, meanwhile: Callable[[], None]) -> AbstractContextManager[Worker]:
        return self._pools[engine].borrow(meanwhile)

    def reap(self) -> None:
        for pool in self._pools.values():
            pool.reap()

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()


def _snapshot(file: Path) -> bytes | None:
    """A worker that starts next week must see the same reference table. Only a folder is read anew."""
    read_table(file)
    return file.read_bytes() if file.is_file() else None
