"""What learning from outcomes gains on a benchmark in EIDBench's layout: by the paper's protocol, and task by task."""

import random
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from prismadv.assessment.scores import Counts
from prismadv.errors import InputError, TaskError
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.generation.evidence import gather
from prismadv.research.bench.eid import Generate
from prismadv.research.bench.eid_cases import Dataset
from prismadv.research.bench.generator import probe_stripped
from prismadv.suites.suite import InputOptions, Suite
from prismadv.tables import Table, read_sample
from prismadv.tables.files import BatchReader
from sifta.calibration import backtest, calibrate, rejected_by
from sifta.observed import Observed
from sifta.prompts.cases import Case
from sifta.prompts.settings import SiftaSettings

if TYPE_CHECKING:
    from prismadv.model import Connection, ModelProposer

SCENARIOS = ("new data", "new tasks", "both")
_FLIPPED, _AUDITED = 0.1, 0.1

Suites = dict[Case, Suite]
Scores = dict[str, dict[str, Counts]]
"""By scenario, then by method."""


class Division(NamedTuple):
    training: list[Case]
    evaluation: list[Case]
    test: list[Case]
    observed: set[str]
    new: set[str]

    def seen(self, cases: Sequence[Case]) -> list[Case]:
        return [case.on(self.observed) for case in cases]

    def scenarios(self) -> dict[str, list[tuple[Case, set[str]]]]:
        parts = ((self.training + self.evaluation, self.new), (self.test, self.observed), (self.test, self.new))
        return {name: [(c, batches) for c in cases] for name, (cases, batches) in zip(SCENARIOS, parts, strict=True)}


def divide(cases: Sequence[Case], seed: int) -> Division:
    """Tasks 3:3:4 and batches 1:1."""
    chance = random.Random(seed)
    tasks = chance.sample(cases, len(cases))
    names = [batch.name for batch in cases[0].observed]
    chance.shuffle(names)
    part, half = round(0.3 * len(tasks)), len(names) // 2
    return Division(tasks[:part], tasks[part : 2 * part], tasks[2 * part :], set(names[:half]), set(names[half:]))


@dataclass(frozen=True)
class Comparison:
    settings: SiftaSettings
    model: "ModelProposer | None"
    proposer: "Connection | None"
    run: str | None
    progress: Callable[[str], None]

    def score(self, datasets: Iterable[Dataset], splits: int) -> Scores:
        """Decisions are pooled over the datasets and the splits."""
        scores: Scores = {scenario: defaultdict(Counts) for scenario in SCENARIOS}
        for dataset in datasets:
            cases = list(self._cases(dataset))
            if len(cases) < 3 or len(dataset.numbers) < 2:
                raise InputError(f"{dataset.name} cannot be split: that takes 3 readable tasks and 2 batches")
            fixed = self._untuned(cases)
            for seed in range(splits):
                self.progress(f"{dataset.name}: split {seed + 1} of {splits}")
                division = divide(cases, seed)
                for method, suites in self._methods(fixed, division, seed):
                    for scenario, pairs in division.scenarios().items():
                        for case, batches in pairs:
                            scores[scenario][method] += backtest(suites[case], case.on(batches).observed)
        return scores

    def _cases(self, dataset: Dataset) -> Iterator[Case]:
        sample = read_sample(dataset.sample)
        for task in dataset.tasks():
            try:
                evidence = gather(task, sample, probe_stripped(dataset, task, sample, self.run) if self.run else None)
            except TaskError as error:
                self.progress(f"{dataset.name}: {error}; it is left out")
                continue
            yield Case(evidence, _observed(dataset, task, sample.options))

    def _untuned(self, cases: Sequence[Case]) -> dict[str, Suites]:
        rules = {case: generate_suite(case.evidence.task, case.evidence.sample, case.evidence.probes) for case in cases}
        return {"rules": rules} | ({} if self.model is None else {"untuned prompts": _suites(cases, self.model)})

    def _methods(self, fixed: dict[str, Suites], division: Division, seed: int) -> Iterator[tuple[str, Suites]]:
        known = division.training + division.evaluation
        for method, suites in fixed.items():
            yield method, suites
            # A test task has no outcomes to be calibrated on.
            calibrated = {case: calibrate(suites[case], case.on(division.observed).observed) for case in known}
            yield f"{method} + calibration", suites | calibrated
        if self.model is None:
            return
        from sifta.prompts.gepa import tune_with_gepa
        from sifta.prompts.optimizer import Sifta

        settings = self.settings.model_copy(update={"seed": seed})
        training, evaluation = division.seen(division.training), division.seen(division.evaluation)
        tuned = Sifta(settings, self.proposer, self.progress).compile(self.model, trainset=training, valset=evaluation)
        yield "SIFTA", _suites(known + division.test, tuned)
        tuned = tune_with_gepa(self.model, self.proposer, training, evaluation, settings)
        yield "GEPA", _suites(known + division.test, tuned)


def _suites(cases: Sequence[Case], model: "ModelProposer") -> Suites:
    from sifta.prompts.metering import whole_suite

    return {case: whole_suite(case.evidence, model) for case in cases}


def score_calibration(
    datasets: Iterable[Dataset], generate: Generate, splits: int, progress: Callable[[str], None]
) -> dict[str, float]:
    """Calibrates each task on half of its batches. Gives macro-F1 on the others, as the mean over the splits."""
    totals: dict[str, list[Counts]] = {}
    for dataset in datasets:
        sample, tasks = read_sample(dataset.sample), dataset.tasks()
        for number, task in enumerate(tasks, 1):
            progress(f"{dataset.name}: task {number} of {len(tasks)}")
            suite = generate(dataset, task, sample)
            batches = _observed(dataset, task, suite.input)
            for split in range(splits):
                chance = random.Random(f"{dataset.name} {task.name} {split}")
                shuffled, half = chance.sample(batches, len(batches)), len(batches) // 2
                for name, variant in _variants(suite, shuffled[:half], chance):
                    totals.setdefault(name, [Counts()] * splits)[split] += backtest(variant, shuffled[half:])
    return {name: statistics.mean(counts.macro_f1 for counts in each) for name, each in totals.items()}


def _variants(suite: Suite, seen: list[Observed], chance: random.Random) -> Iterator[tuple[str, Suite]]:
    def flipped(batches: list[Observed]) -> list[Observed]:
        return [replace(batch, failed=batch.failed != (chance.random() < _FLIPPED)) for batch in batches]

    rejected = rejected_by(suite, seen)
    revealed = [batch for batch in seen if batch.name not in rejected or chance.random() < _AUDITED]
    yield "no calibration", suite
    yield "all outcomes", calibrate(suite, seen)
    yield "all outcomes, one in ten flipped", calibrate(suite, flipped(seen))
    yield "enforce with a 10% audit", calibrate(suite, revealed)
    yield "enforce with a 10% audit, one in ten flipped", calibrate(suite, flipped(revealed))


def _observed(dataset: Dataset, task: Task, options: InputOptions) -> list[Observed]:
    return [Observed(str(n), table, dataset.is_harmful(task, n)) for n, table in _batches(dataset, options).items()]


@lru_cache(4)
def _batches(dataset: Dataset, options: InputOptions) -> dict[int, Table]:
    """A dataset's tasks share the tables, and so what has been measured on them."""
    reader = BatchReader(options, ())
    return {number: reader.read(dataset.batch(number)) for number in dataset.numbers}
