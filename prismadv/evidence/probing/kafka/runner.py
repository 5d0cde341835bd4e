"""Run a Kafka consumer on batches of records, each judged against its run on the clean sample."""

import json
import shlex
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from queue import LifoQueue
from signal import SIGTERM
from tempfile import TemporaryDirectory
from typing import Self

from prismadv.errors import InputError, TaskError, raises
from prismadv.evidence.probing import SECONDS_THROUGH_KAFKA
from prismadv.evidence.probing.kafka.clean_run import learn
from prismadv.evidence.probing.kafka.habits import Record
from prismadv.evidence.probing.kafka.lane import ConsumerError, Lane, Setup
from prismadv.evidence.probing.kafka.signs import Outcome
from prismadv.evidence.probing.runner import split_command
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.task import Task

# Most of a probe's time is spent waiting, so there are more processes than cores.
_LANES, _LANES_IF_SLOW, _LANES_IF_LIGHT = 4, 8, 24
_SLOW_SECONDS, _SLOWEST_SECONDS, _LIGHT_START = 0.08, 0.4, 0.4
_DUMP_SECONDS = 20
_BATCH_PATIENCE = 0.25  # Unlike a probe, a batch gets no second try.


class ConsumerRunner:
    """Entering it starts the consumer and runs the sample, or raises `ConsumerError`. Leaving it ends every process.

    `run` may be called from `width` threads at once, such as those of `pool`.
    """

    def __init__(
        self,
        command: str,
        task_file: Path,
        task: Task,
        sample: Sequence[Record],
        schema: Path | None = None,
        seconds: float = SECONDS_THROUGH_KAFKA,
    ) -> None:
        """`schema` is the writer's, for a command with `{registry}`. The clean run is fitted to `seconds` in all."""
        words = split_command(command, str(task_file.absolute()))
        if not ("{broker}" in command and "{topic}" in command):
            raise TaskError(f"the command {command!r} needs both {{broker}} and {{topic}}, to keep it off your cluster")
        if stray := next((name for name in ("{batch}", "{input}", "{output}") if name in command), None):
            raise TaskError(f"a consumer of {{topic}} gets no files, so {stray} has no meaning: {shlex.quote(command)}")
        if Path(words[0]).name in ("docker", "podman", "nerdctl"):
            raise TaskError("each restart of the consumer would leave a container running: give the program itself")
        if ("{registry}" in command) != (schema is not None):
            raise TaskError("{registry} in the command and --schema FILE need each other")
        if not sample:
            raise InputError("the sample has no records")
        files = [*task.sources, *task.omitted]
        self.setup = Setup(words, {"task": str(task_file.absolute())}, files, _as_json)
        self._registry = None
        if schema is not None:
            try:
                from prismadv.evidence.probing.kafka.registry import Registry
            except ImportError as error:
                raise TaskError("--schema needs an extra: pip install 'prismadv[registry]'") from error
            self._registry = Registry(schema)
            self.setup.encode, self.setup.decode = self._registry.encode, self._registry.decode
        self.tree = RecordTree(self._as_read(sample))
        self.width = 1
        self._clean_seconds = seconds / 10
        self.setup.connect_seconds = min(seconds, max(self.setup.connect_seconds, seconds / 10))
        self.setup.commit_seconds = min(seconds, self.setup.commit_seconds)
        self._idle: LifoQueue[Lane] = LifoQueue()

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            if self._registry is not None:
                self.setup.places["registry"] = exits.enter_context(self._registry.serving())
            scratch = exits.enter_context(TemporaryDirectory(prefix="prismadv-", ignore_cleanup_errors=True))
            lanes = [exits.enter_context(closing(Lane(self.setup))) for _ in range(_LANES_IF_LIGHT)]
            learn(lanes[0], self.tree, self._clean_seconds)
            if self.setup.habits.is_java:
                self._archive_classes(Path(scratch, "classes.jsa"))
            self.width = self._width(*lanes[:2])
            for lane in reversed(lanes[: self.width]):
                self._idle.put(lane)
            self.pool, self._exits = ThreadPoolExecutor(self.width), exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.setup.stop.set()
        with self._exits:
            self.pool.shutdown(cancel_futures=True)
            for _lane in range(self.width):
                self._idle.get()  # A thread that is using one gives it up at once.

    def run(self, records: Sequence[Record], like: Sequence[Record] | None = None) -> Outcome:
        """One batch. Outputs are missing if the clean records `like` give more, or if each of the sample's gave one."""
        habits = self.setup.habits
        with self.lane() as lane:

            def afresh(batch: Sequence[Record], expected: int = 0) -> Outcome:
                if not lane.is_new and (habits.ids or not habits.is_steady):
                    lane.close()
                return lane.run(self._as_read(batch), expected, _BATCH_PATIENCE)

            expected = len(records) * habits.answers_each if like is None else len(afresh(like).outputs)
            outcome = afresh(records, expected)
            if outcome.is_harmful:
                lane.close()
            return outcome

    def can_carry(self, record: Record) -> bool:
        return not raises(ValueError, self.setup.encode, record)

    @contextmanager
    def lane(self) -> Iterator[Lane]:
        lane = self._idle.get()
        try:
            yield lane
        finally:
            self._idle.put(lane)

    def _archive_classes(self, archive: Path) -> None:
        """For quicker restarts. In a process of its own, since a JVM that cannot write one may refuse to start."""
        setup, habits = self.setup, self.setup.habits
        dumping = replace(setup, places=setup.places | {"java_options": f'"-XX:ArchiveClassesAtExit={archive}"'})
        with closing(Lane(dumping)) as lane, suppress(ConsumerError):
            lane.run([habits.renewed(follower.record) for follower in habits.followers])
            session = lane.open()
            session.process.signal(SIGTERM)
            if session.wait(lambda: session.process.ending, _DUMP_SECONDS) and archive.is_file():
                setup.places["java_options"] = f'-Xshare:auto "-XX:SharedArchiveFile={archive}"'

    def _width(self, first: Lane, second: Lane) -> int:
        """A consumer that holds a port or a lock runs only once."""
        habits = self.setup.habits
        first.open()
        try:
            if second.run([habits.renewed(habits.followers[0].record)]).is_harmful:
                raise ConsumerError
        except ConsumerError:
            second.close()
            return 1
        if habits.answer_seconds > _SLOWEST_SECONDS and habits.start_seconds < _LIGHT_START:
            return _LANES_IF_LIGHT
        return _LANES_IF_SLOW if habits.answer_seconds > _SLOW_SECONDS and habits.start_seconds < 2 else _LANES

    def _as_read(self, records: Sequence[Record]) -> Sequence[Record]:
        """With the schema's defaults. A record that does not fit it raises `InputError`."""
        if self._registry is None:
            return records
        return [self._registry.as_read(record, number) for number, record in enumerate(records, 1)]


def _as_json(record: Record) -> bytes:
    return json.dumps(record, ensure_ascii=False, separators=(",", ":"), default=str).encode(errors="replace")
