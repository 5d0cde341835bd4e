"""Suites in, verdicts out."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from os import PathLike, fspath

import polars as pl

from prismadv.constraints.constraint import Constraint
from prismadv.engines import create_engine
from prismadv.engines.base import Engine, Failure, Reading
from prismadv.errors import EngineError
from prismadv.suite import Suite
from prismadv.tables import as_table
from prismadv.validation.binding import Binding, Plan
from prismadv.validation.explaining import MAX_OFFENDING_ROWS, describe, offending_rows
from prismadv.validation.judging import judge
from prismadv.validation.references import References
from prismadv.verdict import Decision, OffendingRow, Result, Verdict

_PLANS_KEPT = 64

_FindRows = Callable[[Constraint, Binding, Reading | Failure], tuple[OffendingRow, ...]]


class Validator:
    """Checks batches against several suites in one scan. Keep it: it compiles once for each schema."""

    def __init__(
        self, suites: Iterable[Suite], engine: str | Engine = "embedded", references: Mapping[str, object] | None = None
    ) -> None:
        """`references` holds the tables that membership checks name."""
        self._suites = [(suite, [_Check(suite, constraint) for constraint in suite.active]) for suite in suites]
        constraints = [constraint for suite, _ in self._suites for constraint in suite.active]
        self._columns = frozenset[str]().union(*(suite.columns for suite, _ in self._suites))
        self._engine = create_engine(engine) if isinstance(engine, str) else engine
        self._plan = lru_cache(_PLANS_KEPT)(partial(_plan, constraints, self._engine, References(references or {})))

    @property
    def columns(self) -> frozenset[str]:
        """The names of all columns that the suites read."""
        return self._columns

    def validate(self, table: object, *, rows_named: int = MAX_OFFENDING_ROWS) -> list[Verdict]:
        """One verdict for each suite, in order, on an Arrow, Polars or pandas table. Finding odd rows takes time."""
        batch = as_table(table, self._columns)
        plan = self._plan(tuple(batch.frame.columns), tuple(batch.frame.dtypes))
        frame = plan.frame_of(batch)
        find = partial(offending_rows, table=batch, frame=frame, limit=rows_named)
        return self._verdicts(plan, plan.read(frame), batch.rows, find)

    def validate_in_place(self, location: str | PathLike[str]) -> list[Verdict]:
        """The same on a Parquet file, folder or glob that Spark reads where it lies. No offending rows are named."""
        from prismadv.engines.spark import SparkEngine

        if not isinstance(self._engine, SparkEngine):
            raise EngineError("only the Spark engine reads Parquet in place")
        batch = self._engine.open(fspath(location), self._columns)
        plan = self._plan(tuple(batch.schema), tuple(batch.schema.values()))
        return self._verdicts(plan, plan.read(plan.in_place(batch)), batch.height, lambda *_: ())

    def _verdicts(self, plan: Plan, readings: list[Reading | Failure], rows: int, find: _FindRows) -> list[Verdict]:
        answers = zip(plan.bindings, readings, strict=True)
        verdicts = []
        for suite, checks in self._suites:
            decision: Decision = "pass"
            results = []
            for check, (binding, reading) in zip(checks, answers, strict=False):
                passed_on, result = check.last_pass
                if result is None or reading != passed_on:
                    result = check.result(binding, reading, find)
                    if result.status == "violated" and result.severity == "error":
                        decision = "reject"
                results.append(result)
            verdicts.append(
                Verdict(
                    task=suite.task,
                    suite_version=suite.version,
                    decision=decision,
                    rows=rows,
                    results=tuple(results),
                )
            )
        return verdicts


def _plan(
    constraints: list[Constraint],
    engine: Engine,
    references: References,
    names: tuple[str, ...],
    dtypes: tuple[pl.DataType, ...],
) -> Plan:
    return Plan(constraints, dict(zip(names, dtypes, strict=True)), engine, references)


class _Check:
    """A constraint of one suite. Most batches pass as the one before did, so that result is kept."""

    def __init__(self, suite: Suite, constraint: Constraint) -> None:
        self._suite = suite
        self._constraint = constraint
        self.last_pass: tuple[Reading | Failure | None, Result | None] = (None, None)

    def result(self, binding: Binding, reading: Reading | Failure, find: _FindRows) -> Result:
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
            offending_rows=find(constraint, binding, reading),
            assumption=" ".join(assumption.text for assumption in assumptions) or None,
            lines=tuple(dict.fromkeys(line for assumption in assumptions for line in assumption.lines)),
        )

    def _result(self, **findings: object) -> Result:
        constraint = self._constraint
        return Result.model_validate(
            {"id": constraint.id, "label": constraint.label, "severity": constraint.severity}
            | {"expected": constraint.expect, **findings}
        )
