"""What a lookup file holds, read in the way that the task reads it.

To the rest of the walk it is an unknown value, so nothing but keys can reach a suite.
"""

import csv
import io
import json
import posixpath
import tomllib
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import yaml

from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.several_tables import Words
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import TRUE, Found, Kind, Term, make
from prismadv.evidence.code.values import Cell, Entries, Frame, Items, Library, Value
from prismadv.evidence.code.values.derive import plain
from prismadv.evidence.code.values.state import State
from prismadv.evidence.loading.lookups import MAX_LOOKUP_BYTES, Lookup

_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["json", "orjson", "ujson", "simplejson"], json.loads),
    **dict.fromkeys(["tomllib", "tomli", "toml"], tomllib.loads),
    "yaml": yaml.safe_load,
}
_LOADERS = {"load", "loads", "safe_load", "full_load"}
_TABLE_READERS = {
    "pandas.read_csv", "pandas.read_table", "pandas.read_json", "polars.read_csv", "polars.scan_csv",
    "polars.read_json",
}  # fmt: skip
_SEPARATORS = ("sep", "delimiter", "separator")
# With any other option the keys may not be what they seem.
_FOLLOWED_OPTIONS = {
    *_SEPARATORS, "encoding", "dtype", "schema_overrides", "usecols", "columns", "index_col", "keep_default_na",
    "na_filter", "low_memory", "Loader",
}  # fmt: skip
_WHY_LEFT_OUT = {
    "large": f"is past the limit of {MAX_LOOKUP_BYTES // 2**10} KiB, or the task's",
    "private": "looks like settings or credentials",
    "unreadable": "cannot be read as UTF-8 text",
}


@dataclass(frozen=True, eq=False)
class Listed(Found):
    """One of these values from the file."""

    file: str
    values: tuple[Any, ...] = ()
    is_exact: bool = True  # Otherwise the code may have left some out.
    is_unread: bool = False  # It is the file itself: its path, its handle or its text.
    is_untyped: bool = False  # Text of which the task's reader may have made numbers.
    index: "Listed | None" = None  # For a column of a frame, that by which its rows are found.

    @property
    def is_truthy(self) -> bool:
        return bool(self.values) and all(self.values)

    def cell(self) -> Cell:
        types = {type(value) for value in self.values} - {type(None)}
        kind: Kind = "number" if types and types <= {int, float} else "unknown"
        return Cell(make(Op.OPAQUE, value=self, kind=kind))

    def then(self, step: Callable[[Any], Iterable[Any]]) -> "Listed":
        """A value that the step cannot take gives nothing."""
        found = {}
        for value in self.values:
            with suppress(LookupError, TypeError, ValueError, AttributeError, OverflowError):
                found.update({id(part): part for part in step(value)})  # YAML's aliases may repeat without end.
        return replace(self, values=tuple(found.values()), index=None)

    def members(self) -> "Listed":
        return self.then(lambda value: value if isinstance(value, dict | list) else ())

    def under(self, key: Hashable) -> "Listed":
        return self.then(lambda value: [value[key]])

    def converted(self, convert: Callable[[Any], object]) -> "Listed":
        return replace(self.then(lambda value: [convert(value)]), is_untyped=False)


def listed(value: Value | Term | None) -> Listed | None:
    term = value.term if isinstance(value, Cell) else value
    return term.value if isinstance(term, Term) and isinstance(term.value, Listed) else None


def keys_of(collection: Value) -> Listed | None:
    """What `in` finds in a collection that comes from one lookup file."""
    if isinstance(collection, Cell):
        if (own := listed(collection)) is None or own.is_unread:
            return None
        if collection.vector:
            return own
        are_collections = all(isinstance(value, dict | list) for value in own.values)
        return replace(own.members(), is_exact=own.is_exact and len(own.values) == 1) if are_collections else None
    given: list[Value]
    if isinstance(collection, Entries) and not collection.has_default:
        given, others, is_exact = [key for key, _ in collection.repeated], list(collection.fixed), False
    elif isinstance(collection, Items):
        given = [item for item, _ in collection.each() if plain(item, ...) is ...]
        others = [plain(item) for item in collection.fixed if plain(item, ...) is not ...] if given else []
        is_exact = all(rows is TRUE for _, rows in collection.repeated)
    else:
        return None
    parts = [part for key in given if (part := listed(key)) and not part.is_unread]
    if not parts or len(parts) < len(given):
        return None
    values = (*others, *(value for part in parts for value in part.values))
    return replace(parts[0], values=values, is_exact=is_exact and all(part.is_exact for part in parts))


