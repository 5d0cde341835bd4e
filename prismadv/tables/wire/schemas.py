"""A schema's text with all that it refers to, wherever it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Bundle:
    """`kind` is AVRO, JSON or PROTOBUF. `named` holds the other texts, by the names that refer to them."""

    kind: str
    root: str
    named: Mapping[str, str] = field(default_factory=dict)
