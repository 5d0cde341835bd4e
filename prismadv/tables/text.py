"""What a column of text looks like: numbers, booleans, dates, or nothing but text."""

import polars as pl

from prismadv.tables.table import Column, Table, numbers_as_text

_GLANCE = 100
_LEADING_ZERO = r"^\s*[+-]?0[0-9]"
_LONG_INTEGER = r"^\s*[+-]?[0-9]{16,}\s*$"
_DATE = r"^\s*([0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4})([T ].*)?$"
NULL_SPELLINGS = ["na", "n/a", "#n/a", "<na>", "n.a.", "null", "(null)", "none", "nil", "nat", r"\n", "-", "?"]


def looks_like_number(text: pl.Series) -> pl.Series:
    parsed = text.str.strip_chars().cast(pl.Float64, strict=False)
    return (parsed.is_not_null() & ~text.str.contains(_LEADING_ZERO)).set(text.is_null(), None)


def looks_like_boolean(text: pl.Series) -> pl.Series:
    return text.str.contains(r"(?i)^\s*(true|false)\s*$")


def infer_column(text: pl.Series) -> Column:
    """Give a delimited file's column a type only if every value has it."""
    head = text.head(_GLANCE)
    if not (looks_like_number(head).all() or looks_like_boolean(head).all()):
        return Column(text)
    gaps = text.null_count()
    # Trimming copies the column.
    trimmed = text.str.strip_chars() if text.str.contains(r"^\s|\s$").any() else text
    numbers = trimmed.cast(pl.Float64, strict=False)
    if numbers.null_count() == gaps and not text.str.contains(_LEADING_ZERO).any():
        integers = trimmed.cast(pl.Int64, strict=False)
        if integers.null_count() == gaps:
            return Column(integers)
        return numbers_as_text(trimmed) if text.str.contains(_LONG_INTEGER).any() else Column(numbers)
    if looks_like_boolean(text).all():
        return Column(text.str.contains("(?i)true"))
    return Column(text)


def null_spellings(table: Table) -> tuple[str, ...]:
    """The usual spellings of a missing value that stand in otherwise numeric, boolean or date columns."""
    found: set[str] = set()
    for values in _distinct_texts(table):
        is_spelling = values.str.strip_chars().str.to_lowercase().is_in(NULL_SPELLINGS)
        rest = values.filter(~is_spelling)
        if len(rest) and any(
            test.all() for test in (looks_like_number(rest), looks_like_boolean(rest), rest.str.contains(_DATE))
        ):
            found.update(values.filter(is_spelling))
    return tuple(sorted(found))


def text_columns(table: Table) -> tuple[str, ...]:
    """The String columns, less those that are numbers or booleans with a few odd values."""
    names = []
    for column in table.frame:
        if column.dtype == pl.String and column.name not in table.arrived_as:
            values = column.drop_nulls()
            typed = (looks_like_number(values) | looks_like_boolean(values)).sum()
            if typed == len(values) or typed * 2 <= len(values) or values.str.contains(_LEADING_ZERO).any():
                names.append(column.name)
    return tuple(names)


def has_type(table: Table, name: str, wanted: str) -> pl.Series:
    """For each present value of a String column, whether it reaches the consumer as the wanted type."""
    values = table.frame[name]
    if name in table.arrived_as:
        conforms = table.arrived_as[name] == wanted
    elif wanted == "text":
        conforms = values.is_not_null()
    else:
        conforms = looks_like_number(values) if wanted == "number" else looks_like_boolean(values)
        # With no odd value to blame, the whole column was sent as text.
        if conforms.all():
            conforms = values.is_null()
    return conforms.set(values.is_null(), None)


def _distinct_texts(table: Table) -> list[pl.Series]:
    return [column.drop_nulls().unique() for column in table.frame if column.dtype == pl.String]
