"""Suites in, verdicts out."""

from collections.abc import Iterable
from functools import lru_cache, partial

import polars as pl

from prismadv.constraints.constraint import Constraint
from prismadv.engines import create_engine
from prismadv.engines.base import Engine, Failure, Reading
from prismadv.suite import Suite
from prismadv.tables import Table, as_table
from prismadv.validation.binding import Binding, Plan
from prismadv.validation.explaining import describe, offending_rows
from prismadv.validation.judging import judge
from prismadv.verdict import Decision, Result, Verdict

_PLANS_KEPT = 64


class Validator:
    """Checks batches against several suites in one scan. Keep it: it compiles once for each schema."""

    def __init__(self, suites: Iterable[Suite], engine: str | Engine = "embedded") -> None:
        self._suites = [(suite, [_Check(suite, constraint) for constraint in suite.active]) for suite in suites]
        constraints = [constraint for suite, _ in self._suites for constraint in suite.active]
        self._columns = frozenset(name for constraint in constraints for name in constraint.columns)
        engine = create_engine(engine) if isinstance(engine, str) else engine
        self._plan = lru_cache(_PLANS_KEPT)(partial(_plan, constraints, engine))

    @property
    def columns(self) -> frozenset[str]:
        """The names of all columns that the suites read."""
        return self._columns

    def validate(self, table: object) -> list[Verdict]:
        """One verdict for each suite, in order, on an Arrow, Polars or pandas table."""
        batch = as_table(table, self._columns)
        plan = self._plan(tuple(batch.frame.columns), tuple(batch.frame.dtypes))
        frame = plan.frame_of(batch)
        answers = zip(plan.bindings, plan.read(frame), strict=True)
        verdicts = []
        for suite, checks in self._suites:
            decision: Decision = "pass"
            results = []
            for check, (binding, reading) in zip(checks, answers, strict=False):
                passed_on, result = check.last_pass
                if result is None or reading != passed_on:
                    result = check.result(binding, reading, batch, frame)
                    if result.status == "violated" and result.severity == "error":
                        decision = "reject"
                results.append(result)
            verdicts.append(
                Verdict(
                    task=suite.task,
                    suite_version=suite.version,
                    decision=decision,
                    rows=batch.rows,
                    results=tuple(results),
                )
            )
        return verdicts


def _plan(
    constraints: list[Constraint], engine: Engine, names: tuple[str, ...], dtypes: tuple[pl.DataType, ...]
) -> Plan:
    return Plan(constraints, dict(zip(names, dtypes, strict=True)), engine)


class _Check:
    """A constraint of one suite. Most batches pass as the one before did, so that result is kept."""

    def __init__(self, suite: Suite, constraint: Constraint) -> None:
        self._suite = suite
        self._constraint = constraint
        self.last_pass: tuple[Reading | Failure | None, Result | None] = (None, None)

    def result(self, binding: Binding, reading: Reading | Failure, table: Table, frame: pl.DataFrame) -> Result:
        constraint = self._constraint
        status, observed = judge(constraint, reading)
        if status == "passed":
            result = self.last_pass[1]
            if result is None or result.observed != observed:
                result = self._result(status=status, observed=observed)
            self.last_pass = (reading, result)
            return result
        detail = describe(constraint, status, reading)
        if status != "violated":
            return self._result(status=status, observed=observed, detail=detail)
        assumptions = self._suite.assumptions_of(constraint)
        return self._result(
            status=status,
            observed=observed,
            detail=detail,
            offending_rows=offending_rows(constraint, binding, reading, table, frame),
            assumption=" ".join(assumption.text for assumption in assumptions) or None,
            lines=tuple(dict.fromkeys(line for assumption in assumptions for line in assumption.lines)),
        )

    def _result(self, **findings: object) -> Result:
        constraint = self._constraint
        return Result.model_validate(
            {"id": constraint.id, "label": constraint.label, "severity": constraint.severity}
            | {"expected": constraint.expect, **findings}
        )
