"""The part of Kafka's protocol that a consumer and a producer use.

A layout lists fields as `name:type`, then `=default` and `@first-last` version where needed. A request's layout ends
with the last field that matters here. The versions stop before topics are named by id.
"""

import re
import struct
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from typing import Any, NamedTuple

from prismadv.tables.wire.values import varint

Message = dict[str, Any]


class Api(NamedTuple):
    name: str
    versions: range
    flexible_from: int
    request: str
    response: str


_ACKNOWLEDGED = "topics:[ name:str partitions:[ index:i32 error:i16 ] ]"
API_VERSIONS = 18
APIS = {
    0: Api(
        "produce", range(3, 10), 9,
        "transaction:str acks:i16 timeout:i32 topics:[ name:str partitions:[ index:i32 records:bytes ] ]",
        "topics:[ name:str partitions:[ index:i32 error:i16 offset:i64 time:i64=-1 start:i64@5 errors:ints@8 "
        "message:null@8 ] ] throttle:i32",
    ),
    1: Api(
        "fetch", range(4, 13), 12,
        "replica:i32 wait:i32 least:i32 most:i32 isolation:i8 session:i32@7 epoch:i32@7 topics:[ name:str "
        "partitions:[ index:i32 epoch:i32@9 offset:i64 last_epoch:i32@12 start:i64@5 most:i32 ] ]",
        "throttle:i32 error:i16@7 session:i32@7 topics:[ name:str partitions:[ index:i32 error:i16 end:i64 "
        "stable:i64 start:i64@5 aborted:ints replica:i32=-1@11 records:bytes ] ]",
    ),
    2: Api(
        "list_offsets", range(1, 8), 6,
        "replica:i32 isolation:i8@2 topics:[ name:str partitions:[ index:i32 epoch:i32@4 time:i64 ] ]",
        "throttle:i32@2 topics:[ name:str partitions:[ index:i32 error:i16 time:i64=-1 offset:i64 epoch:i32=-1@4 ] ]",
    ),
    3: Api(
        "metadata", range(11), 9,
        "topics:[ id:uuid@10 name:str ]",
        "throttle:i32@3 brokers:[ node:i32 host:str port:i32 rack:null@1 ] cluster:str@2 controller:i32@1 "
        "topics:[ error:i16 name:str id:uuid@10 internal:i8@1 partitions:[ error:i16 index:i32 leader:i32 "
        "epoch:i32=-1@7 replicas:ints in_sync:ints offline:ints@5 ] rights:i32@8 ] rights:i32@8",
    ),
    8: Api(
        "commit", range(1, 9), 8,
        "group:str generation:i32 member:str instance:str@7 retention:i64@2-4 topics:[ name:str "
        "partitions:[ index:i32 offset:i64 epoch:i32@6 time:i64@1-1 note:str ] ]",
        f"throttle:i32@3 {_ACKNOWLEDGED}",
    ),
    9: Api(
        "committed", range(1, 8), 6,
        "group:str topics:[ name:str indexes:ints ]",
        "throttle:i32@3 topics:[ name:str partitions:[ index:i32 offset:i64 epoch:i32=-1@5 note:str error:i16 ] ] "
        "error:i16@2",
    ),
    10: Api("coordinator", range(4), 3, "", "throttle:i32@1 error:i16 message:null@1 node:i32 host:str port:i32"),
    11: Api(
        "join", range(8), 6,
        "group:str session:i32 rebalance:i32@1 member:str instance:str@5 type:str protocols:[ name:str wish:bytes ]",
        "throttle:i32@2 error:i16 generation:i32=1 type:str@7 protocol:str leader:str member:str "
        "members:[ member:str instance:null@5 wish:bytes ]",
    ),
    12: Api("agree", range(5), 4, "", "throttle:i32@1 error:i16"),  # Heartbeat
    13: Api("leave", range(5), 4, "", "throttle:i32@1 error:i16 members:ints@3"),
    14: Api(
        "sync", range(6), 4,
        "group:str generation:i32 member:str instance:str@3 type:str@5 protocol:str@5 "
        "shares:[ member:str share:bytes ]",
        "throttle:i32@1 error:i16 type:str@5 protocol:str@5 share:bytes",
    ),
    API_VERSIONS: Api("versions", range(5), 3, "", "error:i16 apis:[ key:i16 first:i16 last:i16 ] throttle:i32@1"),
    19: Api(
        "create", range(5), 5,
        "topics:[ name:str count:i32 copies:i16 places:[ index:i32 nodes:ints ] settings:[ name:str value:str ] ]",
        "throttle:i32@2 topics:[ name:str error:i16 message:null@1 ]",
    ),
    22: Api("agree", range(5), 2, "", "throttle:i32 error:i16 producer:i64=1 epoch:i16"),  # InitProducerId
    24: Api(
        "enlist", range(4), 3,
        "transaction:str producer:i64 epoch:i16 topics:[ name:str indexes:ints ]",
        f"throttle:i32 {_ACKNOWLEDGED}",
    ),
    25: Api("agree", range(4), 3, "", "throttle:i32 error:i16"),  # AddOffsetsToTxn
    26: Api("agree", range(4), 3, "", "throttle:i32 error:i16"),  # EndTxn
    28: Api(
        "commit", range(4), 3,
        "transaction:str group:str producer:i64 epoch:i16 generation:i32@3 member:str@3 instance:str@3 "
        "topics:[ name:str partitions:[ index:i32 offset:i64 epoch:i32@2 note:str ] ]",
        f"throttle:i32 {_ACKNOWLEDGED}",
    ),
}  # fmt: skip

