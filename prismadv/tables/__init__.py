"""Batches from files, Kafka records and in-memory tables, in the one form that engines measure."""

from prismadv.tables.files import read_sample, read_table
from prismadv.tables.memory import as_table
from prismadv.tables.records import decode_records, table_of_records
from prismadv.tables.table import Table

__all__ = ["Table", "as_table", "decode_records", "read_sample", "read_table", "table_of_records"]
