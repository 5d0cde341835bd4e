"""A JSON Schema as a shape. The draft is 7 unless the root names another, as when the gate validates records."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from prismadv.errors import TaskError
from prismadv.evidence.schemas.files import Located, SchemaFiles
from prismadv.evidence.schemas.references import References
from prismadv.evidence.schemas.tree import ANY_KIND, NUMBER, Bound, Condition, Field, Kinds, Loss, Shape
from prismadv.evidence.schemas.unrolling import Trail, unrolled
from prismadv.predicates.paths import kind_of
from prismadv.suites.suite import CodeLine

_KINDS: dict[str, Kinds] = {
    "null": frozenset({"null"}), "boolean": frozenset({"boolean"}), "integer": frozenset({"integer"}),
    "number": NUMBER, "string": frozenset({"text"}), "array": frozenset({"list"}), "object": frozenset({"object"}),
}  # fmt: skip
_SIZES = {
    "minLength": "min_length", "maxLength": "max_length", "minItems": "min_items", "maxItems": "max_items",
    "minProperties": "min_keys", "maxProperties": "max_keys",
}  # fmt: skip
_ATTRIBUTES = _SIZES | {
    "type": "kinds", "enum": "enum", "const": "enum", "minimum": "minimum", "exclusiveMinimum": "minimum",
    "maximum": "maximum", "exclusiveMaximum": "maximum", "multipleOf": "multiple_of", "pattern": "pattern",
    "additionalProperties": "closed", "not": "excluded",
}  # fmt: skip
_SCHEMA, _NUMBER = (Located, bool), (int, float)
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys([*_SIZES, "minimum", "maximum", "multipleOf"], _NUMBER),
    **dict.fromkeys(["exclusiveMinimum", "exclusiveMaximum"], (*_NUMBER, bool)),
    **dict.fromkeys(["enum", "required", "allOf", "anyOf", "oneOf", "prefixItems"], (list,)),
    **dict.fromkeys(["properties", "patternProperties", "dependencies", "dependentRequired"], (Located,)),
    "dependentSchemas": (Located,),
    "type": (str, list),
    "pattern": (str,),
    "$ref": (str,),
}
# The first and the last draft in which a keyword means something.
_DRAFTS = {
    "const": (6, 2020), "contains": (6, 2020), "propertyNames": (6, 2020), "if": (7, 2020), "dependencies": (4, 7),
    "dependentRequired": (2019, 2020), "dependentSchemas": (2019, 2020), "prefixItems": (2020, 2020),
    "additionalItems": (4, 2019), "unevaluatedProperties": (2019, 2020), "unevaluatedItems": (2019, 2020),
    "nullable": (0, 0),
}  # fmt: skip
_NOT_FOLLOWED = ("propertyNames", "unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef")


def read_json_schema(files: SchemaFiles, entry: str | None, reader: bool) -> Shape:
    references = References(files)
    root, line = references.root, files.line(files.main, 1)
    if not isinstance(root, Located):
        raise _invalid(line, "a record's schema is an object")
    named = re.search(r"draft[-/]0?(\d+)", str(root.get("$schema")))
    draft = int(named[1]) if named else 7
    if draft not in (4, 6, 7, 2019, 2020):
        raise _invalid(root.lines["$schema"], "the drafts 4, 6, 7, 2019-09 and 2020-12 are read")
    if entry is not None:
        definitions = (root.get(key) for key in ("$defs", "definitions"))
        held = [part for part in definitions if isinstance(part, Located) and entry in part]
        if not held:
            raise TaskError(f"{files.main} has no {entry} under $defs or definitions")
        root, line = held[0][entry], held[0].lines[entry]
    schemas = _JsonSchema(references, draft, reader)
    return unrolled(files.main, lambda trail: schemas.shape(root, line, trail.into(id(root))))


class _JsonSchema:
    def __init__(self, references: References, draft: int, reader: bool) -> None:
        self._references, self._draft, self._reader = references, draft, reader

    def shape(self, schema: Any, line: CodeLine, trail: Trail) -> Shape:
        if not isinstance(schema, _SCHEMA):
            raise _invalid(line, "a schema is an object, true or false")
        if end := trail.end(line):
            return end
        if isinstance(schema, bool):
            return Shape(line, ANY_KIND if schema else frozenset())
        _check_types(schema)
        if "$ref" in schema and (self._draft <= 7 or not schema.keys() & {*_TYPES, *_ATTRIBUTES, *_DRAFTS, "items"}):
            shape = self._referred(schema, trail)
            ignored = [key for key in schema if key != "$ref" and key in {*_TYPES, *_ATTRIBUTES}]
            losses = [Loss(f"beside $ref, draft {self._draft} ignores {key}", schema.lines[key]) for key in ignored]
            return replace(shape, losses=(*shape.losses, *losses))
        known, losses = Located(), []
        known.lines = schema.lines
        for key, value in schema.items():
            first, last = _DRAFTS.get(key, (4, 2020))
            if not first <= self._draft <= last:
                losses.append(Loss(f"{key} has no meaning in draft {self._draft}", schema.lines[key]))
            elif _is_unchecked(key, value):
                losses.append(Loss(f"{key} is not checked", schema.lines[key]))
            else:
                known[key] = value
        lines = {_ATTRIBUTES[key]: schema.lines[key] for key in known if key in _ATTRIBUTES}
        shape = self._scalars(known, Shape(line, lines=lines, losses=tuple(losses)))
        shape = self._combined(known, self._objects(known, self._lists(known, shape, trail), trail), trail)
        return replace(shape, also=(*shape.also, self._referred(schema, trail))) if "$ref" in schema else shape

    def _referred(self, schema: Located, trail: Trail) -> Shape:
        line = schema.lines["$ref"]
        try:
            target = self._references.follow(schema)
        except ValueError as error:
            raise _invalid(line, f"the $ref is no address: {error}") from error
        if target is None:
            return Shape(line, losses=(Loss("the $ref is never fetched: put its file beside the schema", line),))
        return self.shape(target, line, trail.into(id(target)))

    def _part(self, schema: Located, key: str, trail: Trail) -> Shape | None:
        return self.shape(schema[key], schema.lines[key], trail) if key in schema else None

    def _parts(self, schema: Located, key: str, trail: Trail) -> tuple[Shape, ...]:
        return tuple(self.shape(part, _first_line(part) or schema.lines[key], trail) for part in schema.get(key, ()))

    def _scalars(self, schema: Located, shape: Shape) -> Shape:
        names = schema.get("type", list(_KINDS))
        names = [names] if isinstance(names, str) else names
        if unknown := [name for name in names if not isinstance(name, str) or name not in _KINDS]:
            raise _invalid(schema.lines["type"], f"{unknown[0]!r} is no type")
        kinds: Kinds = frozenset().union(*(_KINDS[name] for name in names))
        step, also = schema.get("multipleOf"), []
        if step is not None and step <= 0:
            raise _invalid(schema.lines["multipleOf"], "multipleOf is greater than 0")
        if self._reader and self._draft > 4 and kinds & NUMBER == {"integer"}:
            # 2.0 counts as an integer.
            kinds |= NUMBER
            also.append(Shape(schema.lines["type"], multiple_of=1))
        enum = (schema["const"],) if "const" in schema else tuple(schema["enum"]) if "enum" in schema else None
        if "const" in schema and "enum" in schema:
            also.append(Shape(schema.lines["enum"], enum=tuple(schema["enum"])))
        if enum is not None:
            listed = {"object" if isinstance(value, dict) else kind_of(value) for value in enum}
            kinds &= listed | NUMBER if listed & NUMBER and self._reader else listed
        sizes: dict[str, Any] = {name: int(schema[key]) for key, name in _SIZES.items() if key in schema}
        return replace(
            shape,
            kinds=kinds,
            enum=enum,
            minimum=_bound(schema, "minimum", 1),
            maximum=_bound(schema, "maximum", -1),
            multiple_of=step,
            pattern=schema.get("pattern"),
            format=schema["format"] if isinstance(schema.get("format"), str) else None,
            also=tuple(also),
            **sizes,
        )

    def _lists(self, schema: Located, shape: Shape, trail: Trail) -> Shape:
        is_tuple = isinstance(schema.get("items"), list) and self._draft < 2020
        first, rest = ("items", "additionalItems") if is_tuple else ("prefixItems", "items")
        inner = trail.down()
        return replace(shape, first_items=self._parts(schema, first, inner), items=self._part(schema, rest, inner))

    def _objects(self, schema: Located, shape: Shape, trail: Trail) -> Shape:
        properties, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
        required = _requiring(schema.get("required", []), schema.lines.get("required", shape.line))
        fields = {}
        for name, part in properties.items():
            line = properties.lines[name]
            fields[name] = Field(self.shape(part, line, trail.down()), line, name in required.fields)
        others = schema.get("additionalProperties", True)
        # A key that is only required is no property, and so is not let into a closed object.
        unlisted = {name: field for name, field in required.fields.items() if name not in fields}
        losses = [
            Loss("the values under patternProperties are not checked", patterns.lines[pattern])
            for pattern, part in patterns.items()
            if part not in (True, {})
        ]
        return replace(
            shape,
            fields=fields if others is False else fields | unlisted,
            closed=others is False,
            key_patterns=tuple(patterns),
            values=None if others in (True, False, {}) else self._part(schema, "additionalProperties", trail.down()),
            also=(*shape.also, *[replace(required, fields=unlisted)] * bool(unlisted and others is False)),
            losses=(*shape.losses, *losses),
        )

    def _combined(self, schema: Located, shape: Shape, trail: Trail) -> Shape:
        choices = [
            Shape(schema.lines[key], alternatives=self._parts(schema, key, trail), exclusive=key == "oneOf")
            for key in ("oneOf", "anyOf")
            if key in schema
        ]
        if choices:
            lines = {**shape.lines, "alternatives": choices[0].line}
            shape = replace(shape, alternatives=choices[0].alternatives, exclusive=choices[0].exclusive, lines=lines)
        return replace(
            shape,
            also=(*shape.also, *choices[1:], *self._parts(schema, "allOf", trail)),
            excluded=self._part(schema, "not", trail),
            conditions=tuple(self._conditions(schema, trail)),
        )

    def _conditions(self, schema: Located, trail: Trail) -> Iterator[Condition]:
        if test := self._part(schema, "if", trail):
            yield Condition(test, self._part(schema, "then", trail), self._part(schema, "else", trail))
        for key in ("dependencies", "dependentRequired", "dependentSchemas"):
            for name, needed in schema.get(key, {}).items():
                line = schema[key].lines[name]
                then = _requiring(needed, line) if isinstance(needed, list) else self.shape(needed, line, trail)
                yield Condition(replace(_requiring([name], line), kinds=_KINDS["object"]), then)


def _is_unchecked(key: str, value: object) -> bool:
    return key == "contains" or (key in _NOT_FOLLOWED and value is not True) or (key, value) == ("uniqueItems", True)


def _check_types(schema: Located) -> None:
    for key, value in schema.items():
        is_endless = isinstance(value, float) and not math.isfinite(value)
        if key in _TYPES and (type(value) not in _TYPES[key] or is_endless or (key.endswith("Of") and value == [])):
            raise _invalid(schema.lines[key], f"{key} cannot have this value")


def _bound(schema: Located, key: str, inwards: int) -> Bound | None:
    """The tighter of the keyword and its exclusive twin, which in draft 4 is only a flag."""
    twin = schema.get(f"exclusive{key.title()}")
    bounds = [Bound(schema[key], twin is True)] if key in schema else []
    bounds += [Bound(twin, True)] if isinstance(twin, _NUMBER) and not isinstance(twin, bool) else []
    return max(bounds, key=lambda bound: (inwards * bound.value, bound.exclusive), default=None)


def _requiring(names: list[Any], line: CodeLine) -> Shape:
    if not all(isinstance(name, str) for name in names):
        raise _invalid(line, "a required key is a string")
    return Shape(line, fields=dict.fromkeys(names, Field(Shape(line), line, required=True)))


def _first_line(schema: Any) -> CodeLine | None:
    return next(iter(schema.lines.values()), None) if isinstance(schema, Located) else None


def _invalid(line: CodeLine, problem: str) -> TaskError:
    return TaskError(f"{line.file}:{line.line}: not a valid JSON Schema: {problem}")
