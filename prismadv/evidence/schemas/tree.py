"""The one form into which every schema is read. It is finite: recursion is unrolled, and ends in a loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from prismadv.predicates.paths import JSON_KINDS, JsonKind
from prismadv.suites.suite import CodeLine

Kinds = frozenset[JsonKind]

ANY_KIND: Kinds = JSON_KINDS - {"absent"}
NUMBER: Kinds = frozenset({"integer", "float"})
TEXT, LIST, OBJECT = Kinds({"text"}), Kinds({"list"}), Kinds({"object"})

_DATE, _TIME = r"[+-]?[0-9]{4,}-[0-9]{2}-[0-9]{2}", r"[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?"
PATTERNS = {"date": f"^{_DATE}$", "time": f"^{_TIME}$", "date-time": f"^{_DATE}T{_TIME}(Z|[+-][0-9]{{2}}:[0-9]{{2}})?$"}


class Bound(NamedTuple):
    value: int | float
    exclusive: bool = False


class Loss(NamedTuple):
    """Something that the schema says and the tree does not, so the tree allows more than the schema."""

    reason: str
    line: CodeLine


@dataclass(frozen=True)
class Field:
    shape: "Shape"
    line: CodeLine
    required: bool = False  # The key is there, though its value may be null.
    aliases: tuple[str, ...] = ()  # Keys that a reader takes in its place.
    group: str | None = None  # Protobuf's `oneof`: at most one field of a group is not null.


@dataclass(frozen=True)
class Condition:
    test: "Shape"
    then: "Shape | None" = None
    otherwise: "Shape | None" = None


@dataclass(frozen=True)
class Shape:
    """A value must meet all that is set. As in JSON Schema, what concerns one kind says nothing of the others."""

    line: CodeLine
    kinds: Kinds = ANY_KIND
    enum: tuple[object, ...] | None = None  # Of any kind, so with None if null is allowed.
    # Numbers.
    minimum: Bound | None = None
    maximum: Bound | None = None
    multiple_of: int | float | None = None
    # Texts.
    min_length: int | None = None
    max_length: int | None = None
    pattern: str | None = None  # Searched for, so anchored only if it says so.
    format: str | None = None  # Such as `date-time`, `uuid` or `base64`. It describes, and demands nothing.
    # Lists.
    first_items: tuple["Shape", ...] = ()
    items: "Shape | None" = None  # Those after `first_items`.
    min_items: int | None = None
    max_items: int | None = None
    # Objects.
    fields: Mapping[str, Field] = field(default_factory=dict)
    closed: bool = False  # It has no keys but its fields, and those that match `key_patterns`.
    key_patterns: tuple[str, ...] = ()
    values: "Shape | None" = None  # Under the other keys, as of a map.
    min_keys: int | None = None
    max_keys: int | None = None
    # Other shapes of the same value.
    alternatives: tuple["Shape", ...] = ()
    exclusive: bool = False  # Exactly one alternative fits, not at least one.
    also: tuple["Shape", ...] = ()
    excluded: "Shape | None" = None
    conditions: tuple[Condition, ...] = ()

    losses: tuple[Loss, ...] = ()
    lines: Mapping[str, CodeLine] = field(default_factory=dict)  # By attribute, where it has a line of its own.

    def line_of(self, attribute: str) -> CodeLine:
        return self.lines.get(attribute, self.line)


def either(line: CodeLine, alternatives: list[Shape]) -> Shape:
    return Shape(line, frozenset().union(*(shape.kinds for shape in alternatives)), alternatives=tuple(alternatives))


def or_null(shape: Shape) -> Shape:
    """For Avro and Protobuf, whose shapes have no `also`, `excluded` or `conditions`."""
    if shape.alternatives:
        return either(shape.line, [*shape.alternatives, Shape(shape.line, frozenset({"null"}))])
    return replace(shape, kinds=shape.kinds | {"null"}, enum=None if shape.enum is None else (*shape.enum, None))


def integer(line: CodeLine, bits: int, signed: bool = True) -> Shape:
    low = -(2 ** (bits - 1)) * signed
    return Shape(line, frozenset({"integer"}), minimum=Bound(low), maximum=Bound(low + 2**bits - 1))


def text(line: CodeLine, format: str | None = None) -> Shape:
    return Shape(line, TEXT, format=format, pattern=PATTERNS.get(format or ""))
