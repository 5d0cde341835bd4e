"""Put each batch to the suite, and run the task on it for the truth."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from prismadv.assessment.backtest.choosing import Corruption
from prismadv.assessment.backtest.result import Trial, Truth, require_checked
from prismadv.errors import os_errors
from prismadv.evidence.faults import Sheet, apply_changes
from prismadv.evidence.probing.damage import Observation
from prismadv.evidence.probing.inputs import NamedSample, place, with_copies
from prismadv.evidence.probing.kafka import is_consumer_command
from prismadv.evidence.probing.kafka.habits import Record
from prismadv.evidence.probing.kafka.runner import ConsumerRunner
from prismadv.evidence.probing.kafka.signs import Outcome
from prismadv.evidence.probing.report import Effect, brief
from prismadv.evidence.probing.runner import Limits, TaskRunner
from prismadv.evidence.probing.trials import started
from prismadv.evidence.profile import discriminators
from prismadv.evidence.task import Task
from prismadv.suites.suite import InputOptions
from prismadv.suites.verdict import Verdict
from prismadv.tables.files import read_quietly
from prismadv.validation.validator import Validator

TRUTHS: dict[Effect, Truth] = {"crash": "harmful", "damage": "harmful", "warning": "unknown", "none": "safe"}
_Batches = Sequence[tuple[Path, Verdict]]  # The first is the unchanged sample.


@dataclass(frozen=True)
class Subject:
    """A task, how it is run, and the samples on which it works."""

    task_file: Path
    command: str
    samples: Sequence[NamedSample]
    sheets: Mapping[str, Sheet]
    options: Mapping[str, InputOptions]  # How the suite reads a batch of each.
    is_named: bool  # Whether the command knows the samples by their names.
    seconds: float
    task: Task
    schema: Path | None


def run_trials(
    subject: Subject, changes: Sequence[Corruption], validator: Validator, folder: Path
) -> tuple[Trial, ...]:
    """This runs the task's code. The batches are written to `folder`; the first is the unchanged sample."""
    first, several = subject.samples[0], len(subject.samples) > 1

    def judged(number: int, corruption: Corruption | None) -> tuple[Path, Verdict]:
        sample, made = (corruption.sample, [corruption.change]) if corruption else (first, [])
        name = f"{number:03}-{made[0].fault.operator if made else 'unchanged'}"
        file = folder / name / sample.file if several else folder / f"{name}{sample.path.suffix}"
        with os_errors(f"cannot write {file}"):
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(apply_changes(subject.sheets[sample.name], sample.table, made).to_bytes())
            for other in (other for other in subject.samples if other is not sample):
                place(other.path, file.with_name(other.file))
        table = read_quietly(file, subject.options[sample.name])
        batch = {other.name: other.table for other in subject.samples} | {sample.name: table}
        return file, validator.validate(batch if several else table, rows_named=0)[0]

    batches = [judged(number, change) for number, change in enumerate([None, *changes])]
    require_checked(batches[0][1])
    observe = _observe_consumer if is_consumer_command(subject.command) else _observe_on_files
    seen = [Observation("none", influence="none"), *observe(subject, changes, batches)]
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


def _observe_on_files(subject: Subject, changes: Sequence[Corruption], batches: _Batches) -> list[Observation]:
    limits, tables = Limits(seconds=subject.seconds), subject.samples if subject.is_named else ()
    runner = TaskRunner(subject.command, subject.task_file, subject.samples[0].file, limits, True, subject.task, tables)
    with started(runner, subject.task, batches[:1], lambda batch: batch[0]) as (running, _):
        baselines = {sample.name: running.baseline_on(sample.table) for sample in subject.samples}

        def observe(corruption: Corruption, batch: tuple[Path, Verdict]) -> Observation:
            (file, verdict), (sample, change, link) = batch, corruption
            given = {sample.name: file} if subject.is_named else file
            # Where rows come or go, an output of another length is no damage.
            # But it is where the output has a row for each of the table that looks them up.
            rows = len(change.rows) if change.cells or link else sample.table.rows
            columns = (link.column,) if link else change.columns
            baseline = baselines[(link.sample if link else sample).name]
            seen = baseline.compare(runner.run(given), columns, rows)
            if TRUTHS[seen.effect] == "harmful" and verdict.decision == "pass":
                # A miss fails someone's build, so it must not be chance.
                again = baseline.compare(runner.run(given), columns, rows)
                if TRUTHS[again.effect] != "harmful":
                    return seen._replace(effect="warning", detail=f"in one of two runs: {seen.detail}")
            return seen

        return list(runner.pool.map(observe, changes, batches[1:]))


def _observe_consumer(subject: Subject, changes: Sequence[Corruption], batches: _Batches) -> list[Observation]:
    """A Kafka consumer gets the records of each batch from a throwaway broker."""
    first, *others = subject.samples
    changed = [read_quietly(file, subject.options[first.name]).records() for file, _ in batches[1:]]
    with (
        with_copies(subject.command, others) as command,
        ConsumerRunner(command, subject.task_file, subject.task, first.table.records(), subject.schema) as runner,
    ):
        sample, kinds = runner.tree.records, {str(found.path) for found in discriminators(runner.tree)}
        clean = _values(runner.run(sample, sample))

        def observe(corruption: Corruption, records: Sequence[Record]) -> Observation:
            if not all(map(runner.can_carry, records)):
                return Observation("warning", "the schema cannot carry these records")
            # Where records come or go, fewer outputs are no damage.
            outcome = runner.run(records, sample if corruption.change.cells else ())
            if outcome.sign is None:
                return Observation("none", influence="none" if clean and _values(outcome) == clean else "unknown")
            may_be_ignored = outcome.sign == "missing" and not kinds.isdisjoint(corruption.change.columns)
            effect = "warning" if may_be_ignored else outcome.effect
            if outcome.place and outcome.place[0] == subject.task.path:
                return Observation(effect, outcome.detail, outcome.place[1])
            return Observation(effect, outcome.detail, module_line=outcome.place)

        return list(runner.pool.map(observe, changes, changed))


def _values(outcome: Outcome) -> Counter[tuple[str, bytes]]:
    return Counter((record.topic, record.value) for record in outcome.outputs)
