"""The shape that a column's texts share, such as digits on both sides of a slash."""

import re
from collections.abc import Sequence

_RUNS = re.compile(r"(?P<digits>[0-9]+)|(?P<letters>[A-Za-z]+)|(?P<other>.)", re.DOTALL)
_MAX_SHAPES, _MAX_RUNS, _MIN_VALUES = 2, 16, 5


def common_format(distinct: Sequence[str]) -> str | None:
    """None for free text, and for words with no digit among them."""
    shapes: set[tuple[str, ...]] = set()
    for text in distinct:
        shapes.add(tuple(map(_run_pattern, _RUNS.finditer(text[:200]))))
        if len(shapes) > _MAX_SHAPES:
            return None
    if len(distinct) < _MIN_VALUES or any(len(shape) > _MAX_RUNS or "[0-9]+" not in shape for shape in shapes):
        return None
    return f"^(?:{'|'.join(sorted(map(''.join, shapes)))})$"


def _run_pattern(run: re.Match[str]) -> str:
    return {"digits": "[0-9]+", "letters": "[A-Za-z]+"}.get(run.lastgroup or "") or re.escape(run[0])
