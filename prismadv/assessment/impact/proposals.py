"""A proposal's file: records in any format of a batch or as one JSON document, or else a schema."""

from pathlib import Path
from typing import Any

from prismadv.assessment.impact.allowed import Schema
from prismadv.errors import InputError
from prismadv.evidence.schemas import load_shape, schema_language
from prismadv.suites.suite import InputOptions
from prismadv.tables import Table, read_table, table_of_records
from prismadv.tables.json_values import parse_json
from prismadv.tables.records import MAX_MESSAGE_BYTES


def read_schema(file: str, entry: str | None) -> Schema:
    return Schema(load_shape(file, entry), schema_language(Path(file)))


def read_records(file: str, options: InputOptions) -> Table:
    document = _document(file)
    records = [document] if type(document) is dict else document
    if type(records) is list and all(type(record) is dict for record in records):
        table = table_of_records(records)
    else:
        table = read_table(file, options)
    if not table.rows:
        raise InputError(f"{file} holds no records")
    return table


def _document(file: str) -> Any:
    """The content of a `.json` file that is one value, as a fixture usually is; otherwise None."""
    path = Path(file)
    try:
        if path.suffix.lower() == ".json" and path.is_file() and path.stat().st_size <= MAX_MESSAGE_BYTES:
            return parse_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except (OSError, ValueError):
        pass  # Reading it as a batch reports the cause.
    return None
