"""Avro schemas, JSON Schemas and `.proto` files, read into one tree that describes a record as the gate sees it."""

from os import PathLike
from pathlib import Path

from prismadv.evidence.schemas.files import SchemaFiles, SchemaLanguage, schema_language
from prismadv.evidence.schemas.reading import read_shape
from prismadv.evidence.schemas.tree import ANY_KIND, Bound, Condition, Field, Loss, Shape

__all__ = [
    "ANY_KIND",
    "Bound",
    "Condition",
    "Field",
    "Loss",
    "SchemaFiles",
    "SchemaLanguage",
    "Shape",
    "load_shape",
    "read_shape",
    "schema_language",
]


def load_shape(path: str | PathLike[str], entry: str | None = None, *, reader: bool = False) -> Shape:
    """What a record that is written with this schema may be; or, for a `reader`, all that it can take.

    `entry` names the record's message, type or definition. Other files are read from the schema's folder and below.
    """
    return read_shape(SchemaFiles.on_disk(Path(path)), entry, reader=reader)
