"""Suites in, verdicts out."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import count
from os import PathLike, fspath

from prismadv.errors import EngineError
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite
from prismadv.suites.verdict import Decision, Result, Verdict
from prismadv.tables import Table, as_table, read_table
from prismadv.tables.chunks import ChunkedFile
from prismadv.tables.views import Shredder
from prismadv.validation.chunked import measure_in_chunks
from prismadv.validation.engines import create_engine
from prismadv.validation.engines.base import Engine, Failure, Reading
from prismadv.validation.explaining import describe, first_group
from prismadv.validation.judging import is_by_chance, judge
from prismadv.validation.offenders import MAX_OFFENDING_ROWS
from prismadv.validation.references import References
from prismadv.validation.scopes import Answers, FindRows, answers_of, group_by_scope, measure, measure_in_place
from prismadv.validation.several_tables import SeveralTables, beside_the_first
from prismadv.validation.splitting import Finding, split

_REMAINDERS_KEPT = 32


class Validator:
    """Checks batches against several suites in one scan, and one more for each list whose items they read.

    Keep it: it compiles once for each schema.
    """

    def __init__(
        self,
        suites: Iterable[Suite],
        engine: str | Engine = "embedded",
        references: Mapping[str, object] | None = None,
        *,
        splitting: Collection[str] = (),
    ) -> None:
        """`references` holds the tables that membership checks name.

        A task in `splitting` gets a `SplitVerdict` where a rejected batch would pass without some of its records.
        """
        self._suites, numbers = list(suites), count()
        self._checks = [[_Check(next(numbers), suite, c) for c in suite.active] for suite in self._suites]
        numbered = {check.number: check.constraint for checks in self._checks for check in checks}
        self._engine = create_engine(engine) if isinstance(engine, str) else engine
        lookups = References(references or {})
        self._scopes = group_by_scope({n: c for n, c in numbered.items() if c.table is None}, self._engine, lookups)
        self._columns = frozenset(name for scope in self._scopes for name in scope.reads)
        unmeasured = {n: beside_the_first(c.table, lookups.names) for n, c in numbered.items() if c.table}
        self._unmeasured = answers_of(unmeasured, unmeasured.values())
        self._several = SeveralTables(self._suites, self._engine, lookups)
        joins = (join for scope in self._scopes for constraint in scope.constraints for join in constraint.joined)
        self._finds_partners = any(join.reference in lookups.names for join in joins)
        self._splitting = frozenset(splitting)
        split_suites = (suite for suite in self._suites if suite.task in self._splitting)
        self._masked = frozenset(c.id for suite in split_suites for c in suite.blocking)
        self._for_remainder = lru_cache(_REMAINDERS_KEPT)(partial(_embedded_validator, references))

    @property
    def columns(self) -> frozenset[str]:
        """The names of all columns and views that the suites read; of several tables, in the first."""
        return self._columns

    def validate(self, table: object, *, rows_named: int = MAX_OFFENDING_ROWS) -> list[Verdict]:
        """One verdict for each suite, in order, on an Arrow, Polars or pandas table. Finding odd rows takes time.

        Suites of several tables take a mapping from their names. A table given alone is their first.
        """
        if isinstance(table, Mapping) and any(suite.tables for suite in self._suites):
            answers, sizes = self._several.measure(table, rows_named)
            return [self._verdict(number, answers, rows) for number, rows in enumerate(sizes)]
        return self._validate_together([table], rows_named)[0]

    def validate_each(self, tables: Sequence[object]) -> list[list[Verdict]]:
        """For each table, what `validate` gives. Spark measures those that have the same schema in one job."""
        if any(isinstance(table, Mapping) for table in tables):
            return [self.validate(table) for table in tables]
        return self._validate_together(tables, MAX_OFFENDING_ROWS)

    def validate_chunks(self, file: ChunkedFile) -> list[Verdict]:
        """What `validate` gives on the whole of a file that has rows, without splitting."""
        return self._verdicts(*measure_in_chunks(self._scopes, file))

    def validate_in_place(self, location: str | PathLike[str]) -> list[Verdict]:
        """The same on a Parquet file, folder or glob that Spark reads where it lies. No offending rows are named.

        Views are shredded and partners are found in this process, so for suites that need either the batch is loaded.
        """
        from prismadv.validation.engines.spark.engine import SparkEngine

        if not isinstance(self._engine, SparkEngine):
            raise EngineError("only the Spark engine reads Parquet in place")
        if self._finds_partners or any(scope.has_views for scope in self._scopes):
            return self.validate(read_table(location), rows_named=0)
        batch = self._engine.open(fspath(location), self._columns)
        return self._verdicts(measure_in_place(self._scopes, batch), batch.height)

    def _validate_together(self, tables: Sequence[object], rows_named: int) -> list[list[Verdict]]:
        batches = [as_table(table, self._columns) for table in tables]
        measured = measure(self._scopes, list(map(Shredder, batches)), rows_named, self._masked)
        return [self._verdicts(answers, batch.rows, batch) for answers, batch in zip(measured, batches, strict=True)]

    def _verdicts(self, answers: Answers, rows: int, batch: Table | None = None) -> list[Verdict]:
        """On a batch that is the first table alone."""
        answers |= self._unmeasured
        return [self._verdict(number, answers, rows, batch) for number in range(len(self._suites))]

    def _verdict(self, number: int, answers: Answers, rows: int, batch: Table | None = None) -> Verdict:
        suite, checks = self._suites[number], self._checks[number]
        results = []
        blamed: dict[_Check, Sequence[int]] = {}
        for check in checks:
            reading, find = answers[check.number]
            value, min_rows, result = check.last_pass
            # A failure's first part is a word, and so equals no value.
            if result is None or reading[0] != value or reading[1] < min_rows or reading[2]:
                result, records = check.result(reading, find)
                if result.status == "violated" and result.severity == "error":
                    blamed[check] = records
            results.append(result)
        decision: Decision = "reject" if blamed else "pass"
        verdict = Verdict(
            task=suite.task, suite_version=suite.version, decision=decision, rows=rows, results=tuple(results)
        )
        if not blamed or batch is None or suite.task not in self._splitting:
            return verdict
        findings = [
            Finding(check.constraint, result, answers[check.number][0], blamed.get(check, ()))
            for check, result in zip(checks, results, strict=True)
            if check.constraint.table is None
        ]
        return split(verdict, findings, batch, self._passes)

    def _passes(self, constraints: Sequence[Constraint], remainder: Table) -> bool:
        [verdict] = self._for_remainder(tuple(constraints)).validate(remainder, rows_named=0)
        return verdict.decision == "pass" and not any(result.status == "error" for result in verdict.results)


def _embedded_validator(references: Mapping[str, object] | None, constraints: Sequence[Constraint]) -> Validator:
    """A few checks on records that are in memory are not worth a Spark job."""
    unlinked = tuple(constraint.revised(assumptions=()) for constraint in constraints)
    return Validator([Suite(task="remainder", constraints=unlinked)], "embedded", references)


class _Check:
    """A constraint of one suite. Most batches pass with the value that the one before had, so that result is kept."""

    def __init__(self, number: int, suite: Suite, constraint: Constraint) -> None:
        self.number, self._suite, self.constraint = number, suite, constraint
        # The value, the fewest rows with which it passes, and the result.
        self.last_pass: tuple[float, int, Result | None] = (math.nan, 0, None)

    def result(self, reading: Reading | Failure, find: FindRows) -> tuple[Result, Sequence[int]]:
        """With the records to blame, where those were asked for."""
        constraint = self.constraint
        status, observed = judge(constraint, reading)
        if status == "passed":
            result = self.last_pass[2]
            if result is None or result.observed != observed:
                result = self._result(status=status, observed=observed)
            # What passes without the tolerance does so with any number of rows from `min_rows` up.
            value = observed if observed is not None and constraint.expectation.admits(observed) else math.nan
            self.last_pass = (value, max(constraint.min_rows, 1), result)
            return result, ()
        detail = describe(constraint, status, reading)
        if status != "violated":
            return self._result(status=status, observed=observed, detail=detail), ()
        assumptions = self._suite.assumptions_of(constraint)
        offenders = find(constraint, reading)
        detail += first_group(constraint, offenders.shown)
        by_chance = is_by_chance(constraint, reading)
        result = self._result(
            status=status,
            severity="warning" if by_chance else constraint.severity,
            by_chance=by_chance,
            observed=observed,
            detail=detail,
            offending_rows=offenders.shown,
            assumption=_in_one(assumption.text for assumption in assumptions) or None,
            lines=tuple(dict.fromkeys(line for assumption in assumptions for line in assumption.lines)),
        )
        return result, offenders.records

    def _result(self, **findings: object) -> Result:
        constraint = self.constraint
        return Result.model_validate(
            {"id": constraint.id, "label": constraint.label, "table": constraint.table, "severity": constraint.severity}
            | {"basis": constraint.basis, "support": constraint.support, "expected": constraint.expect, **findings}
        )


def _in_one(sentences: Iterable[str]) -> str:
    """A need that has several reasons is stated once."""
    said: dict[str, str] = {}
    for sentence in sentences:
        need, because, reason = sentence.rpartition(", because ")
        key = need if because else sentence
        said[key] = f"{said[key].removesuffix('.')}, and because {reason}" if because and key in said else sentence
    return " ".join(said.values())
