"""JSON objects, as Kafka records and the lines of a JSON Lines file carry them."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any

import orjson
import polars as pl

from prismadv.tables.columns import Column, record_columns
from prismadv.tables.json_values import (
    MAX_RECORD_BYTES,
    may_hold_long_integers,
    meet_limits,
    parse_json,
    with_long_integers,
)
from prismadv.tables.names import Selection, select
from prismadv.tables.pruning import Fields, PrunedRecords, Pruner, pruner_for
from prismadv.tables.table import Table, build_table

# A topic's records reach us whole anyway, and one that its broker took should be judged by what it says.
MAX_MESSAGE_BYTES = 16 * 2**20


def decode_records(
    values: Sequence[bytes | None], columns: Collection[str] | None = None
) -> tuple[Table, dict[int, str]]:
    """The table of the decodable records in order, and for each other record's position the reason."""
    selection = select(columns)
    pruner = None if columns is None else pruner_for(frozenset(columns))
    return (pruner and _decode_pruned(values, pruner, selection)) or _decode_whole(values, selection)


def _decode_pruned(values: Sequence[Any], pruner: Pruner, selection: Selection) -> tuple[Table, dict[int, str]] | None:
    """None unless every check is sure to see what it would in whole records."""
    rows: list[Fields] = []
    undecodable: dict[int, str] = {}
    decoded = map(pruner.decode, values)
    while len(rows) + len(undecodable) < len(values):
        try:
            rows.extend(decoded)
        except (ValueError, TypeError, RecursionError):
            position = len(rows) + len(undecodable)
            try:
                _decode(values[position])
                return None  # As with NaN, which msgspec refuses.
            except ValueError as error:
                undecodable[position] = str(error)
    texts = [value for at, value in enumerate(values) if at not in undecodable] if undecodable else list(values)
    if not rows or not meet_limits(texts, MAX_MESSAGE_BYTES):
        return None
    if (columns := pruner.build_columns(rows, texts, selection)) is None:
        return None
    if any(map(_may_spell_long_integers, columns)) and may_hold_long_integers(b"".join(texts)):
        return None
    content = PrunedRecords(pruner.shape, rows, texts, partial(_whole_records, selection.has_views))
    return build_table(columns, len(rows), "jsonl", content=content), undecodable


def _may_spell_long_integers(column: Column) -> bool:
    """msgspec keeps an integer beyond 64 bits exact, which makes its column one of texts and not of floats."""
    values, kinds = column
    if values.dtype == pl.List(pl.String):
        values = values.explode()
    elif kinds is None:
        return False
    return values.str.contains("[0-9]{19}").any()


def _whole_records(is_exact: bool, texts: Sequence[bytes]) -> list[dict[str, Any]]:
    """Of texts that are known to meet the limits."""
    try:
        records = list(map(orjson.loads, texts))
    except orjson.JSONDecodeError:
        records = list(map(parse_json, texts))
    return _exact(records, list(texts)) if is_exact else records


def _decode_whole(values: Sequence[bytes | None], selection: Selection) -> tuple[Table, dict[int, str]]:
    records = _decode_plain(values)
    undecodable = {}
    for position, value in enumerate(() if records else values):
        try:
            records.append(_decode(value))
        except ValueError as error:
            undecodable[position] = str(error)
    exact = records
    if selection.has_views:
        exact = _exact(records, [value for at, value in enumerate(values) if value and at not in undecodable])
    # Ordinary columns take an integer beyond 64 bits as a float, and so stay numbers.
    return build_table(record_columns(records, selection), len(records), "jsonl", exact), undecodable


def table_of_records(records: Iterable[dict[str, Any]], columns: Collection[str] | None = None) -> Table:
    """Of objects as `json.loads` gives them. Given `columns`, the frame may lack the others."""
    listed = list(records)
    return build_table(record_columns(listed, select(columns)), len(listed), "jsonl", listed)


def _exact(records: list[dict[str, Any]], texts: list[bytes]) -> list[dict[str, Any]]:
    """One search of all the texts spares most batches a search of each."""
    return list(map(with_long_integers, records, texts)) if may_hold_long_integers(b"".join(texts)) else records


def _decode_plain(values: Sequence[Any]) -> list[dict[str, Any]]:
    """All at once if each is a flat object of a permitted size, as in most batches; otherwise none."""
    try:
        joined = b"".join(values)
        if b"[" in joined or joined.count(b"{") != len(values) or max(map(len, values)) > MAX_RECORD_BYTES:
            return []
        records = list(map(orjson.loads, values))
    except (TypeError, ValueError):
        return []
    return records if set(map(type, records)) == {dict} else []


def _decode(value: bytes | None) -> dict[str, Any]:
    if not value:
        raise ValueError("the record has no value")
    if len(value) > MAX_MESSAGE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_MESSAGE_BYTES // 2**20} MiB for a record")
    record = parse_json(value)
    if type(record) is not dict:
        raise ValueError("not a JSON object")
    return record
