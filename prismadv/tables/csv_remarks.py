"""Habits of saved and typed files that a consumer receives unrepaired, and that are therefore named, not undone."""

from collections.abc import Collection, Iterator, Sequence

import polars as pl

from prismadv.suites.suite import InputOptions
from prismadv.tables.csv_layout import Layout
from prismadv.tables.names import near_misses, resolve_name
from prismadv.tables.text import NULL_SPELLINGS

HEAD_ROWS = 1_000

_DECIMAL_COMMA = r"^\s*[-+]?([0-9]+|[0-9]{1,3}([. \xa0\u202f'][0-9]{3})+),[0-9]+\s*$"
_GROUPED = r"^\s*[-+]?[1-9][0-9]{0,2}([, \xa0\u202f'\u2019][0-9]{3})+(\.[0-9]+)?\s*$"
_POINT_AND_THREE = r"^\s*[-+]?[1-9][0-9]{0,2}(\.[0-9]{3})+\s*$"
_TOTAL = r"(?i)^\W*((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|suma|somme)\W*$"
_OTHER_DATE = (
    r"(?i)^\s*([0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{4}[/.][0-9]{1,2}[/.][0-9]{1,2}"
    r"|[0-9]{1,2}[ -][a-z]{3,9}[ -][0-9]{2,4}|[a-z]{3,9} [0-9]{1,2}, [0-9]{4})( [0-9: apm]+)?\s*$"
)


def remarks_on(texts: pl.DataFrame, rows: int, options: InputOptions) -> tuple[str, ...]:
    """`texts` holds the first rows and the last one, of `rows` in all, as they were written."""
    known_text = {name.lower() for name in options.text_columns}
    columns = [values for values in texts if values.name.lower() not in known_text]
    return (
        *_spaces(texts, rows),
        *_extra_header(texts, columns),
        *_totals(texts, rows),
        *_numbers(columns, rows, options.separator),
        *_dates(texts, rows),
        *_accents(texts, rows),
    )


def remark_on_header(names: Sequence[str], wanted: Collection[str] | None = None) -> str | None:
    """Given the names that a suite reads, a name's own spaces matter only if they hide the column from it."""
    if _is_spaced_out(names):
        return f"a space follows each separator, and stays part of names such as {names[-1]!r} and of text; remove it"
    padded = [name for name in names if name != name.strip()]
    if padded and wanted is not None:
        missing = [name for name in wanted if resolve_name(name, names) is None]
        padded = [name for name in padded if near_misses(name, missing)]
    return f"the spaces around the name {padded[0]!r} stay part of it" if padded else None


def remark_on_layout(layout: Layout, sample: InputOptions) -> str | None:
    """The task's own reader may not cope as ours does."""
    habits = []
    if sample.separator not in (None, layout.separator) and len(layout.header) > 1:
        habits.append(f"the separator is {layout.separator!r} where the sample had {sample.separator!r}")
    if (count := layout.title_lines) != sample.title_rows:
        rows = f"{count or 'no'} title {'row stands' if count <= 1 else 'rows stand'} above the header"
        habits.append(f"{rows} where the sample had {sample.title_rows}" if sample.title_rows else rows)
    return f"{' and '.join(habits)}; no check is affected, but the task's own reader must cope" if habits else None


def _is_spaced_out(names: Sequence[str]) -> bool:
    return len(names) > 1 and all(name.startswith(" ") for name in names[1:])


def _spaces(texts: pl.DataFrame, rows: int) -> Iterator[str]:
    if remark := remark_on_header(texts.columns):
        yield remark
    if _is_spaced_out(texts.columns):
        return
    for values in texts:
        if not _is_number(values).all() and (place := _first(values, values.str.contains(r"^\s+\S|\S\s+$"), rows)):
            yield f"{place}, whose outer spaces stay part of the value"
            return


def _extra_header(texts: pl.DataFrame, columns: list[pl.Series]) -> Iterator[str]:
    """Words above every column of numbers."""
    numeric = [values for values in columns if values[1:].count() and _is_number(values[1:]).all()]
    tops = pl.Series([values[0] for values in numeric], dtype=pl.String).drop_nulls()
    words = tops.filter(~tops.str.strip_chars().str.to_lowercase().is_in(NULL_SPELLINGS))
    if len(words) and not _is_number(tops).any():
        shown = ", ".join([repr(cell[:20]) for cell in texts.row(0) if cell is not None][:4])
        yield f"row 1 ({shown}) looks like units or a second header row, and is read as data; keep one header row"


def _totals(texts: pl.DataFrame, rows: int) -> Iterator[str]:
    if rows < 2:
        return
    last = pl.Series(texts.row(-1), dtype=pl.String)
    for values, is_label in zip(texts, last.str.contains(_TOTAL), strict=True):
        if is_label and _is_number(last).any() and not values[:-1].str.contains(_TOTAL).any():
            yield f"row {rows:,} ({values[-1]!r}) looks like a row of totals, and is read as data; remove it"
            return


def _numbers(columns: list[pl.Series], rows: int, separator: str | None) -> Iterator[str]:
    columns = [values for values in columns if _is_number(values).sum() * 2 > values.count()]
    has_commas = any(values.str.contains(_DECIMAL_COMMA).any() for values in columns)
    for values in columns:
        comma, grouped = values.str.contains(_DECIMAL_COMMA), values.str.contains(_GROUPED)
        pointed = values.str.contains(_POINT_AND_THREE)
        if place := _first(values, comma & ~grouped, rows):
            yield f"{place}, with a decimal comma, so the column is text; write numbers like 1234.5"
        elif place := _first(values, grouped, rows):
            mark = "a thousands separator" + (" or a decimal comma" if (comma == grouped).all() else "")
            yield f"{place}, with {mark}, so the column is text; write numbers like 1234.5"
        elif (
            (has_commas or (separator == ";" and not pointed.all()))
            and (pointed == values.str.contains(".", literal=True)).all()
            and (place := _first(values, pointed, rows))
        ):
            yield f"{place}, whose point may mark thousands but is not read so; write numbers like 1234.5"


def _dates(texts: pl.DataFrame, rows: int) -> Iterator[str]:
    for values in texts:
        if (found := values.str.contains(_OTHER_DATE)).sum() * 2 > values.count():
            place = _first(values, found, rows)
            yield f"{place}, a date not written like 2024-12-31, which only a check that states its format can read"


def _accents(texts: pl.DataFrame, rows: int) -> Iterator[str]:
    for values in texts:
        if place := _first(values, values.str.normalize("NFC") != values, rows):
            yield f"{place}, which is not in Unicode's composed form (NFC) and so differs from text that looks the same"
            return


def _is_number(values: pl.Series) -> pl.Series:
    """In any of the usual spellings; null where the value is."""
    plain = values.str.strip_chars().cast(pl.Float64, strict=False).is_not_null()
    return (plain | values.str.contains(f"{_DECIMAL_COMMA}|{_GROUPED}|{_POINT_AND_THREE}")).set(values.is_null(), None)


def _first(values: pl.Series, found: pl.Series, rows: int) -> str | None:
    for place in found.arg_true():
        row = rows if place == len(values) - 1 else place + 1
        return f"row {row:,} of {values.name!r} has {values[place][:40]!r}"
    return None
