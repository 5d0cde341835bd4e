"""Generate a task's suite from the sample, and put later batches to it, untouched and with faults."""

import shlex
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from prismadv.assessment.backtest.choosing import choose_faults
from prismadv.assessment.scores import share, tabulate
from prismadv.errors import InputError, or_none
from prismadv.evidence.code import analyse
from prismadv.evidence.faults import Fault, apply_changes, change_of, open_sheet
from prismadv.evidence.probing import probe
from prismadv.evidence.probing.runner import TaskRunner
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from prismadv.research.bench.natural.datasets import Batch, Dataset, suffix_of
from prismadv.research.bench.natural.truth import Clean, Label, Labeller
from prismadv.suites.suite import InputOptions
from prismadv.suites.verdict import Verdict
from prismadv.tables import Table, read_sample
from prismadv.tables.files import read_quietly
from prismadv.validation.validator import Validator

COMMAND = f"{shlex.quote(sys.executable)} {{task}} {{batch}} {{output}}"
_RATES = {
    "natural harmless rejected": (False, "safe"),
    "natural harmful caught": (False, "harmful"),
    "injected harmful caught": (True, "harmful"),
    "injected harmless rejected": (True, "safe"),
}


@dataclass(frozen=True)
class Plan:
    cache: Path
    batches: int = 0  # How many to take, evenly spread; 0 takes all.
    faults: int = 20
    seed: int = 0
    probes: bool = False


@dataclass(frozen=True)
class Trial:
    dataset: str
    task: str
    time: datetime
    label: Label
    verdict: Verdict
    fault: Fault | None = None


def run_task(dataset: Dataset, task_file: Path, plan: Plan) -> Iterator[Trial]:
    """This runs the task's code. Faults go only into batches that were harmless without them."""
    suffix, task = suffix_of(task_file), load_task(task_file)
    runner = TaskRunner(COMMAND, task_file, f"batch{suffix}")
    runner.width = 1  # A second server would only import the task's libraries again.
    with TemporaryDirectory(prefix="prismadv-bench-") as folder, runner:
        file = Path(folder, f"batch{suffix}")
        file.write_bytes(dataset.sample.to_bytes(suffix))
        sample = read_sample(file)
        start = Clean(file.read_bytes(), sample)
        suite = generate_suite(task, sample, probe(task_file, task, file, sample, COMMAND) if plan.probes else None)
        reads = analyse(task, sample).reads
        faults = choose_faults(sample, open_sheet(file, sample), reads, plan.faults, plan.seed) if plan.faults else []
        validator, labeller = Validator([suite]), Labeller(task_file, runner, plan.cache)
        read = partial(_read, suffix, suite.input)

        def trial(batch: Batch, content: bytes, label: Label, fault: Fault | None = None) -> Trial:
            [verdict] = validator.validate(read(content), rows_named=0)
            return Trial(dataset.name, task_file.stem, batch.time, label, verdict, fault)

        harmless, periods = [], len(dataset.batches)
        taken = min(plan.batches or periods, periods)
        for batch in (dataset.batches[place * periods // taken] for place in range(taken)):
            content = batch.to_bytes(suffix)
            label = labeller.label(content, start)
            harmless += [batch] * (label.truth == "safe")
            yield trial(batch, content, label)
        random = Random(f"{plan.seed} {task_file.stem}")
        for fault in faults:
            for batch in random.sample(harmless, len(harmless)):
                content = batch.to_bytes(suffix)
                clean = Clean(content, read(content))
                if (change := or_none(InputError, change_of, clean.table, fault, plan.seed)) is None:
                    continue  # Such as a column that is empty in this period.
                file.write_bytes(content)
                content = apply_changes(open_sheet(file, clean.table), clean.table, [change]).to_bytes()
                yield trial(batch, content, labeller.label(content, clean, change), fault)
                break


def table(rows: Mapping[str, Sequence[Trial]]) -> list[str]:
    """A trial with only a doubtful sign of harm is in no rate."""
    return tabulate(("", *_RATES, "doubtful"), ((name, *_cells(trials)) for name, trials in rows.items()))


def _cells(trials: Sequence[Trial]) -> Iterator[object]:
    for kind in _RATES.values():
        rejected = [t.verdict.decision == "reject" for t in trials if (t.fault is not None, t.label.truth) == kind]
        yield share(sum(rejected), len(rejected))
    yield sum(trial.label.truth == "unknown" for trial in trials)


def details(trials: Sequence[Trial]) -> Iterator[str]:
    """A batch that several checks rejected is listed under each."""
    groups: dict[tuple[bool, str, str], list[str]] = defaultdict(list)
    for trial in trials:
        is_injected, task = trial.fault is not None, f"{trial.dataset}/{trial.task}"
        kind = "injected" if is_injected else "natural"
        batch = f"{trial.time:%Y-%m-%d}" + (f" with {trial.fault.description}" if trial.fault else "")
        if trial.label.truth == "harmful" and trial.verdict.decision == "pass":
            groups[is_injected, f"{kind} miss", task].append(f"{batch}: {trial.label.detail}")
        elif trial.label.truth == "safe" and trial.verdict.decision == "reject":
            for result in trial.verdict.results:
                if result.severity == "error" and result.status in ("violated", "error"):
                    check = f"{task}: {result.label} [{result.basis}]"
                    groups[is_injected, f"{kind} false alarm", check].append(f"{batch}: {result.detail}")
    for (_, grade, cause), lines in sorted(groups.items(), key=lambda group: (group[0][:2], -len(group[1]))):
        yield f"{grade} ({len(lines)}): {cause}"
        yield from (f"    {line}" for line in lines)


@lru_cache(2048)
def _read(suffix: str, options: InputOptions, content: bytes) -> Table:
    """Reading costs more than judging, and a dataset's tasks share their batches."""
    with TemporaryDirectory(prefix="prismadv-bench-") as folder:
        file = Path(folder, f"batch{suffix}")
        file.write_bytes(content)
        return read_quietly(file, options)
