"""The paper's protocol for learning from outcomes, on a benchmark in EIDBench's layout."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from prismadv.assessment.scores import Counts
from prismadv.errors import InputError, TaskError
from prismadv.generation import generate_suite
from prismadv.generation.evidence import gather
from prismadv.research.bench.eid_cases import Dataset
from prismadv.research.bench.generator import probe_stripped
from prismadv.suites.suite import Suite
from prismadv.tables import read_sample
from prismadv.tables.files import BatchReader
from sifta.calibration import backtest, calibrate
from sifta.observed import Observed
from sifta.prompts.cases import Case
from sifta.prompts.settings import SiftaSettings

if TYPE_CHECKING:
    from prismadv.model import Connection, ModelProposer

SCENARIOS = ("new data", "new tasks", "both")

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
        reader = BatchReader(sample.options, ())
        tables = {number: reader.read(dataset.batch(number)) for number in dataset.numbers}
        for task in dataset.tasks():
            try:
                evidence = gather(task, sample, probe_stripped(dataset, task, sample, self.run) if self.run else None)
            except TaskError as error:
                self.progress(f"{dataset.name}: {error}; it is left out")
                continue
            yield Case(evidence, [Observed(str(n), table, dataset.is_harmful(task, n)) for n, table in tables.items()])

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
