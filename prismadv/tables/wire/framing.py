"""Where a record names its schema: in its first bytes, or in a header."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from prismadv.tables.wire.errors import UnusableSchema


@dataclass(frozen=True)
class GlobalId:
    """Apicurio's number for a version. Its Confluent-compatible API counts contents instead."""

    number: int

    def __str__(self) -> str:
        return f"with global id {self.number}"


Headers = Sequence[tuple[str, bytes | None]] | None
SchemaId = int | UUID | GlobalId

_NO_ID = "the record has no schema id"
_CONFLUENT_ID = "__value_schema_id"
_GLOBAL_ID, _CONTENT_ID = "apicurio.value.globalId", "apicurio.value.contentId"
_APICURIO_IDS = (_GLOBAL_ID, _CONTENT_ID, "apicurio.value.artifactId", "apicurio.value.contentHash")


def is_framed(value: bytes) -> bool:
    """A zero byte stands before a number, and a one before a GUID. No JSON text begins with either."""
    return value[:1] == b"\0" or (value[:1] == b"\1" and len(value) >= 17)


def needs_registry(value: bytes | None, record_headers: Headers = None) -> bool:
    if value is None or not record_headers:
        return value is not None and is_framed(value)
    last = dict(record_headers)
    return is_framed(value) or last.get(_CONFLUENT_ID) is not None or _is_apicurios(value, last)


def unframe(value: bytes, headers: Headers) -> tuple[SchemaId, bytes] | bytes | str:
    """The schema's id and the payload, or a plain value as it is, or why the record is neither."""
    if headers:
        last = dict(headers)  # Of a repeated header, Java's deserializers take the last.
        if (head := last.get(_CONFLUENT_ID)) is not None:
            return _split(head, value)  # It holds just what would otherwise stand before the payload.
        if _is_apicurios(value, last):
            return _split_apicurios(value, last)
    return _split(value, b"") if is_framed(value) else value


def _split(head: bytes, rest: bytes) -> tuple[SchemaId, bytes] | str:
    if head[:1] == b"\0" and len(head) >= 5:
        return int.from_bytes(head[1:5]), head[5:] + rest
    if head[:1] == b"\1" and len(head) >= 17:
        return UUID(bytes=head[1:17]), head[17:] + rest
    return _NO_ID


def _is_binary_avro(headers: Mapping[str, bytes | None]) -> bool:
    return headers.get("apicurio.value.encoding") == b"BINARY"


def _is_apicurios(value: bytes, headers: Mapping[str, bytes | None]) -> bool:
    """Under these headers JSON travels bare, and is read as any other."""
    return any(map(headers.get, _APICURIO_IDS)) and (_is_binary_avro(headers) or value[:1] != b"{")


def _split_apicurios(value: bytes, headers: Mapping[str, bytes | None]) -> tuple[SchemaId, bytes] | str:
    head = headers.get(_CONTENT_ID) or headers.get(_GLOBAL_ID)
    if not head or not _is_binary_avro(headers):
        raise UnusableSchema("Apicurio's headers are read only for Avro with a global id or a content id")
    if len(head) != 8:
        return _NO_ID
    number = int.from_bytes(head)
    return number if headers.get(_CONTENT_ID) else GlobalId(number), value
