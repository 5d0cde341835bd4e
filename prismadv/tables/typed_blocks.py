"""Blocks of text that Polars may parse with types that are already known.

Its readers are several times faster than ours, but lenient: they fill short rows, take 007 for 7 and convert between
kinds. So a block is theirs only if one pattern proves that it has nothing on which the two could differ.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import orjson
import polars as pl

from prismadv.tables.json_values import MAX_RECORD_BYTES
from prismadv.tables.names import Selection
from prismadv.tables.table import Table
from prismadv.tables.text import LEAST_LONG_INTEGER

Schema = Mapping[str, pl.DataType]

# With more, the pattern's automaton outgrows its cache and is slow.
_MAX_FIELDS = 100
_GLANCE = 2**14
_WHOLE = "(?:0|-?[1-9][0-9]*)"
_FRACTION = r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9][0-9]?)?"
_CSV_VALUES = {pl.Int64: _WHOLE, pl.Float64: f"{_WHOLE}|{_FRACTION}", pl.Boolean: "[tT]rue|TRUE|[fF]alse|FALSE"}
_JSON_WHOLE = "(?:0|-?[1-9][0-9]{0,17})"
_JSON_VALUES = {
    pl.Int64: _JSON_WHOLE,
    pl.Float64: rf"{_JSON_WHOLE}|-?(?:0|[1-9][0-9]{{0,17}})\.[0-9]+(?:[eE][-+]?[0-9][0-9]?)?",
    pl.Boolean: "true|false",
    pl.String: r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-cefA-CEF][0-9a-fA-F]{3})*"',
    pl.Null: "null",
}


def regular_rows(
    text: str, separator: str, names: Sequence[str], read: Schema, nulls: Sequence[str], empty: Collection[str]
) -> pl.DataFrame | None:
    """The columns `read` of delimited rows in which those named `empty` have nothing."""
    between = _literal(separator)
    if separator.isalnum() or separator in "+-." or any(set(null) & {separator, *'"\r\n'} for null in nulls):
        return None

    def field(name: str) -> str:
        # A row that is empty is no row, so the first field must hold something.
        is_first = name == names[0]
        if name in empty:
            return r"[^\s\S]" if is_first else ""
        if name in read and (value := _CSV_VALUES.get(type(read[name]))):
            return f"(?:{'|'.join([value, *map(_literal, filter(str.strip, nulls))])})" + "?" * (not is_first)
        start = rf'[^{between}"\s]' if is_first else ""
        return rf'(?:{start}[^{between}"\r\n]*|"{start}(?:[^"\r\n]|"")*")'

    def parse() -> pl.DataFrame:
        return pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            schema={name: read[name] if type(read.get(name)) in _CSV_VALUES else pl.String for name in names},
            columns=[place for place, name in enumerate(names) if name in read],
            null_values=list(nulls) or None,
        )

    return _parsed(text, between.join(map(field, names)), parse) if len(names) <= _MAX_FIELDS else None


def regular_records(text: str, read: Schema, selection: Selection) -> pl.DataFrame | None:
    """The columns `read` of flat JSON objects that all have the keys of the first, in its order."""
    try:
        keys = list(dict.keys(orjson.loads(text[: text.find("\n")])))
    except (TypeError, ValueError):
        return None
    kinds = set(map(type, read.values()))
    if not read or len(keys) > _MAX_FIELDS or set(selection.among(keys)) != set(read) or kinds - _JSON_VALUES.keys():
        return None

    def member(key: str) -> str:
        value = _JSON_VALUES[type(read[key])] if key in read else "|".join(_JSON_VALUES.values())
        return f"{_literal(orjson.dumps(key).decode())}: ?(?:{value}|null)"

    line = r"\{" + ", ?".join(map(member, keys)) + r"\}"
    return _parsed(text, line, lambda: pl.read_ndjson(text.encode(), schema=dict(read)))


def after_examples(examples: Table | None, lead_rows: int, frame: pl.DataFrame) -> Table | None:
    """The examples and then these rows, if the examples are what leads and the rows have their types."""
    if examples is None or examples.rows != lead_rows or examples.arrived_as:
        return None
    if dict(examples.frame.schema) != dict(frame.schema):
        return None
    in_order = pl.DataFrame([frame[name] for name in examples.frame.columns])
    return Table(examples.frame.vstack(in_order), examples.options, examples.format)


def may_have_long_line(text: str) -> bool:
    """A line past the limit, at four bytes a character, covers one of these stretches."""
    stretch = MAX_RECORD_BYTES // 8
    return any(text.find("\n", start, start + stretch) < 0 for start in range(0, len(text), stretch))


def _parsed(text: str, line: str, parse: Callable[[], pl.DataFrame]) -> pl.DataFrame | None:
    def is_regular(lines: str) -> bool:
        return bool(pl.Series([lines]).str.contains(rf"\A(?:{line}\r?\n)+\z").item())

    try:
        if may_have_long_line(text) or not is_regular(text[: text.find("\n", min(_GLANCE, len(text) - 1)) + 1]):
            return None
        with ThreadPoolExecutor(1) as thread:
            parsing = thread.submit(parse)
            frame = parsing.result() if is_regular(text) else None
    except (OSError, pl.exceptions.PolarsError):
        return None
    if frame is None:
        return None
    # Among floats, a long integer makes its column one of texts.
    floats = (values for values in frame if values.dtype == pl.Float64)
    return None if any((values.abs() >= LEAST_LONG_INTEGER).any() for values in floats) else frame


def _literal(text: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)
