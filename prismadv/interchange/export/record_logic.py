"""Statements about one record, in two-valued logic, built from the values that a path may hold."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from prismadv.predicates.paths import FieldPath

Keywords = dict[str, Any]

# JSON Schema's types, with each boolean on its own, and a key that is not there.
SORTS = ("absent", "null", "true", "false", "number", "string", "array", "object")
_OPPOSITE_LIMIT = {"minimum": "exclusiveMaximum", "maximum": "exclusiveMinimum"}
_OPPOSITE_LIMIT |= {opposite: limit for limit, opposite in _OPPOSITE_LIMIT.items()}
SIZES = {"string": "Length", "array": "Items", "object": "Properties"}
_MAX_STEPS = 2_000


@dataclass(frozen=True)
class Values:
    """The value at the path is of one of these sorts, and meets the JSON Schema keywords beside that sort."""

    path: FieldPath
    sorts: Mapping[str, Keywords]


@dataclass(frozen=True)
class Junction:
    needs_all: bool
    parts: tuple["Statement", ...]


Statement = bool | Values | Junction
# For each path, its remaining sorts, each with all the keywords that it must meet.
_Known = dict[FieldPath, dict[str, list[Keywords]]]


def values(path: FieldPath, sorts: Mapping[str, Keywords | None]) -> Statement:
    """A sort with None is not allowed."""
    allowed = {sort: keywords for sort in SORTS if (keywords := sorts.get(sort)) is not None}
    is_plain = not allowed or (len(allowed) == len(SORTS) and not any(allowed.values()))
    return bool(allowed) if is_plain else Values(path, allowed)


def of_sorts(path: FieldPath, sorts: Iterable[str]) -> Statement:
    return values(path, {sort: {} for sort in sorts})


def all_of(*parts: Statement) -> Statement:
    return joined(True, parts)


def any_of(*parts: Statement) -> Statement:
    return joined(False, parts)


def joined(needs_all: bool, parts: Iterable[Statement]) -> Statement:
    kept: list[Statement] = []
    for outer in parts:
        for part in outer.parts if isinstance(outer, Junction) and outer.needs_all == needs_all else [outer]:
            for position, earlier in enumerate(kept):
                if (one := _as_one(needs_all, earlier, part)) is not None:
                    part = one
                    del kept[position]
                    break
            if not isinstance(part, bool):
                kept.append(part)
            elif part != needs_all:
                return part
    return Junction(needs_all, tuple(kept)) if len(kept) > 1 else kept[0] if kept else needs_all


def negated(statement: Statement) -> Statement:
    match statement:
        case Values(path, sorts):
            return values(path, {sort: opposite(sort, sorts.get(sort)) for sort in SORTS})
        case Junction(needs_all, parts):
            return joined(not needs_all, map(negated, parts))
    return not statement


def opposite(sort: str, keywords: Keywords | None) -> Keywords | None:
    """What the other values of this sort meet."""
    if not keywords:
        return {} if keywords is None else None
    if len(keywords) == 1:
        [(word, value)] = keywords.items()
        if word == "not":
            return dict(value)
        if word in _OPPOSITE_LIMIT:
            return {_OPPOSITE_LIMIT[word]: value}
        if word == f"min{SIZES.get(sort)}":
            return {f"max{SIZES[sort]}": value - 1} if value else None
        if word == f"max{SIZES.get(sort)}":
            return {f"min{SIZES[sort]}": value + 1}
    return {"not": keywords}


def leaves(statement: Statement) -> Iterator[Values]:
    if isinstance(statement, Values):
        yield statement
    elif isinstance(statement, Junction):
        for part in statement.parts:
            yield from leaves(part)


def _as_one(needs_all: bool, first: Statement, second: Statement) -> Statement | None:
    if not (isinstance(first, Values) and isinstance(second, Values) and first.path == second.path):
        return None
    sorts: dict[str, Keywords | None] = {}
    for sort in SORTS:
        one, other = first.sorts.get(sort), second.sorts.get(sort)
        if one is None or other is None:
            sorts[sort] = None if needs_all else other if one is None else one
        elif one == other or (needs_all and one.keys().isdisjoint(other)):
            sorts[sort] = one | other
        elif not needs_all and not (one and other):
            sorts[sort] = {}
        else:
            return None
    return values(first.path, sorts)


def is_possible(statement: Statement, when_unsure: bool = True) -> bool:
    """Whether any record could meet it. Paths are taken as independent, so only a no is certain."""
    ways: list[tuple[list[Statement], _Known]] = [([statement], {})]
    for _ in range(_MAX_STEPS):
        if not ways:
            return False
        pending, known = ways.pop()
        if not pending:
            return True
        match pending.pop():
            case True:
                ways.append((pending, known))
            case Junction(True, parts):
                # Choices come last, when most is known.
                choices = [part for part in parts if isinstance(part, Junction)]
                ways.append(([*choices, *pending, *(p for p in parts if not isinstance(p, Junction))], known))
            case Junction(False, parts):
                ways += [([*pending, part], known) for part in parts]
            case Values(path, sorts):
                earlier = known.get(path, {sort: [] for sort in sorts})
                asked = {sort: [*earlier[sort], sorts[sort]] for sort in sorts.keys() & earlier.keys()}
                if left := {sort: keywords for sort, keywords in asked.items() if _has_value(sort, keywords)}:
                    ways.append((pending, known | {path: left}))
    return when_unsure


def _has_value(sort: str, asked: Sequence[Keywords]) -> bool:
    def given(word: str) -> list[Any]:
        return [keywords[word] for keywords in asked if word in keywords]

    size = SIZES.get(sort)
    above = [math.nextafter(limit, math.inf) for limit in given("exclusiveMinimum")]
    below = [math.nextafter(limit, -math.inf) for limit in given("exclusiveMaximum")]
    low = max([-math.inf, *above, *given(f"min{size}" if size else "minimum")])
    high = min([math.inf, *below, *given(f"max{size}" if size else "maximum")])
    if sets := given("enum"):
        barred = {value for denied in given("not") if denied.keys() == {"enum"} for value in denied["enum"]}
        return any(low <= (len(v) if size else v) <= high for v in set(sets[0]).intersection(*sets) - barred)
    return low <= high
