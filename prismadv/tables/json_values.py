"""JSON texts as Python values, and back."""

import json
import re
import sys
from collections.abc import Sequence
from itertools import compress
from typing import Any

import orjson

from prismadv.errors import raises

MAX_RECORD_BYTES = 2**20
TOO_LARGE = f"larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB for a record"
MAX_NESTING = 32

# So that the several searches find their block in the processor's cache.
_TEXTS_A_BLOCK = 128
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_AS_BRACES = bytes.maketrans(b"[]", b"{}")
_ESCAPE, _QUOTED = re.compile(rb'\\[\\"]'), re.compile(rb'"[^"]*"')
_NO_OPENERS = bytes(set(range(256)) - set(b"{[\0"))
_NO_MARKS = bytes(set(range(256)) - set(b'{}[]"'))


def parse_json(text: bytes) -> Any:
    """Raises a ValueError that says what the text is instead. An integer beyond 64 bits comes as a float."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        value = _parse_with_nan(text, error)
    # Most records are flat, and the two searches tell so faster than a walk.
    if (text.rfind(b"{") > 0 or text.rfind(b"[") > 0) and _is_too_deep(value):
        raise ValueError(TOO_DEEP)
    return value


def meet_limits(texts: Sequence[bytes], max_bytes: int) -> bool:
    """Whether `parse_json` is sure to take all of these objects, which have JSON's syntax."""
    return all(_meet_limits(texts[at : at + _TEXTS_A_BLOCK], max_bytes) for at in range(0, len(texts), _TEXTS_A_BLOCK))


def _meet_limits(texts: Sequence[bytes], max_bytes: int) -> bool:
    joined, longest = b"\0".join(texts), max(map(len, texts))
    most_digits = sys.get_int_max_str_digits()
    if longest > max_bytes or not _is_utf8(joined):
        return False
    if 0 < most_digits < longest and b"0" * most_digits in joined.translate(_DIGITS_AS_ZERO):
        return False
    if b"[" not in joined and joined.count(b"{") < len(texts) + MAX_NESTING:
        return True
    # Only a record with many brackets can be deep. JSON has no NUL, so that parts the records.
    openers = joined.translate(_AS_BRACES, _NO_OPENERS).split(b"\0")
    return _is_shallow(b"".join(compress(texts, map(MAX_NESTING.__lt__, map(len, openers)))))


def _is_utf8(text: bytes) -> bool:
    return text.isascii() or not raises(UnicodeDecodeError, text.decode)


def _is_shallow(text: bytes) -> bool:
    """Keeps the brackets that stand outside strings, and takes off the innermost pairs, a level a turn."""
    marks = (_ESCAPE.sub(b"", text) if b"\\" in text else text).translate(_AS_BRACES, _NO_MARKS)
    # Two quotes in a row leave every bracket on the side where it was.
    brackets = _QUOTED.sub(b"", marks.replace(b'""', b""))
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"{}", b"")
    return not brackets


def may_hold_long_integers(text: bytes) -> bool:
    digits = text.translate(_DIGITS_AS_ZERO)
    return b"0" * 19 in digits and (b"0" * 20 in digits or b"-" + b"0" * 19 in digits)


def with_long_integers(value: Any, text: bytes) -> Any:
    """What `parse_json` made of the text, with every integer exact."""
    try:
        return json.loads(text.decode()) if may_hold_long_integers(text) else value
    except (RecursionError, ValueError):
        # A repeated key can hide a deep value from the check of the depth, and Python limits an integer's digits.
        return value


def json_text(value: object) -> str:
    try:
        return orjson.dumps(value, default=str).decode()
    except orjson.JSONEncodeError:
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)


def _parse_with_nan(text: bytes, error: orjson.JSONDecodeError) -> Any:
    """Python's own encoder writes NaN and Infinity, which strict JSON lacks."""
    try:
        value = json.loads(text.decode(), parse_int=_number)
        json_text(value).encode()  # Refuses lone surrogates, which no column can hold.
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except ValueError:
        raise ValueError(f"not valid JSON: {error.msg}") from None
    return value


def _number(digits: str) -> int | float:
    """As orjson reads an integer, so that a value does not depend on its neighbours."""
    return exact if -(2**63) <= (exact := int(digits)) < 2**64 else float(digits)


def _is_too_deep(value: Any) -> bool:
    level: list[Any] = [value] if type(value) is dict or type(value) is list else []
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
