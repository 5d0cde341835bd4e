"""Batches from files, Kafka records and in-memory tables, in the one form that engines measure."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prismadv.tables.files import read_sample, read_table
    from prismadv.tables.memory import as_table
    from prismadv.tables.records import decode_records, table_of_records
    from prismadv.tables.table import Table

__all__ = ["Table", "as_table", "decode_records", "read_sample", "read_table", "table_of_records"]
_MODULES = dict(zip(__all__, ["table", "memory", "records", "files", "files", "records"], strict=True))


def __getattr__(name: str) -> object:
    """On first use, since a consumer's client needs `wire` and no Polars."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
