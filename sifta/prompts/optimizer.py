"""SIFTA's search, as a DSPy optimizer."""

import math
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from dspy.teleprompt import Teleprompter

from prismadv.generation.candidates import Candidate
from prismadv.model import CallError, Connection, ModelProposer, Prompts
from sifta.prompts.cases import Case
from sifta.prompts.metering import Metered
from sifta.prompts.rewriting import backtrace, rewrite, tuned_modules
from sifta.prompts.settings import SiftaSettings
from sifta.prompts.units import Score, Trial, Unit, score, try_out, units_of

Fate = Literal["changed nothing", "fell in training", "no better in evaluation", "kept"]


@dataclass(frozen=True)
class Attempt:
    round: int
    rewritten: tuple[str, ...]
    fate: Fate

    def __str__(self) -> str:
        return f"round {self.round}, rewrote {', '.join(self.rewritten) or 'no prompt'}: {self.fate}"


class Sifta(Teleprompter):  # type: ignore[misc]
    """After `compile`, `attempts` lists the proposals, and `stopped` says why the search ended early, if it did."""

    def __init__(
        self,
        settings: SiftaSettings | None = None,
        proposer: Connection | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        super().__init__()
        self.settings = settings or SiftaSettings()
        self.proposer = proposer
        self.progress = progress
        self.attempts: list[Attempt] = []
        self.stopped: str | None = None

    def compile(self, student: ModelProposer, *, trainset: Sequence[Case], valset: Sequence[Case]) -> ModelProposer:
        """A copy of `student` with the best prompts found. A failed call raises CallError, and is never scored."""
        search = _Search(self, student)
        self.attempts, self.stopped = search.attempts, None
        self.stopped = search.run(units_of(trainset), units_of(valset))
        return student.with_prompts(search.best)


class _Search:
    def __init__(self, sifta: Sifta, student: ModelProposer) -> None:
        self.best = self._given = student.prompts
        self.attempts: list[Attempt] = []
        self._settings, self._progress = sifta.settings, sifta.progress
        self._connection = Metered(student.connection, sifta.settings.max_calls)
        self._proposer = Metered(sifta.proposer, sifta.settings.max_calls) if sifta.proposer else self._connection
        self._student = student.with_connection(self._connection)
        self._is_short = student.is_short
        self._tuned = tuned_modules(self._is_short)
        self._chance = random.Random(sifta.settings.seed)
        self._trials: dict[tuple[str, Unit], Trial] = {}
        self._reviews: dict[tuple[str, Case], list[Candidate]] = {}

    def run(self, training: Sequence[Unit], evaluation: Sequence[Unit]) -> str | None:
        """Says why it ended early, if it did."""
        if not evaluation:
            return "the evaluation tasks read no column"
        rounds, budget = self._settings.rounds, self._settings.budget
        try:
            for number in range(1, rounds + 1):
                if not (share := math.ceil((budget - len(self.attempts)) / (rounds - number + 1))):
                    break
                if not (condensed := [trial.unit for trial in self._try(self.best, training) if trial.fired]):
                    return "none of the model's constraints fired on a training batch"
                self._progress(f"round {number}: {len(condensed)} of {len(training)} training units fired")
                self._round(number, share, condensed, self._draw(evaluation, self._settings.n_eval))
        except CallError:
            if self._connection.spent or self._proposer.spent:
                return f"the limit of {self._settings.max_calls} calls was reached"
            raise
        return None

    def _round(self, number: int, share: int, condensed: Sequence[Unit], evaluation: Sequence[Unit]) -> None:
        # What won on an earlier round's units must beat the given prompts on these as well.
        if not self._score(self.best, evaluation).beats(self._score(self._given, evaluation)):
            self.best = self._given
        for _ in range(share):
            sampled = self._draw(condensed, self._settings.n_train)
            candidate = self._propose(sampled)
            rewritten = tuple(m for m in self._tuned if candidate.instruction(m) != self.best.instruction(m))
            fate = self._judge(candidate, sampled, evaluation) if rewritten else "changed nothing"
            if fate == "kept":
                self.best = candidate
            self.attempts.append(Attempt(number, rewritten, fate))
            self._progress(str(self.attempts[-1]))

    def _draw(self, units: Sequence[Unit], count: int) -> list[Unit]:
        return self._chance.sample(units, min(count, len(units)))

    def _propose(self, sampled: Sequence[Unit]) -> Prompts:
        share_values = self._proposer.settings.share_values
        feedback = [backtrace(trial, self._settings.n_fb, share_values) for trial in self._try(self.best, sampled)]
        return rewrite(self._proposer, self.best, self._tuned, feedback, self.attempts)

    def _judge(self, candidate: Prompts, sampled: Sequence[Unit], evaluation: Sequence[Unit]) -> Fate:
        if self._score(candidate, sampled).precision < self._score(self.best, sampled).precision:
            return "fell in training"
        better = self._score(candidate, evaluation).beats(self._score(self.best, evaluation))
        return "kept" if better else "no better in evaluation"

    def _score(self, prompts: Prompts, units: Sequence[Unit]) -> Score:
        return score(self._try(prompts, units))

    def _try(self, prompts: Prompts, units: Sequence[Unit]) -> list[Trial]:
        """A unit is generated once for each set of prompts, so comparing them again costs nothing."""
        program, version = self._student.with_prompts(prompts), prompts.version
        new = [unit for unit in units if (version, unit) not in self._trials]
        with ThreadPoolExecutor(self._connection.settings.concurrency) as pool:
            if self._is_short:
                # One review answers for all of a task's columns.
                waiting = {unit.case: unit.rules for unit in new if (version, unit.case) not in self._reviews}
                reviews = pool.map(lambda case: program.for_task(case.evidence, waiting[case]), waiting)
                self._reviews |= {(version, case): found for case, found in zip(waiting, reviews, strict=True)}
                answers = [self._reviews[version, unit.case] for unit in new]
            else:
                answers = list(pool.map(lambda u: program.for_column(u.case.evidence, u.column, u.rules), new))
        for unit, found in zip(new, answers, strict=True):
            self._trials[version, unit] = try_out(unit, found, self._is_short)
        return [self._trials[version, unit] for unit in units]
