"""Decoded values as JSON text, within the limits of a JSON record."""

import base64
import math
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import orjson

from prismadv.tables.json_values import MAX_NESTING, MAX_RECORD_BYTES, TOO_DEEP, TOO_LARGE
from prismadv.tables.wire.errors import Undecodable

# Converting a longer one takes quadratic time.
MAX_DECIMAL_BYTES = 512
NANOS_A_DAY = 86_400 * 10**9
_EPOCH = date(1970, 1, 1)
_DAYS_IN_400_YEARS = 146_097


class Budget:
    """A few bytes can stand for any amount of JSON, so a walk counts at least what it would write."""

    def __init__(self) -> None:
        self._left = MAX_RECORD_BYTES

    def spend(self, size: int, depth: int) -> None:
        self._left -= size
        if depth > MAX_NESTING:
            raise Undecodable(TOO_DEEP)
        if self._left < 0:
            raise Undecodable(TOO_LARGE)


def varint(number: int) -> bytes:
    """Seven bits a byte, the lowest first, as Avro and Kafka write a number that is not negative."""
    written = bytearray()
    while number > 127:
        written.append(number & 127 | 128)
        number >>= 7
    return bytes([*written, number])


def to_decimal(unscaled: bytes, scale: int) -> Decimal:
    if len(unscaled) > MAX_DECIMAL_BYTES:
        raise Undecodable(f"a decimal is longer than the limit of {MAX_DECIMAL_BYTES} bytes")
    return Decimal(f"{int.from_bytes(unscaled, signed=True)}E{-scale}")


def date_text(days: int) -> str:
    """Python's calendar ends with 9999, and "never" is often the largest number. ISO 8601 signs such a year."""
    cycles, days = divmod(days, _DAYS_IN_400_YEARS)
    day = _EPOCH + timedelta(days)
    year = day.year + 400 * cycles
    return (f"{year:04}" if 0 <= year <= 9999 else f"{year:+05}") + day.isoformat()[4:]


def time_text(nanos: int) -> str:
    seconds, nanos = divmod(nanos, 10**9)
    fraction = f".{nanos:09}".removesuffix("000") if nanos else ""
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"


def timestamp_text(nanos: int, zone: str = "+00:00") -> str:
    days, nanos = divmod(nanos, NANOS_A_DAY)
    return f"{date_text(days)}T{time_text(nanos)}{zone}"


def to_text(record: object) -> bytes:
    return orjson.dumps(_plain(record))


def _plain(value: Any) -> object:
    """orjson itself writes NaN as null."""
    kind = type(value)
    if kind is dict:
        return {name: _plain(child) for name, child in value.items()}
    if kind is list:
        return [_plain(child) for child in value]
    if kind is float and math.isinf(value):
        # As null it would pass a range check. This is valid JSON, and is read as infinity.
        return orjson.Fragment("1e999" if value > 0 else "-1e999")
    if kind is Decimal:
        return orjson.Fragment(str(value))
    return base64.b64encode(value).decode() if kind is bytes else value
