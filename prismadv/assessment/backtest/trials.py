"""Put each batch to the suite, and run the task on it for the truth."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from prismadv.assessment.backtest.choosing import Corruption
from prismadv.assessment.backtest.consumers import observe_consumer
from prismadv.assessment.backtest.result import Trial, Truth, require_checked
from prismadv.errors import InputError, TaskError
from prismadv.evidence.faults import Sheet, apply_changes
from prismadv.evidence.probing.damage import Baseline, Observation
from prismadv.evidence.probing.inputs import NamedSample, place, with_copies
from prismadv.evidence.probing.kafka import is_consumer_command
from prismadv.evidence.probing.kafka.runner import ConsumerRunner
from prismadv.evidence.probing.report import Effect, brief
from prismadv.evidence.probing.runner import Limits, Run, TaskRunner
from prismadv.evidence.probing.start import failure_on_sample, thread_pool
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.task import Task
from prismadv.suites.suite import InputOptions
from prismadv.suites.verdict import Verdict
from prismadv.tables.files import read_corrupted
from prismadv.validation.validator import Validator

TRUTHS: dict[Effect, Truth] = {"crash": "harmful", "damage": "harmful", "warning": "unknown", "none": "safe"}


@dataclass(frozen=True)
class Subject:
    """A task, how it is run, and the samples on which it works."""

    task_file: Path
    command: str
    samples: Sequence[NamedSample]
    sheets: Mapping[str, Sheet]
    options: Mapping[str, InputOptions]  # How the suite reads a batch of each.
    is_named: bool  # Whether the command knows the samples by their names.
    seconds: float = 60
    task: Task | None = None
    schema: Path | None = None


def run_trials(
    subject: Subject, changes: Sequence[Corruption], validator: Validator, folder: Path
) -> tuple[Trial, ...]:
    """This runs the task's code. The batches are written to `folder`; the first is the unchanged sample."""
    first, several = subject.samples[0], len(subject.samples) > 1

    def judged(number: int, corruption: Corruption | None) -> tuple[Path, Verdict]:
        sample, made = (corruption.sample, [corruption.change]) if corruption else (first, [])
        name = f"{number:03}-{made[0].fault.operator if made else 'unchanged'}"
        file = folder / name / sample.file if several else folder / f"{name}{sample.path.suffix}"
        try:
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(apply_changes(subject.sheets[sample.name], sample.table, made).to_bytes())
            for other in (other for other in subject.samples if other is not sample):
                place(other.path, file.with_name(other.file))
        except OSError as error:
            raise InputError(f"cannot write {file}: {error.strerror}") from error
        table = read_corrupted(file, subject.options[sample.name])
        batch = {other.name: other.table for other in subject.samples} | {sample.name: table}
        return file, validator.validate(batch if several else table, rows_named=0)[0]

    batches = [judged(number, change) for number, change in enumerate([None, *changes])]
    unchanged, verdict = batches[0]
    require_checked(verdict)
    seen = [Observation("none", influence="none")]
    if subject.task and is_consumer_command(subject.command):
        records = [read_corrupted(file, subject.options[first.name]).records() for file, _ in batches[1:]]
        with with_copies(subject.command, subject.samples[1:]) as command:
            runner = ConsumerRunner(command, subject.task_file, subject.task, first.table.records(), subject.schema)
            seen += observe_consumer(runner, subject.task, [one.change for one in changes], records)
    else:
        seen += _observe(subject, unchanged, changes, batches[1:])
    return tuple(
        Trial(
            name=file.parent.name if several else file.name,
            fault=f"{change.sample.name}: " * several + change.description if change else "the unchanged sample",
            table=change.sample.name if change and change.sample is not first else None,
            columns=change.change.columns if change else (),
            truth=TRUTHS[observation.effect],
            detail=brief(_located(observation)),
            line=observation.line,
            influence=observation.influence,
            decision=verdict.decision,
            violated=tuple(result.id for result in verdict.violations),
        )
        for change, (file, verdict), observation in zip([None, *changes], batches, seen, strict=True)
    )


def _located(seen: Observation) -> str:
    """A trial's own line is in the task's file."""
    return seen.detail if seen.module_line is None else "{}:{}: {}".format(*seen.module_line, seen.detail)


def _observe(
    subject: Subject, unchanged: Path, changes: Sequence[Corruption], batches: Sequence[tuple[Path, Verdict]]
) -> list[Observation]:
    trees = {s.name: RecordTree(s.table.records()) for s in subject.samples if s.table.format == "jsonl"}
    with _started(subject, unchanged) as (runner, pool, runs):
        baselines = {s.name: Baseline(runs[0], runs[1], trees.get(s.name) or s.table.frame) for s in subject.samples}

        def observe(corruption: Corruption, batch: tuple[Path, Verdict]) -> Observation:
            (file, verdict), (sample, change, link) = batch, corruption
            given = {sample.name: file} if subject.is_named else file
            # Where rows come or go, an output of another length is no damage.
            rows = len(change.rows) if change.cells else sample.table.rows
            tree, baseline = trees.get(sample.name), baselines[sample.name]
            columns = [*change.columns, *(tree.within(change.columns) if tree else ())]
            if link is not None:
                # But it is where the output has a row for each of the table that looks them up.
                rows, columns, baseline = len(change.rows), [link.column], baselines[link.sample.name]
            seen = baseline.compare(runner.run(given), columns, rows)
            if TRUTHS[seen.effect] == "harmful" and verdict.decision == "pass":
                # A miss fails someone's build, so it must not be chance.
                again = baseline.compare(runner.run(given), columns, rows)
                if TRUTHS[again.effect] != "harmful":
                    return seen._replace(effect="warning", detail=f"in one of two runs: {seen.detail}")
            return seen

        return list(pool.map(observe, changes, batches))


@contextmanager
def _started(subject: Subject, unchanged: Path) -> Iterator[tuple[TaskRunner, ThreadPoolExecutor, Sequence[Run]]]:
    """Some libraries do not survive a fork, so a task that fails warm is tried cold."""
    for warm in (True, False):
        limits, tables = Limits(seconds=subject.seconds), subject.samples if subject.is_named else ()
        runner = TaskRunner(
            subject.command, subject.task_file, subject.samples[0].file, limits, warm, subject.task, tables
        )
        with thread_pool(runner) as pool:
            first, second = pool.map(runner.run, [unchanged] * 2)
            if first.status == second.status == "succeeded":
                yield runner, pool, (first, second)
                return
        if not runner.is_warm:
            break
    failed = second if first.status == "succeeded" else first
    raise TaskError(failure_on_sample(failed, subject.task.path if subject.task else subject.task_file.name))
