"""The changes that are tried at a path. Each stands for a class of values, which one predicate can tell."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

from prismadv.evidence.faults.shapes import Reshape
from prismadv.evidence.probing.kafka.texts import misshapen, novel
from prismadv.evidence.profile.tree import family
from prismadv.tables.record_steps import Nothing

_MAX_CATEGORIES = 50
_MAX_CODES = 20
_AMOUNT = re.compile(r"-?[0-9]{1,15}\.[0-9]{1,9}")
# Just inside 32 bits, just inside 64, and beyond.
_FAR = (2 * 10**9, 9 * 10**18, 10**30, 10**308)
_LONG_LISTS = (30, 1100)


class Change(NamedTuple):
    fault: str
    values: Callable[[Any], Sequence[Any]]  # From the old value; the mildest first.
    lead: str | None = None  # The fault whose harm stands for this one's until it is tried.
    is_wellformed: bool = False  # A consumer may well pass such a record by on purpose.
    is_fixed: bool = False  # Its one value may be in the sample too.


NEW_KEY = Change("new_key", lambda old: [old | {"unheard": "x"}], is_wellformed=True)


class Field:
    """The values at one path. `everywhere` has those of all kinds of record."""

    def __init__(self, values: Sequence[Any], everywhere: Sequence[Any]) -> None:
        self.kinds = {family(value) for value in values}
        families = [family(value) for value in values if value is not None]
        self.kind = max(sorted(set(families)), key=families.count, default="null")
        self.values = [value for value in values if family(value) == self.kind]
        peers = [value for value in everywhere if family(value) == self.kind]
        self.distinct = sorted(set(peers)) if self.kind in ("text", "number") else []
        self.keys = sorted({key for value in peers for key in value}) if self.kind == "object" else []
        self.is_category = 0 < len(self.distinct) <= min(_MAX_CATEGORIES, max(1, len(peers) / 3))
        self.is_amount = self.kind == "text" and all(map(_AMOUNT.fullmatch, self.values))
        self.numbers = list(map(float, self.values)) if self.is_amount else self.values * (self.kind == "number")
        self.numbers = [number for number in self.numbers if abs(number) < 1e300]
        self.is_whole = self.kind == "number" and all(type(value) is int for value in self.values)

    def written(self, number: float) -> float | str:
        if self.is_amount:
            return f"{number:.{len(self.values[0].partition('.')[2])}f}"
        return int(number) if self.is_whole else float(number)


def changes_of(field: Field, is_key: bool) -> list[Change]:
    """First those that show whether the field is read at all. An item of a list is no key, and cannot be absent."""
    changes = [_fixed("absent_key", Nothing.ABSENT)] * is_key
    if field.kind == "null":
        return changes
    return [_fixed("null", None), *changes, *_other_kinds(field), *_own_kind(field)]


def resized(items: list[Any], length: int) -> list[Any]:
    return list(islice(cycle(items), length))


def _fixed(fault: str, value: Any, lead: str | None = None, is_wellformed: bool = False) -> Change:
    return Change(fault, lambda _: [value], lead, is_wellformed, is_fixed=True)


def _reshaped(fault: str, lead: str | None = None) -> Change:
    return Change(fault, lambda old: [Reshape(fault).of(old)], lead)


def _other_kinds(field: Field) -> Iterator[Change]:
    """A language may take "12" and [12] for 12, and an empty or false value for none at all."""
    others = {
        "object": [_reshaped("as_object"), _fixed("empty_object", {}, "as_object")],
        "text": [_fixed("text", "oops"), _fixed("empty_text", "", "text")],
        "number": [_reshaped("as_number"), _fixed("zero", 0, "as_number")],
        "list": [
            _reshaped("as_list"),
            Change("as_long_list", lambda old: [[old, old]], "as_list"),
            _fixed("empty_list", [], "as_list"),
        ],
        "boolean": [_fixed("as_true", True), _fixed("as_false", False, "as_true")],
    }
    others["text"] += [_reshaped("as_text", "text")] * (field.kind in ("number", "boolean"))
    return (change for kind, changes in others.items() if kind not in field.kinds for change in changes)


def _own_kind(field: Field) -> Iterator[Change]:
    match field.kind:
        case "object":
            yield from (_fixed("empty_object", {}), NEW_KEY)
        case "boolean":
            yield from (_fixed(f"as_{v}".lower(), v, is_wellformed=True) for v in {True, False} - set(field.values))
        case "list":
            lengths = list(filter(None, map(len, field.values)))
            yield _fixed("empty_list", [], is_wellformed=True)
            if lengths and min(lengths) > 1:
                yield Change("shorter_list", lambda old: [old[:1]] * bool(old), is_wellformed=True)
            longer = [length for length in _LONG_LISTS if length > max(lengths, default=math.inf)]
            yield Change("longer_list", lambda old: [resized(old, n) for n in longer if old], is_wellformed=True)
        case "text":
            yield _fixed("empty_text", "", is_wellformed=field.is_category)
            if field.is_category:
                yield Change("unseen", lambda old: novel(old, field.distinct), is_wellformed=True)
            yield Change("format", misshapen, is_wellformed=field.is_category)
    if field.numbers:
        yield from _numbers(field)


def _numbers(field: Field) -> Iterator[Change]:
    least, greatest = min(field.numbers), max(field.numbers)
    near = 10 ** (math.ceil(math.log10(max(1, abs(least), abs(greatest)))) + 2)
    far = sorted({near, *(number for number in _FAR if number > near)})
    lower, higher = [field.written(-n) for n in [1] * (least >= 0) + far], list(map(field.written, far))
    yield Change("negative", lambda _: lower, is_wellformed=True)
    yield Change("huge", lambda _: higher, is_wellformed=True)
    if not field.is_amount:
        yield _fixed("zero", field.written(0), is_wellformed=True)
    if field.is_whole and greatest < 2**50 and least > -(2**50):
        # Inside the sample's range, so that nothing but the fraction is new.
        yield Change("fraction", lambda old: [max(least, min(old, greatest - 1)) + 0.5])
        yield Change("as_float", lambda old: [float(old)])
        holes = [code + 1 for code in field.distinct[:-1] if code + 1 not in field.distinct]
        if field.is_category and len(field.distinct) <= _MAX_CODES and holes:
            yield Change("unseen", lambda _: holes[-1:], is_wellformed=True)
