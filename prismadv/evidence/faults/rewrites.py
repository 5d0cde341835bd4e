"""New cells for the rows of a column. A row that is left out, or given its old value, stays as it is."""

import math
import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from random import Random
from typing import Any

from prismadv.evidence.faults.shapes import Reshape
from prismadv.evidence.faults.sheets import Cell
from prismadv.evidence.profile import ColumnProfile, FieldProfile
from prismadv.tables.grouping import grouped

Cells = dict[int, Cell]

DATE = re.compile(r"([0-9]{4})([-/.])[0-9]{1,2}\2[0-9]{1,2}|[0-9]{1,2}([-/.])[0-9]{1,2}\3([0-9]{4})")
MAX_CODES = 20


class NotApplicableError(Exception):
    """The message says why, of the column."""


@dataclass(frozen=True)
class Target:
    column: ColumnProfile
    rows: Sequence[int]
    options: Mapping[str, Any]
    random: Random

    @cached_property
    def cells(self) -> dict[int, Any]:
        """Those of the rows that have a value."""
        values = self.column.values.gather(list(self.rows)).to_list()
        return {row: value for row, value in zip(self.rows, values, strict=True) if value is not None}


Rewrite = Callable[[Target], Cells]


def reshape(target: Target, fault: str) -> Cells:
    """One of the faults of a tree."""
    if not isinstance(column := target.column, FieldProfile):
        raise NotApplicableError("it needs JSON Lines")
    if fault == "absent_key" and not isinstance(column.path.steps[-1], str):
        raise NotApplicableError("an item has no key; shorter_list removes items")
    length = _length(target)
    cells: Cells = {}
    for row in target.rows:
        old = column.places[row].value
        kept = (length or max(1, len(old) - 1)) if fault == "shorter_list" and type(old) is list else 0
        if (cell := Reshape(fault, kept)).changes(old):
            cells[row] = cell
    return cells


def duplicate_keys(target: Target) -> Cells:
    column = target.column
    if not column.is_key or not (column.kind == "text" or column.is_whole):
        return {}
    # One row must keep the key that the others repeat.
    rows = target.rows[: len(column.values) - 1]
    others = sorted(set(range(len(column.values))) - set(rows))
    return {row: column.values[target.random.choice(others)] for row in rows}


def foreign_keys(target: Target) -> Cells:
    known = set(target.column.present)
    if target.column.kind == "number":
        if not target.column.is_whole or target.column.ends is None:
            return {}
        fresh = count(int(target.column.ends[1]) + 1)
        return numbers(target, lambda _: next(fresh))

    def stranger(text: str) -> str:
        for _ in range(20):
            shaped = re.sub("[0-9]", lambda _: target.random.choice(string.digits), text)
            if shaped not in known:
                return shaped
        return next(longer for number in count(1) if (longer := f"{text}{number}") not in known)

    return rewritten(target, stranger)


def dependency(target: Target, determinant: ColumnProfile) -> Cells:
    values = target.column.values.to_list()
    keys = enumerate(determinant.values)
    groups = grouped((key, row) for row, key in keys if key is not None and values[row] is not None)
    if any(values[row] != values[rows[0]] for rows in groups.values() for row in rows):
        raise NotApplicableError(f"{determinant.name} does not determine it")
    # Each group's first row keeps its value, so that the others disagree with it.
    free = {row for rows in groups.values() for row in rows[1:]}
    choices = target.column.present.unique(maintain_order=True).head(50).to_list()
    if len(choices) < 2:
        return {}
    cells = {row: value for row, value in target.cells.items() if row in free}
    return {row: target.random.choice([other for other in choices if other != value]) for row, value in cells.items()}


def scale(target: Target) -> Cells:
    return numbers(target, lambda value: value * target.options["factor"])


def noise(target: Target) -> Cells:
    deviation = _spread(target.column) * target.options["deviations"]
    return numbers(target, lambda value: value + _step(target.column, target.random.gauss(0, deviation)))


def shift(target: Target) -> Cells:
    offset = _step(target.column, _spread(target.column) * target.options["deviations"])
    return numbers(target, lambda value: value + offset)


def out_of_range(target: Target) -> Cells:
    if target.column.ends is None:
        return {}
    if target.options["value"] is not None:
        return numbers(target, lambda _: target.options["value"])
    least, greatest = target.column.ends
    margin = _step(target.column, (greatest - least) / 10 or 1)
    return numbers(target, lambda _: target.random.choice([least - margin, greatest + margin]))


