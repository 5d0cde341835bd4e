"""Records that a schema allows, made to try one check: they differ in the fields that it reads, and in no others."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any

from prismadv.assessment.impact.allowed_values import Schema, fits, item_shape, key_shape
from prismadv.assessment.impact.suite_fields import path_of, texts_required
from prismadv.evidence.schemas.tree import Shape
from prismadv.predicates import parse_predicate
from prismadv.predicates.paths import Move, Step, field_name
from prismadv.predicates.tree import Call, Column, Literal, walk
from prismadv.suites.constraints.constraint import Constraint
from prismadv.tables.record_steps import ABSENT

MAX_WITNESSES = 1_000
_MAX_SIZE = 1_000
_MAX_ITEMS = 20
_FORMATTED = {
    "date-time": "2026-01-05T09:30:00+00:00", "date": "2026-01-05", "time": "09:30:00", "base64": "eA==",
    "uuid": "00000000-0000-4000-8000-000000000000", "email": "a@example.com", "uri": "https://example.com/",
}  # fmt: skip


@dataclass
class _Wish:
    """What to try at one place: `only` these texts, or all that is allowed with these `constants` among it."""

    only: Sequence[str] | None = None
    constants: list[Any] = field(default_factory=list)
    below: dict[Step, "_Wish"] = field(default_factory=dict)


class Witnesses:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._fillers: dict[int, Any] = {}

    def against(self, check: Constraint) -> list[dict[str, Any]] | None:
        """None if they cannot all be tried: they are too many, or the schema's conditions refuse each that is made."""
        root, required, constants = _Wish(), texts_required(check), _constants(check)
        outermost = self._schema.variants(self._schema.shape)
        for name in check.columns:
            wish, is_own_key = root, name in check.reads and any(name in one.fields for one in outermost)
            for step in (name,) if is_own_key else path_of(name).steps:
                wish = wish.below.setdefault(step, _Wish())
            wish.only = sorted(required[name]) if name in required else None
            wish.constants = constants.get(name, [])
        values = self._values(self._schema.shape, root)
        made = list(islice((value for value in values if type(value) is dict), MAX_WITNESSES + 1))
        allowed = [record for record in made if fits(self._schema.shape, record)]
        return None if len(made) > MAX_WITNESSES or (made and not allowed) else allowed

    def _values(self, shape: Shape, wish: _Wish) -> Iterator[Any]:
        if wish.only is not None:
            yield from (text for text in wish.only if fits(shape, text))
            return
        for variant in self._schema.variants(shape):
            if variant.enum is not None:
                yield from (value for value in variant.enum if fits(variant, value))
                continue
            if "object" in variant.kinds:
                yield from self._objects(variant, wish)
            if "list" in variant.kinds:
                yield from self._lists(variant, wish)
            yield from _scalars(variant, wish.constants)

    def _objects(self, shape: Shape, wish: _Wish) -> Iterator[dict[str, Any]]:
        choices = {}
        for key, below in wish.below.items():
            if isinstance(key, str):
                inner = key_shape(shape, key)
                found = list(islice(self._values(inner, below), MAX_WITNESSES + 1)) if inner else []
                may_lack = below.only is None and not (key in shape.fields and shape.fields[key].required)
                choices[key] = found + [ABSENT] * may_lack
        for chosen in product(*choices.values()):
            if (record := self._object(shape, dict(zip(choices, chosen, strict=True)))) is not None:
                yield record

    def _object(self, shape: Shape, chosen: Mapping[str, Any]) -> dict[str, Any] | None:
        record = {key: self._filler(field.shape) for key, field in shape.fields.items()} | dict(chosen)
        taken: set[str] = set()
        for key in dict.fromkeys([*chosen, *shape.fields]):
            if (group := shape.fields[key].group if key in shape.fields else None) and record[key] is not None:
                if group in taken and key in chosen:
                    return None
                record[key] = None if group in taken else record[key]
                taken.add(group)
        return {key: value for key, value in record.items() if value is not ABSENT}

    def _lists(self, shape: Shape, wish: _Wish) -> Iterator[list[Any]]:
        least = min(shape.min_items or 0, _MAX_ITEMS)
        indexes = [step + (step >= 0) if isinstance(step, int) else 1 for step in wish.below]
        size = min(max([least, 1, len(shape.first_items), *map(abs, indexes)]), _MAX_ITEMS)
        filled = [self._filler(item_shape(shape, at) or Shape(shape.line)) for at in range(size)]
        yield filled
        for step, below in wish.below.items():
            at = 0 if step is Move.EACH else step % size if isinstance(step, int) else None
            if at is not None and (inner := item_shape(shape, at)):
                yield from ([*filled[:at], item, *filled[at + 1 :]] for item in self._values(inner, below))
        if least < size:
            yield filled[:least]

    def _filler(self, shape: Shape) -> Any:
        """An ordinary value, for a field that the check does not read."""
        if id(shape) not in self._fillers:
            values = (value for value in self._values(shape, _Wish()) if fits(shape, value))
            empty = None if fits(shape, None) else ABSENT
            self._fillers[id(shape)] = shape, next((v for v in islice(values, _MAX_SIZE) if v is not None), empty)
        return self._fillers[id(shape)][1]


def _scalars(shape: Shape, constants: Sequence[Any]) -> Iterator[Any]:
    """The most ordinary first, and then those on which needs tend to fail."""
    numbers = [number + step for number in constants if type(number) is float for step in (0, 1, -1)]
    for bound, inward in ((shape.minimum, 1), (shape.maximum, -1)):
        if bound:
            numbers += [bound.value, bound.value + inward]
    if shape.minimum and shape.maximum:
        numbers.append(shape.minimum.value / 2 + shape.maximum.value / 2)
    if step := shape.multiple_of:
        numbers += [step, *(math.ceil(number / step) * step for number in numbers if math.isfinite(number / step))]
    texts = [_FORMATTED[shape.format]] if shape.format in _FORMATTED else ["x" * min(shape.min_length or 1, _MAX_SIZE)]
    if not (shape.pattern or shape.format in _FORMATTED):
        texts += ["", *(text for text in constants if type(text) is str)]
        texts += ["x" * int(size + 1) for size in constants if type(size) is float and 0 < size < _MAX_SIZE]
    whole = [1, 0, -1, *(int(number) for number in numbers if number % 1 == 0)]
    fractional = [1.5, 0.0, -1.5, *(float(number) for number in numbers if abs(number) < 1e300)]
    for values in (texts, whole, fractional, [True, False], [None]):
        yield from (value for value in dict.fromkeys(values) if fits(shape, value))


def _constants(check: Constraint) -> dict[str, list[Any]]:
    """For each field, the texts and numbers that it is compared with."""
    found: dict[str, list[Any]] = {}
    predicates = filter(None, (getattr(check.metric, "predicate", None), check.where))
    for call in (node for text in predicates for node in walk(parse_predicate(text)) if isinstance(node, Call)):
        values = [one.value for one in call.args if isinstance(one, Literal) and one.type not in ("void", "boolean")]
        for name in {one.name for one in walk(call) if isinstance(one, Column)} if values else ():
            if not name.endswith(".kind()"):
                constants = (value if isinstance(value, str) else float(value or 0) for value in values[:2])
                found.setdefault(field_name(name), []).extend(constants)
    return found
