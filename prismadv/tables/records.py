"""JSON objects, as Kafka records and the lines of a JSON Lines file carry them."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import orjson

from prismadv.errors import InputError
from prismadv.tables.cells import record_columns
from prismadv.tables.names import select
from prismadv.tables.table import Table, build_table

MAX_RECORD_BYTES = 2**20
MAX_NESTING = 32

TOO_LARGE = f"larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB for a record"
_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"


def decode_records(
    values: Sequence[bytes | None], columns: Collection[str] | None = None
) -> tuple[Table, dict[int, str]]:
    """The table of the decodable records in order, and for each other record's position the reason."""
    records = _decode_plain(values)
    undecodable = {}
    for position, value in enumerate(() if records else values):
        try:
            records.append(_decode(value))
        except ValueError as error:
            undecodable[position] = str(error)
    return build_table(record_columns(records, select(columns)), len(records), "jsonl"), undecodable


def read_json_lines(lines: Iterable[str]) -> Table:
    records = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip() or len(line) > MAX_RECORD_BYTES:
                records.append(_decode(line.rstrip("\r\n").encode()))
        except ValueError as error:
            raise InputError(f"line {number} is {error} (JSON Lines has one object a line)") from None
    return build_table(record_columns(records, select(None)), len(records), "jsonl")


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
    if len(value) > MAX_RECORD_BYTES:
        raise ValueError(TOO_LARGE)
    try:
        record = orjson.loads(value)
    except orjson.JSONDecodeError as error:
        record = _decode_with_nan(value, error)
    if type(record) is not dict:
        raise ValueError("not a JSON object")
    # Most records are flat, and the two searches tell so faster than a walk.
    if (value.rfind(b"{") > 0 or value.find(b"[") > 0) and _is_too_deep(record):
        raise ValueError(_TOO_DEEP)
    return record


def _decode_with_nan(value: bytes, error: orjson.JSONDecodeError) -> Any:
    """Python's own encoder writes NaN and Infinity, which strict JSON lacks."""
    try:
        record = json.loads(value.decode())
        orjson.dumps(record)  # Refuses lone surrogates, which no column can hold.
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except (ValueError, orjson.JSONEncodeError):
        raise ValueError(f"not valid JSON: {error.msg}") from None
    return record


def _is_too_deep(record: dict[str, Any]) -> bool:
    level: list[Any] = [record]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
