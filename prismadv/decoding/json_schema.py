"""JSON Schema records."""

import json
from collections.abc import Iterator
from typing import Any

import regex
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from jsonschema import ValidationError, validators
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7

from prismadv.decoding.errors import Undecodable
from prismadv.decoding.registry import Bundle, without_rules

_PATTERN_SECONDS = 0.1


class JsonReader:
    """Refuses what a consumer's deserializer would. That one's own validation would fetch any remote `$ref`."""

    def __init__(self, bundle: Bundle) -> None:
        self._deserializer = JSONDeserializer("{}", **without_rules({"validate": False}))
        root = json.loads(bundle.root.schema_str or "")
        dialect = validators.validator_for(root)
        dialect.check_schema(root)
        known: Registry[Any] = Registry().with_resources(
            (name, Resource.from_contents(json.loads(schema.schema_str or ""), DRAFT7))
            for name, schema in bundle.named.items()
        )
        self._validator = validators.extend(dialect, {"pattern": _pattern})(root, registry=known)

    def __call__(self, value: bytes) -> bytes:
        record = self._deserializer(value)
        try:
            self._validator.validate(record)
        except ValidationError as error:
            raise Undecodable(f"breaks the `{error.validator or 'false'}` rule of its JSON Schema") from None
        except Unresolvable:
            pass  # The schema cannot tell, so the suites alone judge the record.
        return value[5:]


def _pattern(_validator: object, pattern: str, value: object, _schema: object) -> Iterator[ValidationError]:
    if isinstance(value, str) and not regex.search(pattern, value, timeout=_PATTERN_SECONDS):
        yield ValidationError("no match")
