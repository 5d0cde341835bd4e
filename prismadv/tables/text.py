"""What a column of text looks like: numbers, booleans, dates, or nothing but text."""

from collections.abc import Iterable

import polars as pl

from prismadv.tables.columns import Column, numbers_as_text

_TYPES = (pl.Int64(), pl.Float64(), pl.Boolean())
_GLANCE = 100
_LEADING_ZERO = r"^\s*[+-]?0[0-9]"
_LONG_INTEGER = r"^\s*[+-]?[0-9]{16,}\s*$"
LEAST_LONG_INTEGER = 1e15
_DATE = r"^\s*([0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4})([T ].*)?$"
NULL_SPELLINGS = ["na", "n/a", "#n/a", "<na>", "n.a.", "null", "(null)", "none", "nil", "nat", r"\n", "-", "?"]


def looks_like_number(text: pl.Series) -> pl.Series:
    parsed = text.str.strip_chars().cast(pl.Float64, strict=False)
    return (parsed.is_not_null() & ~text.str.contains(_LEADING_ZERO)).set(text.is_null(), None)


def looks_like_boolean(text: pl.Series) -> pl.Series:
    return text.str.contains(r"(?i)^\s*(true|false)\s*$")


def uniform_look(text: pl.Series) -> tuple[bool, ...]:
    """Whether all values look like numbers, and whether all look like booleans."""
    return tuple(
        look(text.head(_GLANCE)).all() and look(text).all() for look in (looks_like_number, looks_like_boolean)
    )


def packed(text: pl.Series) -> pl.Series:
    """A chunk of a column as numbers or booleans, which take less room, if they spell exactly the same text."""
    glance = text.head(_GLANCE)
    for dtype in _TYPES:
        if _spelt_exactly(dtype, glance) is not None and (values := _spelt_exactly(dtype, text)) is not None:
            return values
    return text


def _spelt_exactly(dtype: pl.DataType, text: pl.Series) -> pl.Series | None:
    # Padding and leading zeros do not survive the way back, so they need no search of their own.
    values = text == "true" if dtype == pl.Boolean else text.cast(dtype, strict=False)
    return values if values.cast(pl.String).equals(text) else None


def as_written(chunks: list[pl.Series]) -> pl.Series:
    return pl.concat([chunk.cast(pl.String) for chunk in chunks], rechunk=False)


def infer_column(chunks: list[pl.Series]) -> Column:
    """Give a delimited file's column, in chunks that may be `packed`, a type only if every value has it."""
    for dtype in _TYPES:
        if (values := _converted(dtype, chunks)) is None:
            continue
        is_large = dtype == pl.Float64 and (values.abs() >= LEAST_LONG_INTEGER).any()
        inexact = (chunk for chunk in chunks if is_large and chunk.dtype != pl.Float64)
        if any(chunk.cast(pl.String).str.contains(_LONG_INTEGER).any() for chunk in inexact):
            return numbers_as_text(as_written(chunks).str.strip_chars())
        return Column(values)
    return Column(as_written(chunks))


def _converted(dtype: pl.DataType, chunks: list[pl.Series]) -> pl.Series | None:
    """None at the first chunk with a value that does not convert."""
    parts = []
    for chunk in chunks:
        if chunk.dtype == dtype:
            parts.append(chunk)
            continue
        text = chunk.cast(pl.String)
        if _read_as(dtype, text.head(_GLANCE)) is None or (values := _read_as(dtype, text)) is None:
            return None
        parts.append(values)
    return pl.concat(parts, rechunk=False)


def _read_as(dtype: pl.DataType, text: pl.Series) -> pl.Series | None:
    """None if a value is not of the type."""
    if dtype == pl.Boolean:
        return text.str.contains("(?i)true") if looks_like_boolean(text).all() else None
    if (values := text.cast(dtype, strict=False)).null_count() > text.null_count():
        text = text.str.strip_chars()
        if (values := text.cast(dtype, strict=False)).null_count() > text.null_count():
            return None
    # Signs sort before the digits, so two comparisons spare most values the pattern.
    suspects = text.filter((text < "0:") & (text.str.len_bytes() > 1))
    return None if suspects.str.contains(_LEADING_ZERO).any() else values


def null_spellings(frame: pl.DataFrame) -> tuple[str, ...]:
    """The usual spellings of a missing value that stand in otherwise numeric, boolean or date columns."""
    found: set[str] = set()
    for values in (column.drop_nulls().unique() for column in frame if column.dtype == pl.String):
        is_spelling = values.str.strip_chars().str.to_lowercase().is_in(NULL_SPELLINGS)
        rest = values.filter(~is_spelling)
        if len(rest) and any(
            test.all() for test in (looks_like_number(rest), looks_like_boolean(rest), rest.str.contains(_DATE))
        ):
            found.update(values.filter(is_spelling))
    return tuple(sorted(found))


def text_columns(columns: Iterable[pl.Series]) -> tuple[str, ...]:
    """The String columns, less those that are numbers or booleans with a few odd values."""
    names = []
    for column in columns:
        if column.dtype == pl.String:
            values = column.drop_nulls()
            typed = (looks_like_number(values) | looks_like_boolean(values)).sum()
            if typed == len(values) or typed * 2 <= len(values) or values.str.contains(_LEADING_ZERO).any():
                names.append(column.name)
    return tuple(names)
