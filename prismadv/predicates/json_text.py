"""JSON inside a string, read as leniently as Spark reads it: single quotes will do, and trailing text is ignored."""

import json
import re

from prismadv.predicates.errors import PredicateError

Path = tuple[str | int, ...]

_STEP = re.compile(r"\.([^.\[*]+)|\['([^'?*]+)'\]|\[([0-9]{1,9})\]")
_STRING = re.compile(r"""  "(?:[^"\\]|\\.)*+"?  |  '((?:[^'\\]|\\.)*+)(')?  """, re.DOTALL | re.VERBOSE)
_REQUOTED = {"\\'": "'", '"': '\\"'}


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


_DECODER = json.JSONDecoder(strict=False, parse_constant=_refuse_constant)


def read_json_path(path: str) -> Path:
    steps = list(_STEP.finditer(path, 1))
    if "$" + "".join(step[0] for step in steps) != path:
        raise PredicateError(f"the JSON path {path[:60]!r} must be $ followed by .name, ['name'] or [0] steps")
    return tuple(int(step[3]) if step[3] else step[1] or step[2] for step in steps)


def read_json(text: str) -> object:
    """None if it is no JSON."""

    def double_quoted(found: re.Match[str]) -> str:
        if not found[2]:
            return found[0]
        return '"' + re.sub(r'\\.|"', lambda piece: _REQUOTED.get(piece[0], piece[0]), found[1]) + '"'

    try:
        return _DECODER.raw_decode(_STRING.sub(double_quoted, text).lstrip(" \t\r\n"))[0]
    except (ValueError, RecursionError):
        return None


def text_at(text: str, path: Path) -> str | None:
    value = read_json(text)
    for step in path:
        if isinstance(step, str) and isinstance(value, dict):
            value = value.get(step)
        elif isinstance(step, int) and isinstance(value, list) and step < len(value):
            value = value[step]
        else:
            return None
    # A null field is missing, but a null item is written out.
    return "null" if value is None and path and isinstance(path[-1], int) else as_text(value)


def as_text(value: object) -> str | None:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    # An escape may stand for half a character, which no column can hold.
    return None if value is None else text.encode(errors="replace").decode()
