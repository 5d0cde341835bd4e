"""Avro schemas, JSON Schemas and `.proto` files, read into one tree that describes a record as the gate sees it."""

from os import PathLike
from pathlib import Path

from prismadv.errors import TaskError
from prismadv.evidence.schemas.avro import read_avro
from prismadv.evidence.schemas.files import SchemaFiles, language_in
from prismadv.evidence.schemas.json_schema import read_json_schema
from prismadv.evidence.schemas.protobuf import read_protobuf
from prismadv.evidence.schemas.tree import Shape

_READERS = {"Avro": read_avro, "JSON Schema": read_json_schema, "Protobuf": read_protobuf}


def load_shape(path: str | PathLike[str], entry: str | None = None, *, reader: bool = False) -> Shape:
    """What a record that is written with this schema may be; or, for a `reader`, all that it can take.

    `entry` names the record's message, type or definition. Other files are read from the schema's folder and below.
    """
    return read_shape(SchemaFiles.on_disk(Path(path)), entry, reader=reader)


def read_shape(files: SchemaFiles, entry: str | None = None, *, reader: bool = False) -> Shape:
    if (language := language_in(files.main, files.texts[files.main])) is None:
        raise TaskError(f"{files.main} is no Avro schema, JSON Schema or .proto file")
    try:
        shape = _READERS[language](files, entry, reader)
    except RecursionError:
        raise TaskError(f"{files.main} is nested too deeply") from None
    if "object" not in shape.kinds:
        raise TaskError(f"{files.main} describes no object, and every record is one")
    return shape
