"""From a schema's files to its shape."""

from prismadv.errors import TaskError
from prismadv.evidence.schemas.avro import read_avro
from prismadv.evidence.schemas.files import SchemaFiles, language_in
from prismadv.evidence.schemas.json_schema import read_json_schema
from prismadv.evidence.schemas.protobuf import read_protobuf
from prismadv.evidence.schemas.tree import Shape

_READERS = {"Avro": read_avro, "JSON Schema": read_json_schema, "Protobuf": read_protobuf}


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
