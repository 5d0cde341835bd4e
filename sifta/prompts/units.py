"""Task-column units, and how the constraints that a model writes for one fare on its batches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from prismadv.assessment.constraint_outcomes import Firings, Observation, firings_by_constraint
from prismadv.generation.assemble_suite import assemble
from prismadv.generation.candidates import Candidate
from prismadv.generation.check_on_sample import holding_on
from prismadv.generation.from_model.consult import settle
from prismadv.generation.from_model.weigh_suggestions import review
from prismadv.generation.rules import by_rules
from prismadv.suites.suite import Suite
from prismadv.validation.validator import Validator
from sifta.precision import column_firings, failure_precision
from sifta.prompts.cases import Case


@dataclass(frozen=True, eq=False)
class Unit:
    case: Case
    column: str
    rules: Sequence[Candidate]
    """What the rules propose for the task."""


@dataclass(frozen=True)
class Trial:
    """A unit under one set of prompts."""

    unit: Unit
    suite: Suite
    column: Firings
    constraints: dict[str, Firings]
    """By id, of those that fired."""

    @property
    def fired(self) -> bool:
        return bool(self.constraints)

    @property
    def precision(self) -> float:
        return failure_precision(self.column)


class Score(NamedTuple):
    """Precision cannot tell a column that is always wrong from a silent one, so fewer false alarms break a tie."""

    precision: float
    false_alarms: int

    def beats(self, other: "Score") -> bool:
        return (self.precision, -self.false_alarms) > (other.precision, -other.false_alarms)


def units_of(cases: Iterable[Case]) -> list[Unit]:
    """One for each column that a task reads or, where the analysis sees none read, that its code names."""
    units = []
    for case in cases:
        evidence = case.evidence
        rules = by_rules(evidence).candidates
        columns = [name for name in evidence.profile if name in (evidence.flow.reads or evidence.task.code)]
        units += [Unit(case, column, rules) for column in columns]
    return units


def try_out(unit: Unit, candidates: Iterable[Candidate], is_short: bool = False) -> Trial:
    """Runs a model's candidates on the unit's batches, after the review that generation gives them.

    On the short path the model grades the rules' checks too, so it answers for all that block on the column.
    """
    evidence = unit.case.evidence
    if is_short:
        rules, own = ([c for c in some if unit.column in c.constraint.columns] for some in (unit.rules, candidates))
        kept = [c for c in settle(rules, own, evidence).candidates if c.constraint.severity == "error"]
    else:
        kept = holding_on(evidence.sample, review(candidates, evidence))
    constraints, assumptions = assemble(kept, evidence.sample.frame.columns)
    suite = Suite(task=evidence.task.name, constraints=constraints, assumptions=assumptions)
    validator = Validator([suite])
    observations = [
        Observation(frozenset(result.id for result in validator.validate(batch.table)[0].violations), batch.failed)
        for batch in (unit.case.observed if constraints else ())
    ]
    column = column_firings(observations, {constraint.id for constraint in constraints})
    return Trial(unit, suite, column, firings_by_constraint(observations))


def score(trials: Sequence[Trial]) -> Score:
    """A column that never fires counts as 0: left out, it would reward prompts for checking nothing."""
    return Score(fmean(trial.precision for trial in trials), sum(trial.column.succeeded for trial in trials))
