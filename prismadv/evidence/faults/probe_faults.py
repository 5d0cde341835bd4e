"""The faults that probes put into a column. Each gives no cells where it does not apply."""

import math
import re
from collections.abc import Sequence
from functools import partial
from random import Random

from prismadv.evidence.faults.rewrites import DATE, Cells, Rewrite, Target, duplicate_keys, rewritten, unseen_category
from prismadv.evidence.profile import ColumnProfile


def _far(target: Target, sign: int, orders: int) -> Cells:
    """A power of ten well beyond the column's values, if a 64-bit integer holds it."""
    if target.column.ends is None:
        return {}
    power = math.ceil(math.log10(max(1, *map(abs, target.column.ends)))) + orders
    return _filled(target, sign * 10**power) if power <= 18 else {}


def _filled(target: Target, number: int) -> Cells:
    return dict.fromkeys(target.rows, number if target.column.values.dtype.is_integer() else float(number))


def _fraction(target: Target) -> Cells:
    column = target.column
    if not column.is_whole or column.ends is None or max(map(abs, column.ends)) > 2**50:
        return {}
    # Inside the sample's range, so that nothing but the fraction is new.
    least, greatest = column.ends
    return {row: max(least, min(column.values[row] or least, greatest - 1)) + 0.5 for row in target.rows}


def _format(target: Target) -> Cells:
    is_category = target.column.categories and target.column.format is None
    return dict.fromkeys(target.rows, "garbled") if target.column.kind == "text" and not is_category else {}


def _impossible_date(found: re.Match[str]) -> str:
    return found[2].join([found[1], "13", "32"]) if found[1] else found[3].join(["32", "13", found[4]])


def _constant(target: Target) -> Cells:
    """In every row, whichever were asked for."""
    column = target.column
    if column.kind not in ("number", "text", "boolean") or column.distinct < 2:
        return {}
    usual = column.present.mode().sort()[-1]
    return {} if usual in (math.inf, -math.inf) else dict.fromkeys(range(len(column.values)), usual)


# Those that most often tell something come first.
FAULTS: dict[str, Rewrite] = {
    "null": lambda target: dict.fromkeys(target.rows),
    "text": lambda target: dict.fromkeys(target.rows, "oops") if target.column.kind in ("number", "boolean") else {},
    "unseen": unseen_category,
    "format": _format,
    "zero": lambda target: _filled(target, 0) if target.column.ends and (target.column.present != 0).all() else {},
    "negative": partial(_far, sign=-1, orders=1),
    "huge": partial(_far, sign=1, orders=2),
    "duplicate": duplicate_keys,
    "date": partial(rewritten, rewrite=lambda text: DATE.sub(_impossible_date, text, 1)),
    "fraction": _fraction,
    "constant": _constant,
    "case": partial(rewritten, rewrite=lambda text: text.lower() if text.isupper() else text.upper()),
    "padding": partial(rewritten, rewrite=" {} ".format),
}


def inject(fault: str, column: ColumnProfile, rows: Sequence[int], seed: int = 0) -> Cells:
    """The cells to give to `Sheet.with_cells`."""
    return FAULTS[fault](Target(column, rows, {}, Random(f"{seed} {fault} {column.name}")))
