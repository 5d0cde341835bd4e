"""Kafka's batches of records, to and from bytes."""

import struct
import time
from collections.abc import Iterator, Sequence
from functools import cache
from io import BytesIO
from typing import NamedTuple

import pyarrow

from prismadv.evidence.probing.kafka.wire import read_varint
from prismadv.tables.wire.values import varint

_HEAD, _CODEC_AT = 61, 22
_CODECS = {1: "gzip", 2: "snappy", 3: "lz4", 4: "zstd"}
_JAVA_SNAPPY = b"\x82SNAPPY\0"


class Written(NamedTuple):
    """A record that the consumer produced."""

    topic: str
    key: bytes
    value: bytes
    headers: tuple[tuple[str, bytes], ...] = ()


def build_batch(records: Sequence[tuple[bytes, bytes]]) -> bytes:
    """Of keys and values."""
    bodies = (b"\0\0" + varint(2 * at) + _sized(key) + _sized(value) + b"\0" for at, (key, value) in enumerate(records))
    now = int(time.time() * 1000)
    checked = struct.pack(">hiqqqhii", 0, len(records) - 1, now, now, -1, -1, -1, len(records))
    checked += b"".join(map(_sized, bodies))
    return struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, _crc32c(checked)) + checked


def split_batches(content: bytes) -> Iterator[bytes]:
    while len(content) >= _HEAD:
        end = 12 + int.from_bytes(content[8:12])
        yield content[:end]
        content = content[end:]


def read_batch(topic: str, batch: bytes) -> list[Written]:
    codec = _CODECS.get(batch[_CODEC_AT] & 7)
    source, records = BytesIO(_inflated(batch[_HEAD:], codec) if codec else batch[_HEAD:]), []
    for _ in range(int.from_bytes(batch[_HEAD - 4 : _HEAD])):
        for _field in ("length", "attributes", "time", "offset"):
            read_varint(source)
        key, value = _read_sized(source), _read_sized(source)
        headers = [(_read_sized(source), _read_sized(source)) for _ in range(read_varint(source) // 2)]
        records.append(Written(topic, key, value, tuple((k.decode(errors="replace"), v) for k, v in headers)))
    return records


def _sized(content: bytes) -> bytes:
    """Sizes are doubled, and an odd one stands for null."""
    return varint(2 * len(content)) + content


def _read_sized(source: BytesIO) -> bytes:
    return source.read(read_varint(source) // 2)


def _crc32c(content: bytes) -> int:
    crc, table = 0xFFFFFFFF, _crc_table()
    for byte in content:
        crc = table[(crc ^ byte) & 255] ^ crc >> 8
    return crc ^ 0xFFFFFFFF


@cache
def _crc_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [value >> 1 ^ 0x82F63B78 * (value & 1) for value in table]
    return table


def _inflated(content: bytes, codec: str) -> bytes:
    if codec != "snappy":
        return bytes(pyarrow.CompressedInputStream(pyarrow.BufferReader(content), codec).read())
    blocks = [content]
    if content.startswith(_JAVA_SNAPPY):
        source = BytesIO(content[16:])
        blocks = list(iter(lambda: source.read(int.from_bytes(source.read(4))), b""))
    return b"".join(pyarrow.decompress(block, read_varint(BytesIO(block)), codec, asbytes=True) for block in blocks)
