"""An event that is too large for one record travels compressed, in parts. The last part has the event's own key."""

import base64
import gzip
import hashlib
import re
import time
import zlib
from typing import Literal, NamedTuple
from uuid import uuid4

from pydantic import Field

from prismadv.documents import Document
from prismadv.errors import InputError, or_none, validation_errors
from prismadv.suites.suite import MAX_SUITE_BYTES

MAX_EVENT_BYTES = MAX_SUITE_BYTES + 2**20
# With its key and Kafka's framing this stays under a million bytes, librdkafka's default limit.
MAX_PLAIN_BYTES = 960_000
PART_KEY_PREFIX = b"~part/"

_PART_BYTES = 700_000
_MAX_PARTS = MAX_EVENT_BYTES // _PART_BYTES + 1
_MAX_WAITING_PARTS = 2 * _MAX_PARTS
_PART = re.compile(rb'\s*\{\s*"part_of"')


class EventPart(Document):
    """A piece of a large event. `part_of` must be the object's first key, by which readers tell it from an event."""

    part_of: str = Field(pattern=r"^[0-9a-f]{32}$", description="Random, and new each time that an event is written.")
    format: Literal[1] = 1
    index: int = Field(ge=0, lt=_MAX_PARTS, description="All but the last have the key `~part/<part_of>/<index>`.")
    count: int = Field(ge=1, le=_MAX_PARTS)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$", description="Of the whole event's JSON.")
    data: str = Field(max_length=MAX_PLAIN_BYTES, description="In base64, this piece of the event's JSON in gzip.")


class PartsError(InputError):
    """An event cannot be put together from its parts."""


def split(key: bytes, value: bytes) -> list[tuple[bytes, bytes]]:
    """The keys and values to write, in this order and to one partition. A small event stays as it is."""
    if len(value) <= MAX_PLAIN_BYTES:
        return [(key, value)]
    if len(value) > MAX_EVENT_BYTES:
        raise PartsError(f"the event is over the limit of {MAX_EVENT_BYTES // 2**20} MiB")
    packed, digest = gzip.compress(value, compresslevel=6, mtime=0), hashlib.sha256(value).hexdigest()
    # Keys that no other write has: an interrupted write must not spoil the event that it was to replace.
    name, starts, records = uuid4().hex, range(0, len(packed), _PART_BYTES), []
    for index, start in enumerate(starts):
        data = base64.b64encode(packed[start : start + _PART_BYTES]).decode()
        part = EventPart(part_of=name, index=index, count=len(starts), sha256=digest, data=data)
        records.append((key if start == starts[-1] else part_key(name, index), part.model_dump_json().encode()))
    return records


def part_key(name: str, index: int) -> bytes:
    return PART_KEY_PREFIX + f"{name}/{index}".encode()


def is_part_key(key: bytes | None) -> bool:
    return key is not None and key.startswith(PART_KEY_PREFIX)


def part_in(value: bytes | None) -> EventPart | None:
    """None for a plain event or a tombstone."""
    if value is None or not _PART.match(value):
        return None
    with validation_errors("a part of a large event is not valid", PartsError):
        return EventPart.model_validate_json(value)


class _Waiting(NamedTuple):
    data: str
    offset: int
    seen: float


class Joiner:
    """Puts one partition's events together. It holds the parts of two of the largest, and drops the oldest."""

    def __init__(self) -> None:
        self._waiting: dict[bytes, _Waiting] = {}

    def keep(self, key: bytes, value: bytes | None, offset: int) -> None:
        """Take a record that has a part's key. One that is not valid shows later, as a missing part."""
        self._waiting.pop(key, None)
        part = or_none(PartsError, part_in, value)
        if part is not None and key == part_key(part.part_of, part.index):
            self._waiting[key] = _Waiting(part.data, offset, time.monotonic())
            if len(self._waiting) > _MAX_WAITING_PARTS:
                del self._waiting[next(iter(self._waiting))]

    def whole(self, value: bytes | None) -> bytes | None:
        """The event, given the value of a record with any other key."""
        if (last := part_in(value)) is None:
            return value
        found = [self._waiting.pop(part_key(last.part_of, index), None) for index in range(last.count - 1)]
        if None in found:
            raise PartsError(f"{found.count(None)} of a large event's {last.count} parts are missing")
        unpacker = zlib.decompressobj(wbits=31)
        try:
            pieces = [*(part.data for part in found if part), last.data]
            packed = b"".join(base64.b64decode(piece, validate=True) for piece in pieces)
            event = unpacker.decompress(packed, MAX_EVENT_BYTES + 1)
        except (ValueError, zlib.error) as error:
            raise PartsError("a large event's parts are not gzip in base64") from error
        if len(event) > MAX_EVENT_BYTES:
            raise PartsError(f"a large event is over the limit of {MAX_EVENT_BYTES // 2**20} MiB")
        if hashlib.sha256(event).hexdigest() != last.sha256:
            raise PartsError("a large event does not match its checksum")
        return event

    def first_waiting(self, seconds: float) -> int | None:
        """The offset of the first part that came within so many seconds and still awaits its event."""
        since = time.monotonic() - seconds
        return min((part.offset for part in self._waiting.values() if part.seen > since), default=None)
