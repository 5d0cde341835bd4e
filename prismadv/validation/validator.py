"""Suites in, verdicts out."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from os import PathLike, fspath

from prismadv.errors import EngineError
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite
from prismadv.suites.verdict import Decision, Result, Verdict
from prismadv.tables import Table, as_table, read_table
from prismadv.tables.chunks import ChunkedFile
from prismadv.tables.views import Shredder
from prismadv.validation.binding import Binding
from prismadv.validation.chunked import measure_in_chunks
from prismadv.validation.engines import create_engine
from prismadv.validation.engines.base import Engine, Failure, Reading
from prismadv.validation.explaining import describe, first_group
from prismadv.validation.joint_scans import PendingReads
from prismadv.validation.judging import is_by_chance, judge
from prismadv.validation.offenders import MAX_OFFENDING_ROWS
from prismadv.validation.references import References
from prismadv.validation.scopes import FindRows, Measured, group_by_scope, settled
from prismadv.validation.several_tables import Place, SeveralTables, beside_the_first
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
        self._suites = [(suite, [_Check(suite, constraint) for constraint in suite.active]) for suite in suites]
        constraints = [constraint for suite, _ in self._suites for constraint in suite.active]
        of_the_first = [constraint for constraint in constraints if constraint.table is None]
        self._columns = frozenset(
            name for constraint in of_the_first for name in constraint.reads + constraint.join_keys
        )
        self._engine = create_engine(engine) if isinstance(engine, str) else engine
        lookups, given = References(references or {}), frozenset(references or ())
        self._scopes, places = group_by_scope(of_the_first, self._engine, lookups)
        # Where a batch is the first table alone, the checks of the others have their answers after its scopes'.
        others = list(dict.fromkeys(constraint.table for constraint in constraints if constraint.table))
        self._unmeasured = settled([beside_the_first(name, given) for name in others])
        own = iter(places)
        self._places = [(len(self._scopes), others.index(c.table)) if c.table else next(own) for c in constraints]
        self._several = SeveralTables([suite for suite, _ in self._suites], self._engine, lookups, given)
        self._finds_partners = any(join.reference in given for c in of_the_first for join in c.joined)
        self._takes_several = any(suite.tables for suite, _ in self._suites)
        self._splitting = frozenset(splitting)
        split_suites = (suite for suite, _ in self._suites if suite.task in self._splitting)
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
        if self._takes_several and isinstance(table, Mapping):
            return self._judged(*self._several.measure(table, rows_named))
        batch = as_table(table, self._columns)
        shredder = Shredder(batch)
        measured = [scope.measure(batch, shredder, rows_named, self._masked) for scope in self._scopes]
        return self._verdicts(measured, batch.rows, batch)

    def validate_each(self, tables: Sequence[object]) -> list[list[Verdict]]:
        """For each table, what `validate` gives. Spark measures those that have the same schema in one job."""
        if any(isinstance(table, Mapping) for table in tables):
            return [self.validate(table) for table in tables]
        pending, staged = PendingReads(), []
        for table in tables:
            batch = as_table(table, self._columns)
            arguments = (batch, Shredder(batch), MAX_OFFENDING_ROWS, self._masked, pending.read)
            staged.append((batch, [scope.measure(*arguments) for scope in self._scopes]))
        pending.finish()
        return [self._verdicts(measured, batch.rows, batch) for batch, measured in staged]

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
        return self._verdicts([scope.measure_in_place(batch) for scope in self._scopes], batch.height)

    def _verdicts(self, measured: list[Measured], rows: int, batch: Table | None = None) -> list[Verdict]:
        return self._judged([*measured, self._unmeasured], self._places, [rows] * len(self._suites), batch)

    def _judged(
        self, measured: list[Measured], all_places: list[Place], sizes: list[int], batch: Table | None = None
    ) -> list[Verdict]:
        readings = [scope.readings for scope in measured]
        verdicts, start = [], 0
        for (suite, checks), rows in zip(self._suites, sizes, strict=True):
            decision: Decision = "pass"
            results = []
            blamed: dict[_Check, Sequence[int]] = {}
            places, start = all_places[start : start + len(checks)], start + len(checks)
            for check, (scope, place) in zip(checks, places, strict=True):
                reading = readings[scope][place]
                value, min_rows, result = check.last_pass
                # A failure's first part is a word, and so equals no value.
                if result is None or reading[0] != value or reading[1] < min_rows or reading[2]:
                    result, records = check.result(measured[scope].bindings[place], reading, measured[scope].find)
                    if result.status == "violated" and result.severity == "error":
                        decision, blamed[check] = "reject", records
                results.append(result)
            verdict = Verdict(
                task=suite.task, suite_version=suite.version, decision=decision, rows=rows, results=tuple(results)
            )
            if blamed and batch is not None and suite.task in self._splitting:
                findings = [
                    Finding(check.constraint, result, readings[scope][place], blamed.get(check, ()))
                    for check, result, (scope, place) in zip(checks, results, places, strict=True)
                    if check.constraint.table is None
                ]
                verdict = split(verdict, findings, batch, self._passes)
            verdicts.append(verdict)
        return verdicts

    def _passes(self, constraints: Sequence[Constraint], remainder: Table) -> bool:
        [verdict] = self._for_remainder(tuple(constraints)).validate(remainder, rows_named=0)
        return verdict.decision == "pass" and not any(result.status == "error" for result in verdict.results)


def _embedded_validator(references: Mapping[str, object] | None, constraints: Sequence[Constraint]) -> Validator:
    """A few checks on records that are in memory are not worth a Spark job."""
    unlinked = tuple(constraint.revised(assumptions=()) for constraint in constraints)
    return Validator([Suite(task="remainder", constraints=unlinked)], "embedded", references)


class _Check:
    """A constraint of one suite. Most batches pass with the value that the one before had, so that result is kept."""

    def __init__(self, suite: Suite, constraint: Constraint) -> None:
        self._suite = suite
        self.constraint = constraint
        # The value, the fewest rows with which it passes, and the result.
        self.last_pass: tuple[float, int, Result | None] = (math.nan, 0, None)

    def result(self, binding: Binding, reading: Reading | Failure, find: FindRows) -> tuple[Result, Sequence[int]]:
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
        offenders = find(constraint, binding, reading)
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
