"""Read whatever a run wrote or printed as named fields of comparable cells."""

import csv
import io
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import PurePath

import polars as pl
import xxhash

from prismadv.evidence.probing.runner import Run
from prismadv.evidence.profile.tree import leaves
from prismadv.tables.grouping import grouped

Fields = dict[str, list[str]]
GAP, INFINITY = "<missing>", "<infinite>"

_SPECIAL = dict.fromkeys(("", "nan", "<na>", "nat", "null", "none"), GAP) | dict.fromkeys(
    ("inf", "-inf", "infinity", "-infinity"), INFINITY
)
_SPECIAL_WORD = re.compile(r"(?<![\w<])(?:nan|NaN|NaT|<NA>|None|null|inf|Infinity)(?!\w)")
_TODAY = "|".join({f"{datetime.now(zone):%Y-?%m-?%d}" for zone in (None, UTC)})
_NOW = re.compile(rf"(?:{_TODAY})[T _-]?[0-9][0-9:.,-]+")


def read_outputs(run: Run) -> dict[str, Fields]:
    contents = {**run.files, **({"standard output": run.stdout.encode()} if run.stdout.strip() else {})}
    return {_NOW.sub("*", name.removeprefix("output/")): _fields(name, body) for name, body in contents.items()}


def as_cell(value: object) -> str:
    return GAP if value is None else _spelled(str(value))


@lru_cache(2**16)
def _spelled(text: str) -> str:
    """One spelling for a number, since a gap elsewhere in its column turns 1 into 1.0."""
    if special := _SPECIAL.get(text.strip().lower()):
        return special
    try:
        return f"{float(text) + 0.0:.10g}"
    except ValueError:
        return _NOW.sub("*", text)


def _fields(name: str, body: bytes) -> Fields:
    if body.startswith(b"PAR1"):
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            return {values.name: list(map(as_cell, values)) for values in pl.read_parquet(body)}
    if b"\0" in body:
        return {"": [xxhash.xxh64_hexdigest(body)]}
    text = body.decode(errors="replace").removeprefix("\ufeff")
    lines = [line for line in text.splitlines() if line.strip()]
    if text.lstrip().startswith(("{", "[")):
        for documents in ([text], lines):
            with suppress(ValueError, RecursionError):
                found = leaves(list(map(json.loads, documents)), each="")
                return grouped((path, as_cell(leaf)) for path, leaf in found)
    with suppress(csv.Error):
        if table := _table(text, lines, PurePath(name).suffix.lower() in (".csv", ".tsv")):
            return table
    return {"": [_NOW.sub("*", line) for line in lines], "words": list(map(as_cell, _SPECIAL_WORD.findall(text)))}


def _table(text: str, lines: list[str], is_named_so: bool) -> Fields | None:
    if not lines:
        return None
    separator = max(",;\t|", key=lines[0].count)
    header, *rows = filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    has_names = all(re.fullmatch(r"[^\W\d][\w .()/-]*|", name) for name in header)
    if any(len(row) != len(header) for row in rows) or not (is_named_so or (has_names and header[1:] and rows)):
        return None
    if not has_names and any(re.fullmatch(r"-?[0-9]+\.[0-9]+", name) for name in header):
        header, rows = [f"column {place + 1}" for place in range(len(header))], [header, *rows]
    return {name: [_spelled(row[place]) for row in rows] for place, name in enumerate(header)}
