"""The headers that the gate appends to each record. All values are UTF-8 text."""

from collections.abc import Sequence
from operator import call
from typing import Any, NamedTuple

from confluent_kafka import Message

from prismadv.errors import InputError

BATCH = "prismadv.batch"
# The format's version and the three numbers of a `Place`. They share a header because each header costs throughput.
PLACE = "prismadv.place"
PLACE_TEMPLATE = b"1 %d %d %d"
# For a stub that stands in for a record. Earlier releases stop at it, and so never deliver it as the record.
STUB_TEMPLATE = b"1s %d %d %d"
# The gate appends the two above to every record, after any others.
STAMPED = 2
# On a source record whose value is a `BatchReference`.
REFERENCE = "prismadv.reference"
# On a delivered record that could not be checked: the cause.
UNVALIDATED = "prismadv.unvalidated"
# On a record that was released from quarantine: when.
RELEASED = "prismadv.released"
# Follows a record's own headers if the last of them would pass for one of the two above.
OWN_END = "prismadv.own-end"
# On a record whose timestamp was 0. Kafka's C client takes that for "now", so the copy has 1.
TIMESTAMP = "prismadv.timestamp"
# On quarantined records only.
CHECKS = "prismadv.checks"
REASON = "prismadv.reason"
SUITE = "prismadv.suite"

# Takes the place of headers that could not be read.
_UNREADABLE: Any = ()


class Place(NamedTuple):
    """A record's offset in the source, and where it stands among those that one topic received of its batch."""

    batch: str
    offset: int
    position: int
    size: int


def read(message: Message) -> list[tuple[str, bytes | None]] | None:
    """None if a header's name is not UTF-8. Never call `message.headers()`: on such a record it crashes the process."""
    try:
        # The client returns a list with holes and leaves an error set. Once warm, a direct call would not notice.
        found: Any = call(message.headers)
    except (SystemError, UnicodeDecodeError):
        # The message has kept that list, and would hand it out on the next call.
        message.set_headers(_UNREADABLE)
        return None
    return None if found is _UNREADABLE else found or []


def read_each(messages: Sequence[Message]) -> list[Any] | None:
    """Each record's headers or None, at once. None if some cannot be read; `read` then tells whose."""
    found: list[Any] = []
    try:
        found.extend(map(Message.headers, messages))
    except (SystemError, UnicodeDecodeError):
        messages[len(found)].set_headers(_UNREADABLE)
        return None
    return None if _UNREADABLE in found else found


def mark(message: Message, name: str) -> str | None:
    """The gate's own `UNVALIDATED` or `RELEASED`, and not one that the record brought along."""
    found = read(message) or []
    if len(found) <= STAMPED or found[-STAMPED - 1][0] != name:
        return None
    value = found[-STAMPED - 1][1] or b""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def is_stub(message: Message) -> bool:
    """By the last header, which no producer of the source can choose."""
    name, value = (read(message) or [("", None)])[-1]
    return name == PLACE and (value or b"").startswith(b"1s ")


def batch_id(source: str, partition: int, first_offset: int, last_offset: int) -> str:
    return f"{source}:{partition}:{first_offset}-{last_offset}"


def released_part_id(batch: str, part: int = 1) -> str:
    """For released records that are not the batch which was judged, so that their outcome joins no verdict."""
    return f"{batch}/released" + (f"-{part}" if part > 1 else "")


def place_of(message: Message) -> Place | None:
    """None for a record that the gate did not write. One in another format is an error: to skip it would lose it."""
    # The last of each name counts: a record may have brought such headers from its source.
    headers = {name: value for name, value in dict(read(message) or ()).items() if isinstance(value, bytes)}
    stated, *numbers = headers.get(PLACE, b"1").split(b" ")
    if stated not in (b"1", b"1s"):
        raise InputError(
            f"offset {message.offset()} of {message.topic()} has headers in format "
            f"{stated[:20].decode(errors='replace')!r}, which this release cannot read: upgrade prismadv"
        )
    try:
        place = Place(headers[BATCH].decode(), *map(int, numbers))
    except (KeyError, TypeError, ValueError):
        return None
    return place if 0 <= place.position < place.size else None