_INTEGERS = {name: struct.Struct(f">{code}") for name, code in {"i8": "b", "i16": "h", "i32": "i", "i64": "q"}.items()}
_FIELD = re.compile(r"(\w+):(\w+|\[)(?:=(-?\d+))?(?:@(\d+)(?:-(\d+))?)?")
_UNSUPPORTED_VERSION = 35


class _Field(NamedTuple):
    name: str
    type: "str | tuple[_Field, ...]"
    default: int


class Request(NamedTuple):
    key: int
    version: int
    correlation: int
    body: Message

    @property
    def api(self) -> Api:
        return APIS[self.key]

    def answer(self, body: Message) -> bytes:
        version = self.version
        if version not in self.api.versions:
            version, body = 0, body | {"error": _UNSUPPORTED_VERSION}
        is_flexible = version >= self.api.flexible_from
        head = struct.pack(">i", self.correlation) + b"\0" * (is_flexible and self.key != API_VERSIONS)
        frame = head + b"".join(_written(_layout(self.api.response, version), body, is_flexible))
        return struct.pack(">i", len(frame)) + frame


def read_request(frame: bytes) -> Request:
    """Raises `ValueError` for what is not served."""
    try:
        key, version, correlation = struct.unpack_from(">hhi", frame)
        if key == API_VERSIONS:
            return Request(key, version, correlation, {})
        if key not in APIS or version not in APIS[key].versions:
            raise ValueError(f"version {version} of request {key}")
        source, is_flexible = BytesIO(frame[8:]), version >= APIS[key].flexible_from
        source.read(max(0, _read_size(source, "i16", False)))  # The client's name.
        if is_flexible:
            _skip_tags(source)
        return Request(key, version, correlation, _read(_layout(APIS[key].request, version), source, is_flexible))
    except (struct.error, IndexError) as error:
        raise ValueError("a malformed request") from error


def read_varint(source: BytesIO) -> int:
    number = shift = 0
    while (byte := source.read(1)[0]) > 127:
        number, shift = number | (byte & 127) << shift, shift + 7
    return number | byte << shift


@cache
def _layout(text: str, version: int) -> tuple[_Field, ...]:
    def fields(words: Iterator[str]) -> Iterator[_Field]:
        while found := _FIELD.fullmatch(next(words, "]")):
            name, kind, default, first, last = found.groups()
            field = _Field(name, tuple(fields(words)) if kind == "[" else kind, int(default or 0))
            if int(first or 0) <= version <= int(last or version):
                yield field

    return tuple(fields(iter(text.split())))


def _read(layout: tuple[_Field, ...], source: BytesIO, is_flexible: bool) -> Message:
    message: Message = {}
    for name, kind, _ in layout:
        if isinstance(kind, tuple):
            message[name] = []
            for _ in range(_read_size(source, "i32", is_flexible)):
                message[name].append(_read(kind, source, is_flexible))
                if is_flexible:
                    _skip_tags(source)
        elif kind in _INTEGERS:
            message[name] = _INTEGERS[kind].unpack(source.read(_INTEGERS[kind].size))[0]
        elif kind == "uuid":
            source.read(16)
        elif kind == "ints":
            message[name] = [_read_size(source, "i32", False) for _ in range(_read_size(source, "i32", is_flexible))]
        else:
            content = source.read(max(0, _read_size(source, "i16" if kind == "str" else "i32", is_flexible)))
            message[name] = content.decode(errors="replace") if kind == "str" else content
    return message


def _read_size(source: BytesIO, kind: str, is_flexible: bool) -> int:
    return read_varint(source) - 1 if is_flexible else int(_INTEGERS[kind].unpack(source.read(_INTEGERS[kind].size))[0])


def _skip_tags(source: BytesIO) -> None:
    for _ in range(read_varint(source)):
        read_varint(source)
        source.read(read_varint(source))


def _written(layout: tuple[_Field, ...], message: Message, is_flexible: bool) -> Iterator[bytes]:
    for name, kind, default in layout:
        value = message.get(name)
        if isinstance(kind, tuple) or kind == "ints":
            yield _size(len(value or ()), "i32", is_flexible)
            for item in value or ():
                yield from _written(kind, item, is_flexible) if isinstance(kind, tuple) else [struct.pack(">i", item)]
        elif kind in _INTEGERS:
            yield _INTEGERS[kind].pack(default if value is None else value)
        elif kind == "uuid":
            yield bytes(16)
        elif kind == "null":
            yield _size(-1, "i16", is_flexible)
        else:
            content = value.encode() if isinstance(value, str) else value or b""
            yield _size(len(content), "i16" if kind == "str" else "i32", is_flexible) + content
    yield b"\0" * is_flexible


def _size(size: int, kind: str, is_flexible: bool) -> bytes:
    return varint(size + 1) if is_flexible else _INTEGERS[kind].pack(size)
