"""Fit what the code needs to the sample at hand: the spelling of its dates and gaps, and the size of its batches."""

import re
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from random import Random

import polars as pl

from prismadv.evidence.code.symbolic import forms
from prismadv.evidence.code.symbolic.ops import COMPARISONS, Op
from prismadv.evidence.code.symbolic.terms import Term, make
from prismadv.evidence.profile import ColumnProfile
from prismadv.generation.candidates import Candidate
from prismadv.generation.check_on_sample import validator_of
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import InputOptions
from prismadv.tables import Table

# In the order in which pandas tries them: the month comes first wherever it can.
_DAYS = (
    "%Y/%m/%d", "%Y.%m.%d", "%m/%d/%Y", "%d/%m/%Y", "%m-%d-%Y", "%d-%m-%Y", "%m.%d.%Y", "%d.%m.%Y", "%m/%d/%y",
    "%d/%m/%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y",
)  # fmt: skip
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DATES_TRIED = 200
_SLICE_SIZES = (10, 30, 100)
_SLICES = 32


def in_sample_spelling(term: Term, profile: dict[str, ColumnProfile]) -> Term:
    """A parser that is given no format works it out from the data, where SQL would take only ISO dates."""

    @cache
    def rewrite(part: Term) -> Term:
        guesses = (part.op, part.value) in ((Op.UNPARSABLE, ("date", None)), (Op.DATE, None)) and not part.places
        if guesses and len(part.columns) == 1 and (spelling := _spelling(profile[min(part.columns)])):
            return make(part.op, *part.args, value=("date", spelling) if part.value else spelling, kind=part.kind)
        if part.value is forms.USUAL_OFFSET:
            return forms.reads_as(part.args[0], _offset(profile[min(part.columns)]))
        if part.op in COMPARISONS and all(_holds_long_ids(side, profile) for side in part.args):
            exact = (make(Op.NUMBER, _source(side), value="exact", kind="number") for side in part.args)
            return make(part.op, *exact, kind="boolean")
        args = tuple(map(rewrite, part.args))
        return part if args == part.args else make(part.op, *args, value=part.value, kind=part.kind)

    return rewrite(term)


def as_the_task_reads(sample: Table, nulls: set[str]) -> InputOptions:
    """Adds the spellings that the task's reader takes for missing. One that the sample has as a value stays a value,
    since the constraints were fitted to it as such."""
    if sample.format != "csv" or not nulls:
        return sample.options
    texts = (values for values in sample.frame if values.dtype == pl.String)
    added = nulls - {"", *(text for values in texts for text in values.filter(values.is_in(nulls)).unique())}
    return sample.options.model_copy(update={"nulls": tuple(sorted({*added, *(sample.options.nulls or ())}))})


def spare_small_batches(candidates: list[Candidate], sample: Table) -> list[Candidate]:
    """A check on a whole batch applies only from the size at which slices of the sample meet it."""
    checks = [c.constraint for c in candidates if _judges_whole_batch(c.constraint)]
    rows = sample.frame.height
    sizes = [size for size in _SLICE_SIZES if 2 * size <= rows]
    if not checks or not sizes:
        return candidates
    validator = validator_of(checks)
    min_rows: dict[str, int] = {}
    for size in sizes:
        for start in sorted(set(Random(size).choices(range(rows - size + 1), k=_SLICES))):
            [verdict] = validator.validate(sample.take(range(start, start + size)), rows_named=0)
            min_rows |= {result.id: min(3 * size, rows // 2) + 1 for result in verdict.violations}
    return [_spared(c, min_rows[c.constraint.id]) if c.constraint.id in min_rows else c for c in candidates]


def _spared(candidate: Candidate, min_rows: int) -> Candidate:
    if candidate.constraint.metric.kind == "size":
        # A least number of rows would excuse exactly the batches that this check is about.
        return candidate.revised(severity="warning")
    return candidate.revised(min_rows=min_rows)


def _judges_whole_batch(constraint: Constraint) -> bool:
    if constraint.metric.kind == "group_compliance":
        return True
    by_row = constraint.expect == "== 1" and constraint.metric.kind != "distinct_count"
    return constraint.severity == "error" and not by_row


def _offset(column: ColumnProfile) -> forms.Form:
    found = re.search(r"[+-]\d\d:?\d\d$|Z$", str(next(iter(column.present.head(1)), "")))
    if found is None or not re.search(forms.USUAL_OFFSET, found.string):
        return forms.ZONED
    hours, minutes = (found[0][:3], found[0][-2:]) if found[0] != "Z" else ("+00", "00")
    pattern = "(Z|[+-]00:?00)$" if hours[1:] + minutes == "0000" else f"{re.escape(hours)}:?{minutes}$"
    return forms.Form(f"a time at {hours}:{minutes}", pattern)


def _source(term: Term) -> Term:
    return _source(term.args[0]) if term.op in (Op.NUMBER, Op.TRUNCATE) else term


def _holds_long_ids(term: Term, profile: dict[str, ColumnProfile]) -> bool:
    """As doubles, neighbours among such numbers would be equal."""
    column = profile.get(_source(term).value) if _source(term).op is Op.COLUMN else None
    return bool(column and column.values.dtype == pl.Int64 and column.ends and max(map(abs, column.ends)) >= 2**53)


@lru_cache(maxsize=32)
def _spelling(column: ColumnProfile) -> str | None:
    texts = column.present.unique(maintain_order=True).head(_DATES_TRIED).to_list() if column.kind == "text" else []
    for form in (day + time for day in _DAYS for time in _TIMES):
        with suppress(ValueError):
            if texts and all(datetime.strptime(text, form) for text in texts):
                return form
    return None
