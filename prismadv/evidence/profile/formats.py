"""The shape that a column's texts share, such as digits on both sides of a slash."""

import re
from collections.abc import Sequence

_RUNS = re.compile(r"([0-9]+)|([A-Za-z]+)|(.)", re.DOTALL)
_MAX_SHAPES, _MAX_RUNS, _MIN_VALUES = 2, 16, 5
_MIN_CODES, _MAX_CODE_LENGTH = 20, 6


def common_format(distinct: Sequence[str]) -> str | None:
    """None for free text, and for words with no digit among them."""
    shapes: set[tuple[str, ...]] = set()
    for text in distinct:
        runs = _RUNS.findall(text[:200])
        shapes.add(tuple("[0-9]+" if number else "[A-Za-z]+" if word else re.escape(c) for number, word, c in runs))
        if len(shapes) > _MAX_SHAPES:
            return None
    if len(distinct) < _MIN_VALUES or any(len(shape) > _MAX_RUNS or "[0-9]+" not in shape for shape in shapes):
        return None
    return f"^(?:{'|'.join(sorted(map(''.join, shapes)))})$"


def code_format(distinct: Sequence[str]) -> str | None:
    """For codes of a few letters, all of one length and case, such as a currency's."""
    if len(distinct) < _MIN_CODES or (length := len(distinct[0])) > _MAX_CODE_LENGTH:
        return None
    forms = (f"^[{letters}]{{{length}}}$" for letters in ("A-Z", "a-z"))
    return next((form for form in forms if all(re.match(form, text) for text in distinct)), None)