def typos(target: Target) -> Cells:
    def mistyped(text: str) -> str:
        place = target.random.randrange(len(text))
        swapped = text[:place] + text[place : place + 2][::-1] + text[place + 2 :]
        return swapped if swapped != text else text[: place + 1] + text[place:]

    return {row: mistyped(text) for row, text in target.cells.items() if text}


def truncation(target: Target) -> Cells:
    length = _length(target)
    return rewritten(target, lambda text: text[: length or max(1, len(text) // 2)])


def _length(target: Target) -> int | None:
    if (length := target.options.get("length")) is not None and length < 1:
        raise NotApplicableError("the length must be at least 1")
    return None if length is None else int(length)


def unseen_category(target: Target) -> Cells:
    if (value := target.options.get("value")) is None:
        return _invented_category(target.column, target.rows, target.random)
    if target.column.kind == "number":
        if not re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", value):
            raise NotApplicableError(f"it holds numbers, and {value!r} is no plain number")
        value = float(value) if "." in value else int(value)
    if value in set(target.column.present):
        raise NotApplicableError(f"it holds {value!r} already")
    return dict.fromkeys(target.rows, value)


def _invented_category(column: ColumnProfile, rows: Sequence[int], random: Random) -> Cells:
    if column.is_whole and column.ends and 1 < column.distinct <= MAX_CODES:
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


def lost_category(target: Target) -> Cells:
    lost = _category(target)
    heir = next(value for value in target.column.categories if value != lost)
    return {row: heir for row, value in target.cells.items() if value == lost}


def skew(target: Target) -> Cells:
    return dict.fromkeys(target.cells, _category(target))


def date_format(target: Target) -> Cells:
    def reordered(found: re.Match[str]) -> str:
        return ("/" if found[1] else "-").join(reversed(re.split("[-/.]", found[0])))

    texts = {row: str(value) for row, value in target.cells.items()}
    return {row: DATE.sub(reordered, text, 1) for row, text in texts.items() if DATE.search(text)}


def pattern(target: Target) -> Cells:
    def misshapen(text: str) -> str:
        bare = re.sub(r"[\W_]", "", text)
        return bare if bare and bare != text else f"{text[: len(text) // 2]}#{text[len(text) // 2 :]}"

    return rewritten(target, misshapen)


def time_order(target: Target) -> Cells:
    column = target.column
    is_dated = column.kind == "date" or (column.kind == "text" and all(map(DATE.search, column.present.head(20))))
    if not is_dated and not (column.kind == "number" and column.present.is_sorted()):
        return {}
    # Rows trade values in pairs, so the column keeps its values and only their order changes.
    waiting: dict[object, list[int]] = {}
    cells: Cells = {}
    for row, value in target.cells.items():
        other = next((seen for seen in islice(waiting, 2) if seen != value), None)
        if other is None:
            waiting.setdefault(value, []).append(row)
            continue
        partner = waiting[other].pop()
        cells |= {partner: value, row: target.cells[partner]}
        if not waiting[other]:
            del waiting[other]
    return cells


def _category(target: Target) -> Any:
    """The one that the options name, or else the rarest."""
    names = {str(value): value for value in target.column.categories}
    if not 1 < len(names) < len(target.column.present):
        raise NotApplicableError("it does not hold a few repeated categories")
    name = target.options["value"]
    if name is not None and name not in names:
        raise NotApplicableError(f"it has no category {name!r}")
    return names[next(reversed(names)) if name is None else name]


def rewritten(target: Target, rewrite: Callable[[str], str]) -> Cells:
    texts = target.cells if target.column.kind == "text" else {}
    return {row: new for row, text in texts.items() if (new := rewrite(text)) != text}


def numbers(target: Target, change: Callable[[float], float]) -> Cells:
    cells: Cells = {}
    for row, value in target.cells.items():
        if math.isfinite(value) and math.isfinite(new := change(value)):
            # Whole numbers stay whole where they can, so that the type is not a second fault.
            is_integer = target.column.values.dtype.is_integer() and new == int(new) and abs(new) < 2**63
            cells[row] = int(new) if is_integer else float(f"{new:.15g}")
    return cells


def _spread(column: ColumnProfile) -> float:
    deviation = column.present.filter(column.present.is_finite()).std()
    return deviation if isinstance(deviation, float) and 0 < deviation < math.inf else 1.0


def _step(column: ColumnProfile, amount: float) -> float:
    if not column.is_whole or not amount or not math.isfinite(amount):
        return float(f"{amount:.4g}")
    return round(amount) or (1 if amount > 0 else -1)
