"""What a schema allows: whether a value fits, and what may stand at a path."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice
from typing import Any

from prismadv.evidence.schemas.tree import ANY_KIND, Field, Shape
from prismadv.predicates.paths import FieldPath, Move, Step, kind_of

MAX_VARIANTS = 200
_EITHERS = ("multiple_of", "min_length", "max_length", "pattern", "format", "min_items", "max_items", "values")


def fits(shape: Shape, value: Any) -> bool:
    """Patterns are not applied, since no text is made to match one."""
    branches = ((one.then if fits(one.test, value) else one.otherwise) for one in shape.conditions)
    return (
        kind_of(value) in shape.kinds
        and (shape.enum is None or value in shape.enum)
        and _fits_its_kind(shape, value)
        and (not shape.alternatives or any(fits(one, value) for one in shape.alternatives))
        and all(fits(one, value) for one in chain(shape.also, filter(None, branches)))
        and not (shape.excluded and fits(shape.excluded, value))
    )


def _fits_its_kind(shape: Shape, value: Any) -> bool:
    match kind_of(value):
        case "integer" | "float":
            for bound, beyond in ((shape.minimum, operator.lt), (shape.maximum, operator.gt)):
                if bound and (beyond(value, bound.value) or (bound.exclusive and value == bound.value)):
                    return False
            return not shape.multiple_of or Fraction(str(value)) % Fraction(str(shape.multiple_of)) == 0
        case "text":
            return _is_between(len(value), shape.min_length, shape.max_length)
        case "list":
            items = (fits(part, item) for at, item in enumerate(value) if (part := item_shape(shape, at)))
            return _is_between(len(value), shape.min_items, shape.max_items) and all(items)
        case "object":
            is_open = not shape.closed or shape.key_patterns
            return (
                all(fits(part, value[key]) if (part := key_shape(shape, key)) else is_open for key in value)
                and all(key in value for key, field in shape.fields.items() if field.required)
                and _is_between(len(value), shape.min_keys, shape.max_keys)
            )
    return True


def _is_between(size: int, least: int | None, most: int | None) -> bool:
    return (least or 0) <= size and (most is None or size <= most)


def key_shape(shape: Shape, key: str) -> Shape | None:
    return shape.fields[key].shape if key in shape.fields else shape.values


def item_shape(shape: Shape, at: int) -> Shape | None:
    return shape.first_items[at] if at < len(shape.first_items) else shape.items


def variants(shape: Shape) -> list[Shape]:
    """Shapes with no choice left in them. Together they allow all that it does, and perhaps more."""
    found = [replace(shape, alternatives=(), also=(), conditions=(), excluded=None)]
    conditions = [*shape.conditions, *(one for part in shape.also for one in part.conditions)]
    choices = [variants(replace(part, conditions=())) for part in shape.also]
    choices += [[one for part in shape.alternatives for one in variants(part)]] * bool(shape.alternatives)
    for choice in choices:
        merged = (_both(one, other) for one in found for other in choice)
        found = list(islice((one for one in merged if one.kinds), MAX_VARIANTS))
    # One condition at a time: their combinations are too many.
    branches = [replace(one.test, also=(*one.test.also, one.then)) for one in conditions if one.then]
    branches += [one.otherwise for one in conditions if one.otherwise]
    narrowed = (_both(one, other) for branch in branches for other in variants(branch) for one in found)
    return [_as_meant(one) for one in (*found, *islice(narrowed, MAX_VARIANTS)) if one.kinds]


def _as_meant(shape: Shape) -> Shape:
    """A JSON Schema often leaves out the type that its other keywords imply."""
    if shape.kinds == ANY_KIND and (shape.fields or shape.items):
        return replace(shape, kinds=frozenset({"object" if shape.fields else "list"}))
    return shape


def _both(one: Shape, other: Shape) -> Shape:
    fields = dict(one.fields)
    for key, field in other.fields.items():
        own = fields.get(key)
        fields[key] = Field(_with(own.shape, field.shape), own.line, own.required or field.required) if own else field
    enums = [shape.enum for shape in (one, other) if shape.enum is not None]
    maxima = filter(None, (one.maximum, other.maximum))
    settings = {name: getattr(other, name) for name in _EITHERS if getattr(one, name) is None}
    return replace(
        one,
        kinds=one.kinds & other.kinds,
        enum=tuple(value for value in enums[0] if value in enums[-1]) if enums else None,
        minimum=max(filter(None, (one.minimum, other.minimum)), default=None),
        maximum=min(maxima, key=lambda end: (end.value, not end.exclusive), default=None),
        first_items=one.first_items or other.first_items,
        items=_with(one.items, other.items) if one.items and other.items else one.items or other.items,
        fields=fields,
        closed=one.closed or other.closed,
        **settings,
    )


def _with(one: Shape, other: Shape) -> Shape:
    return replace(one, also=(*one.also, other))


class Schema:
    """A schema's shape, with what is worked out about it kept."""

    def __init__(self, shape: Shape, language: str | None) -> None:
        self.shape, self.language = shape, language
        self._variants: dict[int, tuple[Shape, list[Shape]]] = {}

    def variants(self, shape: Shape) -> list[Shape]:
        if id(shape) not in self._variants:
            self._variants[id(shape)] = shape, variants(shape)
        return self._variants[id(shape)][1]

    def at(self, path: FieldPath) -> list[Shape]:
        """The variants that it declares there; none if it has no such field."""
        found = self.variants(self.shape)
        for step in path.steps:
            found = [one for outer in found for inner in _children(outer, step) for one in self.variants(inner)]
            del found[MAX_VARIANTS:]
        return found

    def leaves_open(self, path: FieldPath) -> bool:
        """Whether the path leads into something of which it says nothing, such as a map or a text of JSON."""
        while path.steps and not self.at(path.parent):
            path = path.parent
        if found := self.at(path):
            return all(one.kinds == ANY_KIND for one in found)
        outer = self.at(path.parent)
        if isinstance(path.steps[-1], str):
            objects = [one for one in outer if "object" in one.kinds]
            return bool(objects) and not any(one.fields or (one.closed and not one.key_patterns) for one in objects)
        return any(("text" if path.steps[-1] is Move.PARSE else "list") in one.kinds for one in outer)

    def may_lack(self, path: FieldPath) -> bool:
        """Whether an object that declares the field may have no value in it."""
        holders = (outer.fields.get(str(path.steps[-1])) for outer in self.at(path.parent))
        return any(field and not field.required for field in holders) or any(fits(one, None) for one in self.at(path))

    def paths(self, path: FieldPath = FieldPath()) -> Iterator[FieldPath]:  # noqa: B008 (it is immutable)
        """All that it declares below this one, each before those within it."""
        found = self.at(path)
        steps: list[Step] = [key for one in found for key in one.fields]
        for step in dict.fromkeys([*steps, *(Move.EACH for one in found if one.items)]):
            yield path / step
            yield from self.paths(path / step)


def _children(shape: Shape, step: Step) -> list[Shape]:
    if isinstance(step, str):
        return [child] if "object" in shape.kinds and (child := key_shape(shape, step)) else []
    if step is Move.PARSE or "list" not in shape.kinds:
        return []
    items = [item_shape(shape, step)] if isinstance(step, int) and step >= 0 else [*shape.first_items, shape.items]
    return [item for item in items if item]