def as_constants(keys: Listed, kind: Kind) -> list[Hashable]:
    """Those that a value of this kind is compared with."""
    if keys.is_untyped and kind == "number":
        keys = keys.then(lambda text: [int(text) if text.strip().lstrip("+-").isdecimal() else float(text)])
    scalars = (key for key in keys.values if key is None or isinstance(key, str | int | float))
    return list(dict.fromkeys(key for key in scalars if key == key))


def give_up(state: State, file: str, why: str, advises: bool = True) -> None:
    note = f"The lookup {file} {why}, so its keys are not checked."
    state.flow.note(note + f" Give it as a table of its own, with --sample NAME={file}." * advises)


def open_files(state: State, lookups: Iterable[Lookup]) -> None:
    """Those that are not given as tables of their own."""
    for lookup in lookups:
        if state.tables and state.tables.named_by(Words(frozenset([lookup.file]))):
            continue
        if lookup.left_out:
            give_up(state, lookup.file, _WHY_LEFT_OUT[lookup.left_out], advises=lookup.left_out == "large")
        else:
            state.lookups[lookup.file] = lookup.text


def file_of(state: State, value: Value | None) -> Listed | None:
    """The lookup file that a value stands for, or that a path ends in."""
    if (own := listed(value)) is not None:
        return own if own.is_unread else None
    if not isinstance(path := plain(value), str):
        return None
    ending = "/" + posixpath.normpath(path).lstrip("./")
    files = [file for file in state.lookups if f"/{file}".endswith(ending) or ending.endswith(f"/{file}")]
    return Listed(files[0], is_unread=True) if len(files) == 1 else None


def read(call: Call[None]) -> Value | None:
    """None unless the call parses a lookup file."""
    module, _, function = call.name.rpartition(".")
    is_document = module in _PARSERS and function in _LOADERS
    if not (is_document or call.name in (*_TABLE_READERS, "csv.DictReader", "csv.reader")):
        return None
    if (source := file_of(call.state, call.arg(0))) is None:
        return None
    file, text = source.file, call.state.lookups[source.file]
    is_tabbed = function == "read_table"
    separator = call.option(None, *_SEPARATORS) if call.arg(None, *_SEPARATORS) else "\t" if is_tabbed else ","
    if call.kwargs.keys() - _FOLLOWED_OPTIONS or len(call.args) > 1 + (module == "yaml"):
        give_up(call.state, file, "is read with options that are not followed")
        return None
    try:
        if is_document:
            document = _PARSERS[module](text)
            return None if _is_the_batch(call.state, document) else Listed(file, (document,)).cell()
        if function == "reader":
            rows = list(csv.reader(io.StringIO(text), delimiter=separator))
            return Listed(file, (rows,), is_exact=False).cell()
        is_json = function == "read_json"
        records = json.loads(text) if is_json else list(csv.DictReader(io.StringIO(text), delimiter=separator))
    except (ValueError, TypeError, RecursionError, csv.Error, yaml.YAMLError):
        give_up(call.state, file, "does not parse", advises=False)
        return None
    if _is_the_batch(call.state, records):
        return None
    if module == "csv":
        return Listed(file, (records,)).cell()
    frame = as_frame(Listed(file, (records,), is_untyped=not is_json), "pandas" if module == "pandas" else "polars")
    if frame is None:
        return None
    index = call.option(None, "index_col")
    return indexed(frame, list(frame.columns)[index] if type(index) is int else index) if index is not None else frame


def _is_the_batch(state: State, document: object) -> bool:
    records = document if isinstance(document, list) else [document]
    names = {name for record in records if isinstance(record, dict) for name in record}
    return bool(names) and names in (state.kinds.keys(), state.root.keys.keys())


def as_frame(document: Listed, library: Library) -> Frame | None:
    """The filters that the code may put on it are not followed."""
    records = replace(document.members(), is_exact=False)
    if not records.values or not all(isinstance(record, dict) for record in records.values):
        return None
    names = dict.fromkeys(name for record in records.values for name in record if isinstance(name, str))
    return Frame({name: records.under(name).cell().term for name in names}, library=library)


def indexed(frame: Frame, name: object) -> Frame:
    index = listed(frame.columns.get(str(name)))
    parts = {key: listed(term) for key, term in frame.columns.items()}
    return frame.copy(columns={key: replace(own, index=index).cell().term for key, own in parts.items() if own})
