"""From a batch to its summary."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import polars as pl

from prismadv.assessment.history.ranges import range_of
from prismadv.predicates.paths import FieldPath, parse_path
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite
from prismadv.suites.summary import (
    MAX_CATEGORIES,
    MAX_CATEGORY_LENGTH,
    MAX_FIELDS,
    BatchSummary,
    FieldSummary,
    Moments,
    Tally,
)
from prismadv.tables import Table, as_table
from prismadv.tables.names import resolve_name
from prismadv.tables.views import Shredder, TooManyItems
from prismadv.validation.engines import create_engine
from prismadv.validation.engines.base import Reading
from prismadv.validation.references import References
from prismadv.validation.scopes import Scope, group_by_scope, measure

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d|$)")
_LOGS = pl.col("n").filter(pl.col("n") != 0).abs().log()
# Beyond this, squares overflow.
_LARGEST = 1e150
_YEAR = 366 * 86_400


def summarise(table: object, suite: Suite, at: datetime | None = None, name: str = "") -> BatchSummary:
    """Of the fields that the task uses. A time without a zone is in UTC."""
    batch = as_table(table)
    at = at.replace(tzinfo=UTC) if at and at.tzinfo is None else at
    shredder, fields = Shredder(batch), {}
    for field in used_fields(suite) if batch.rows else ():
        with suppress(TooManyItems):  # The verdict says so.
            fields[field] = _field(shredder, path_of(field, batch, shredder), at)
    tallies = dict(_tallies(batch, shredder, suite))
    return BatchSummary(name=name, at=at, rows=batch.rows, fields=fields, suspicions=tallies)


def used_fields(suite: Suite) -> list[str]:
    """Of several tables, history follows the first."""
    named = [entry.field for entry in suite.coverage or () if entry.table is None]
    named += [name for constraint in suite.active if constraint.table is None for name in constraint.columns]
    return list(dict.fromkeys(filter(None, named)))[:MAX_FIELDS]


def path_of(field: str, batch: Table, shredder: Shredder) -> FieldPath:
    """A column's name may look like a path, or differ in letter case."""
    column, path = resolve_name(field, batch.frame.columns), parse_path(field)
    flat = FieldPath((column or field,))
    if path is None or (column and path != flat and (shredder.view(path.view("kind")) == "absent").all()):
        return flat
    return path


def newest_time(texts: Collection[str]) -> datetime | None:
    """Of texts that are all ISO dates or times."""
    if texts and all(map(_ISO_TIME.match, texts)):
        with suppress(ValueError):
            newest = datetime.fromisoformat(max(texts))
            return newest if newest.tzinfo else newest.replace(tzinfo=UTC)
    return None


def counts_of(values: pl.Series) -> dict[str, int]:
    """In Python, since on a small batch each query of Polars costs more than the counting."""
    counts = Counter(values.to_list())
    counts.pop(None, None)
    return counts


def _field(shredder: Shredder, path: FieldPath, at: datetime | None) -> FieldSummary:
    kinds = counts_of(shredder.view(path.view("kind")))
    found: dict[str, object] = {"kinds": kinds, "categories": {}}
    if kinds.keys() & {"integer", "float", "boolean"}:
        numbers = _numbers(shredder, path)
        logs = numbers.to_frame("n").select(_LOGS).to_series()
        found |= {"numbers": _moments(numbers), "logs": _moments(logs)}
        if at and len(numbers):
            # Seconds or milliseconds since 1970, if that is near the batch's time.
            ages = (at.timestamp() - _ends(numbers)[1] / unit for unit in (1, 1000))
            found["age"] = next((age for age in ages if abs(age) < _YEAR), None)
    if "text" in kinds:
        texts = counts_of(shredder.view(path.view("text")))
        if newest := newest_time(texts):
            found |= {"categories": None, "age": (at - newest).total_seconds() if at else None}
        else:
            are_few = len(texts) <= MAX_CATEGORIES and max(map(len, texts), default=0) <= MAX_CATEGORY_LENGTH
            found["categories"] = texts if are_few else None
    return FieldSummary.model_validate(found)


def _numbers(shredder: Shredder, path: FieldPath) -> pl.Series:
    numbers = shredder.view(path.view("number")).cast(pl.Float64)
    is_plain = not numbers.is_empty() and not numbers.has_nulls() and max(map(abs, _ends(numbers))) < _LARGEST
    return numbers if is_plain else numbers.to_frame("n").filter(pl.col("n").abs() < _LARGEST).to_series()


def _ends(numbers: pl.Series) -> tuple[float, float]:
    return numbers[numbers.arg_min() or 0], numbers[numbers.arg_max() or 0]


def _moments(numbers: pl.Series) -> Moments | None:
    if numbers.is_empty():
        return None
    return Moments.model_validate({"count": len(numbers), "mean": numbers.mean(), "deviation": numbers.std(ddof=0)})


@lru_cache(maxsize=256)
def _scopes(suspicions: tuple[Constraint, ...]) -> list[Scope]:
    return group_by_scope(dict(enumerate(suspicions)), create_engine("embedded"), References({}))


def _tallies(batch: Table, shredder: Shredder, suite: Suite) -> Iterator[tuple[str, Tally]]:
    suspicions = tuple(check for check in suite.active if check.support is not None and check.table is None)
    [answers] = measure(_scopes(suspicions), [shredder], 0)
    for number, constraint in enumerate(suspicions):
        reading, _ = answers[number]
        if not isinstance(reading, Reading) or reading.value is None or not reading.rows or not constraint.support:
            continue
        exceptions, ends = round((1 - reading.value) * reading.rows), None
        if exceptions and range_of(constraint):
            numbers = _numbers(shredder, path_of(constraint.columns[0], batch, shredder))
            ends = _ends(numbers) if len(numbers) else None
        broken = not constraint.support.explains(exceptions, reading.rows)
        yield constraint.id, Tally(records=reading.rows, exceptions=exceptions, beyond_chance=broken, ends=ends)
