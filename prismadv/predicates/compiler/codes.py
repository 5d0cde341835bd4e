"""Functions that decode, digest or compare whole strings. Polars lacks them, so they run in Python."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

from prismadv.predicates.compiler.coercion import exactly, in_python
from prismadv.predicates.compiler.strings import literal_text
from prismadv.predicates.compiler.types import BIGINT, BOOLEAN, INT, STRING, Type, array_type
from prismadv.predicates.compiler.values import Function, Value
from prismadv.predicates.json_text import as_text, read_json, read_json_path, text_at

MAX_EDIT_CELLS = 250_000

# H and W, marked 7, do not separate two letters of one sound, as a vowel does.
_SOUNDS = dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "01230127022455012623017202", strict=True))


def _edit_distance(first: str, second: str) -> int | None:
    if len(first) * len(second) > MAX_EDIT_CELLS:
        return None
    row = list(range(len(second) + 1))
    for count, letter in enumerate(first, 1):
        above, row = row, [count]
        for place, other in enumerate(second):
            row.append(min(row[place] + 1, above[place + 1] + 1, above[place] + (letter != other)))
    return row[-1]


def _soundex(text: str) -> str:
    letters = text.encode().upper().decode("latin-1")
    if letters[:1] not in _SOUNDS:
        return text
    code, last = letters[0], _SOUNDS[letters[0]]
    for sound in (_SOUNDS.get(letter, "0") for letter in letters[1:]):
        if sound != "7":
            code += sound if sound not in ("0", last) else ""
            last = sound
    return code.ljust(4, "0")[:4]


def _passes_luhn(text: str) -> bool:
    if not text.isdecimal():
        return False
    return sum(sum(divmod(int(digit) << place % 2, 10)) for place, digit in enumerate(reversed(text))) % 10 == 0


def _place_in_set(item: str, listed: str) -> int:
    members = listed.split(",")
    return members.index(item) + 1 if item in members else 0


def _digest(algorithm: str, value: Value) -> Value:
    def digest(text: str) -> str:
        return hashlib.new(algorithm, text.encode(), usedforsecurity=False).hexdigest()

    return in_python([STRING], STRING, digest)(exactly(value, STRING))


def _json_at(value: Value, path: Value) -> Value:
    return in_python([STRING], STRING, partial(text_at, path=read_json_path(literal_text(path))))(value)


def _of_json(kind: type, result: Type, read: Callable[[Any], object]) -> Function:
    """It gives null unless the text holds JSON of this kind."""
    return in_python([STRING], result, lambda text: read(found) if isinstance(found := read_json(text), kind) else None)


FUNCTIONS: dict[str, Function] = {
    "chr": in_python([BIGINT], STRING, lambda code: chr(code % 256) if code >= 0 else ""),
    "levenshtein": in_python([STRING, STRING], INT, _edit_distance),
    "soundex": in_python([STRING], STRING, _soundex),
    "luhn_check": in_python([STRING], BOOLEAN, _passes_luhn),
    "find_in_set": in_python([STRING, STRING], INT, _place_in_set),
    "md5": partial(_digest, "md5"),
    "sha1": partial(_digest, "sha1"),
    "sha2": lambda value, bits: _digest(f"sha{int(bits.constant) or 256}", value),
    "get_json_object": _json_at,
    "from_json": lambda value, _: _of_json(list, array_type(STRING), lambda items: list(map(as_text, items)))(value),
    "json_array_length": _of_json(list, INT, len),
    "json_object_keys": _of_json(dict, array_type(STRING), lambda fields: list(map(as_text, fields))),
}
