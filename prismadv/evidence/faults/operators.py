"""The faults. Each takes a column and some of its rows, and gives their new cells: none if it does not apply."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from random import Random

from prismadv.evidence.faults.sheets import Cell
from prismadv.evidence.profile import ColumnProfile

Cells = dict[int, Cell]
Operator = Callable[[ColumnProfile, Sequence[int], Random], Cells]

DATE = re.compile(r"([0-9]{4})([-/.])[0-9]{1,2}\2[0-9]{1,2}|[0-9]{1,2}([-/.])[0-9]{1,2}\3([0-9]{4})")
_MAX_CODES = 20


def _null(_: ColumnProfile, rows: Sequence[int], __: Random) -> Cells:
    return dict.fromkeys(rows)


def _text(column: ColumnProfile, rows: Sequence[int], _: Random) -> Cells:
    return dict.fromkeys(rows, "oops") if column.kind in ("number", "boolean") else {}


def _zero(column: ColumnProfile, rows: Sequence[int], _: Random) -> Cells:
    return dict.fromkeys(rows, _typed(column, 0)) if column.ends and not (column.present == 0).any() else {}


def _negative(column: ColumnProfile, rows: Sequence[int], _: Random) -> Cells:
    return dict.fromkeys(rows, -far) if (far := _far(column, 1)) else {}


def _huge(column: ColumnProfile, rows: Sequence[int], _: Random) -> Cells:
    return dict.fromkeys(rows, far) if (far := _far(column, 2)) else {}


def _fraction(column: ColumnProfile, rows: Sequence[int], _: Random) -> Cells:
    if not column.is_whole or column.ends is None or max(map(abs, column.ends)) > 2**50:
        return {}
    # Inside the sample's range, so that nothing but the fraction is new.
    least, greatest = column.ends
    return {row: max(least, min(column.values[row] or least, greatest - 1)) + 0.5 for row in rows}


def _unseen(column: ColumnProfile, rows: Sequence[int], random: Random) -> Cells:
    if column.is_whole and column.ends and 1 < column.distinct <= _MAX_CODES:
        codes = column.categories
        holes = [int(code) + 1 for code in sorted(codes) if code + 1 not in codes and code < column.ends[1]]
        return dict.fromkeys(rows, random.choice(holes)) if holes else {}
    if column.kind != "text" or not column.categories or DATE.match(column.present[0]):
        return {}
    if column.format is None:
        return dict.fromkeys(rows, "Unheard")
    # A new value of the usual shape.
    shaped = (re.sub(r"[0-9](?=[^0-9]*$)", digit, column.present[0]) for digit in "7391")
    return next((dict.fromkeys(rows, text) for text in shaped if text not in column.categories), {})


def _case(column: ColumnProfile, rows: Sequence[int], _: Random) -> Cells:
    return rewritten(column, rows, lambda text: text.lower() if text.isupper() else text.upper())


def _padding(column: ColumnProfile, rows: Sequence[int], _: Random) -> Cells:
    return rewritten(column, rows, lambda text: f" {text} ")


def _format(column: ColumnProfile, rows: Sequence[int], _: Random) -> Cells:
    is_category = column.categories and column.format is None
    return dict.fromkeys(rows, "garbled") if column.kind == "text" and not is_category else {}


def _date(column: ColumnProfile, rows: Sequence[int], _: Random) -> Cells:
    def impossible(found: re.Match[str]) -> str:
        return found[2].join([found[1], "13", "32"]) if found[1] else found[3].join(["32", "13", found[4]])

    return rewritten(column, rows, lambda text: DATE.sub(impossible, text, 1))


def _duplicate(column: ColumnProfile, rows: Sequence[int], random: Random) -> Cells:
    others = sorted(set(range(len(column.values))) - set(rows))
    if not column.is_key or not others or not (column.kind == "text" or column.is_whole):
        return {}
    return {row: column.values[random.choice(others)] for row in rows}


def _constant(column: ColumnProfile, _: Sequence[int], __: Random) -> Cells:
    """In every row, whichever were asked for."""
    if column.kind not in ("number", "text", "boolean") or column.distinct < 2:
        return {}
    usual = column.present.mode().sort()[-1]
    return {} if usual in (math.inf, -math.inf) else dict.fromkeys(range(len(column.values)), usual)


# Those that most often tell something come first.
FAULTS: dict[str, Operator] = {
    "null": _null,
    "text": _text,
    "unseen": _unseen,
    "format": _format,
    "zero": _zero,
    "negative": _negative,
    "huge": _huge,
    "duplicate": _duplicate,
    "date": _date,
    "fraction": _fraction,
    "constant": _constant,
    "case": _case,
    "padding": _padding,
}


def inject(fault: str, column: ColumnProfile, rows: Sequence[int], seed: int = 0) -> Cells:
    """The cells to give to `Sheet.with_cells`."""
    return FAULTS[fault](column, rows, Random(f"{seed} {fault} {column.name}"))


def spread_rows(columns: Iterable[ColumnProfile], among: Sequence[int], count: int, seed: int = 0) -> list[int]:
    """Rows that between them show as many of the columns' categories as they can, to reach conditional code."""
    waiting = Random(seed).sample(among, len(among))
    traits: dict[int, set[tuple[str, object]]] = {row: set() for row in waiting}
    for column in columns:
        if 1 < len(column.categories) <= _MAX_CODES:
            values = column.values.gather(waiting).to_list()
        elif column.ends:
            values = (column.values.rank("min") * 3 // (len(column.values) + 1)).gather(waiting).to_list()
        else:
            continue
        for row, value in zip(waiting, values, strict=True):
            traits[row].add((column.name, value))
    chosen: list[int] = []
    shown: set[tuple[str, object]] = set()
    while waiting and len(chosen) < count:
        chosen.append(max(waiting, key=lambda row: len(traits[row] - shown)))
        waiting.remove(chosen[-1])
        shown |= traits[chosen[-1]]
    return chosen


def _far(column: ColumnProfile, orders: int) -> float | None:
    """A power of ten well beyond the column's values, if a 64-bit integer holds it."""
    if column.ends is None:
        return None
    power = math.ceil(math.log10(max(1, *map(abs, column.ends)))) + orders
    return _typed(column, 10**power) if power <= 18 else None


def _typed(column: ColumnProfile, number: int) -> float:
    return number if column.values.dtype.is_integer() else float(number)


def rewritten(column: ColumnProfile, rows: Sequence[int], rewrite: Callable[[str], str]) -> Cells:
    texts = {row: column.values[row] for row in rows} if column.kind == "text" else {}
    return {row: rewrite(text) for row, text in texts.items() if text is not None and rewrite(text) != text}
