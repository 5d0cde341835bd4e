"""JSON Schema records."""

import json
import math
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import regex
from jsonschema import Draft7Validator, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7, specification_with

from prismadv.tables.json_values import parse_json, with_long_integers
from prismadv.tables.wire.errors import Undecodable, UnusableSchema
from prismadv.tables.wire.schemas import Bundle

_PATTERN_SECONDS = 0.1


def read_json(payload: bytes) -> bytes:
    """As Java's deserializer does by default, without a look at the schema."""
    _parse(payload)
    return payload


class ValidatingReader:
    """The Python deserializer's own validation would fetch any remote `$ref`."""

    def __init__(self, bundle: Bundle) -> None:
        root = json.loads(bundle.root)
        dialect = validators.validator_for(root, default=Draft7Validator)
        # The check of formats would refuse each pattern that Python's `re` does not know.
        dialect.check_schema(root, format_checker=None)
        draft = specification_with(dialect.META_SCHEMA["$schema"], default=DRAFT7)
        known: Registry[Any] = Registry().with_resources(
            (name, draft.create_resource(_without_draft(json.loads(text)))) for name, text in bundle.named.items()
        )
        self._validator = validators.extend(dialect, _KEYWORDS)(_without_draft(root), registry=known)

    def __call__(self, payload: bytes) -> bytes:
        record = with_long_integers(_parse(payload), payload)
        try:
            broken = next(self._validator.iter_errors(record), None)
        except (Unresolvable, TimeoutError):
            return payload  # The schema cannot tell, so the suites alone judge the record.
        except (re.error, regex.error, RecursionError, TypeError, ZeroDivisionError) as error:
            raise UnusableSchema(f"cannot be applied ({type(error).__name__})") from None
        if broken:
            raise Undecodable(f"breaks the `{broken.validator or 'false'}` rule of its JSON Schema")
        return payload


def _parse(payload: bytes) -> Any:
    try:
        return parse_json(payload)
    except ValueError as error:
        raise Undecodable(str(error)) from None


def _without_draft(schema: Any) -> Any:
    """On meeting `$schema`, the library would go back to its own keywords."""
    return {key: value for key, value in schema.items() if key != "$schema"} if isinstance(schema, dict) else schema


def _matches(pattern: str, text: str) -> bool:
    return regex.search(pattern, text, timeout=_PATTERN_SECONDS) is not None


def _pattern(_validator: Any, pattern: str, value: object, _schema: Any) -> Iterator[ValidationError]:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError("no match")


def _pattern_properties(validator: Any, schemas: Any, value: object, _schema: Any) -> Iterator[ValidationError]:
    for name, child in value.items() if isinstance(value, dict) else ():
        for pattern, schema in schemas.items():
            if _matches(pattern, name):
                yield from validator.descend(child, schema)


def _additional_properties(validator: Any, allowed: Any, value: object, schema: Any) -> Iterator[ValidationError]:
    named, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    for name, child in value.items() if isinstance(value, dict) else ():
        if name not in named and not any(_matches(pattern, name) for pattern in patterns):
            yield from [ValidationError("not allowed")] if allowed is False else validator.descend(child, allowed)


def _multiple_of(validator: Any, step: float, value: Any, _schema: Any) -> Iterator[ValidationError]:
    """In decimal, as they were written: in binary, 19.99 is no multiple of 0.01."""
    if not validator.is_type(value, "number"):
        return
    if (isinstance(value, float) and not math.isfinite(value)) or Fraction(repr(value)) % Fraction(repr(step)):
        yield ValidationError("not a multiple")


_KEYWORDS = {
    "additionalProperties": _additional_properties,
    "multipleOf": _multiple_of,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
}
