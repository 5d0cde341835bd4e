"""EIDBench's protocol: one suite a task, made from the sample alone, and one decision a batch."""

import random
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from prismadv.assessment.scores import Counts, score_table, trivial_baselines
from prismadv.errors import InputError, TaskError
from prismadv.evidence.task import Task
from prismadv.research.bench.eid_cases import Dataset, columns_read
from prismadv.suites.suite import InputOptions, Suite
from prismadv.tables import Table, read_sample
from prismadv.tables.files import BatchReader
from prismadv.validation.validator import Validator

Generate = Callable[[Dataset, Task, Table], Suite]

_SLICE_ROWS, _SLICES = (10, 30, 100), 10


@dataclass
class Scores:
    datasets: dict[str, Counts] = field(default_factory=dict)
    # Each column counts as a decision: rejected stands for found.
    columns: Counts = field(default_factory=Counts)
    clean_passed: list[bool] = field(default_factory=list)
    slices_rejected: list[bool] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    @property
    def total(self) -> Counts:
        return sum(self.datasets.values(), Counts())

    def lines(self, baselines: Mapping[str, "Scores"]) -> list[str]:
        others = {f"{name} baseline": scores for name, scores in baselines.items()}
        totals = {"all": self.total} | {name: scores.total for name, scores in others.items()}
        # The mark keeps a dataset apart from a row of the same name.
        datasets = {f"{name} (dataset)" if name in totals else name: one for name, one in self.datasets.items()}
        lines = score_table(datasets | totals | trivial_baselines(self.total))
        lines.append(f"tasks that pass the clean batch: {sum(self.clean_passed)} of {len(self.clean_passed)}")
        lines.append(f"clean slices rejected: {sum(self.slices_rejected)} of {len(self.slices_rejected)}")
        if self.columns != Counts():
            lines.append(f"accessed columns, F1: {self.columns.f1_erroneous:.1f}")
        if self.seconds:
            lines.append(f"seconds a task: median {statistics.median(self.seconds):.2f}, most {max(self.seconds):.2f}")
        for name, other in others.items():
            passed, tasks = sum(other.clean_passed), len(other.clean_passed)
            failed = f"; {tasks - len(other.seconds)} got no suite, and pass every batch" * (len(other.seconds) < tasks)
            lines.append(f"{name}: {passed} of {tasks} tasks pass the clean batch{failed}")
        return lines


def score_eid(
    datasets: Iterable[Dataset], generate: Generate, progress: Callable[[str], None], slices: int = _SLICES
) -> Scores:
    """`slices` of each size are cut from the clean batch, to count false alarms on small batches."""
    scores = Scores()
    for dataset in datasets:
        sample, tasks, suites = read_sample(dataset.sample), dataset.tasks(), []
        if not tasks or not dataset.numbers:
            raise InputError(f"the dataset {dataset.name} has no {'batches' if tasks else 'tasks'}")
        for number, task in enumerate(tasks, 1):
            progress(f"{dataset.name}: task {number} of {len(tasks)}")
            start = time.perf_counter()
            try:
                suites.append(generate(dataset, task, sample))
                scores.seconds.append(time.perf_counter() - start)
            except TaskError as error:
                progress(f"{dataset.name}: {error}; it passes every batch")
                suites.append(Suite(task=task.name, constraints=()))
            for note in suites[-1].notes:
                progress(f"{task.file}: {note}")
            if (annotated := dataset.accessed_columns(task)) is not None:
                found = columns_read(task, sample)
                scores.columns += Counts.of((name in found, name in annotated) for name in found | annotated)
        # A suite says how its batches are read, and most agree.
        for options in dict.fromkeys(suite.input for suite in suites):
            alike = [pair for pair in zip(tasks, suites, strict=True) if pair[1].input == options]
            _decide(dataset, dict(alike), options, scores, slices)
    return scores


def _decide(dataset: Dataset, suites: dict[Task, Suite], options: InputOptions, scores: Scores, slices: int) -> None:
    blocking = [s.revised(constraints=s.blocking) for s in suites.values()]
    validator = Validator(blocking)
    read = BatchReader(options, validator.columns).read

    def rejections(table: object) -> list[bool]:
        return [verdict.decision == "reject" for verdict in validator.validate(table, rows_named=0)]

    scores.datasets[dataset.name] = scores.datasets.get(dataset.name, Counts()) + Counts.of(
        (rejected, dataset.is_harmful(task, number))
        for number in dataset.numbers
        for task, rejected in zip(suites, rejections(read(dataset.batch(number))), strict=True)
    )
    clean, chance = read(dataset.clean_batch), random.Random(0)
    scores.clean_passed += [not rejected for rejected in rejections(clean)]
    for rows in (rows for rows in _SLICE_ROWS if rows <= clean.rows):
        for _ in range(slices):
            scores.slices_rejected += rejections(clean.frame.slice(chance.randint(0, clean.rows - rows), rows))
