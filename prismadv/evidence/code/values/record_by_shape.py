"""Recognise the record by its shape: a value that the analysis did not follow, but whose keys are the sample's."""

import ast
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.values import Cell, Method, Value

_LEAST_FIT = 0.5
_FIRM_FIT = 0.75


class Fit(NamedTuple):
    place: Place
    keys: frozenset[str]  # Those asked for that the sample has there.
    share: float

    def is_firm(self, alone: bool) -> bool:
        """One key proves little, unless nothing else in the code could be the record."""
        return self.share >= _FIRM_FIT and (len(self.keys) > 1 or alone)


def best_fit(record: Place, keys: set[str]) -> Fit:
    """The record itself, or the object in it that has the most of these keys."""
    place = max((p for p in record.objects() if not p.path.scope.steps), key=lambda p: len(keys & p.keys.keys()))
    known = frozenset(keys & place.keys.keys())
    return Fit(place, known, len(known) / max(len(keys), 1))


@dataclass
class Shapes:
    """The constant keys asked of each value that was not followed, and the expressions that gave it."""

    _keys: dict[Hashable, set[str]] = field(default_factory=lambda: defaultdict(set))
    _nodes: dict[Hashable, list[ast.expr]] = field(default_factory=lambda: defaultdict(list))

    def meet(self, value: Value, node: ast.expr) -> bool:
        """Whether the value is one that was not followed."""
        if (identity := _identity(value)) is not None:
            self._nodes[identity].append(node)
        return identity is not None

    def ask(self, value: Value, key: Hashable) -> None:
        if isinstance(key, str) and (identity := _identity(value)) is not None:
            self._keys[identity].add(key)

    def fits(self, record: Place) -> dict[ast.expr, Fit]:
        found = {identity: best_fit(record, keys) for identity, keys in self._keys.items()}
        return {
            node: fit for identity, fit in found.items() if fit.share >= _LEAST_FIT for node in self._nodes[identity]
        }


def _identity(value: Value) -> Hashable:
    if isinstance(value, Method):
        return None if (owner := _identity(value.receiver)) is None else (owner, value.name)
    if not isinstance(value, Cell) or value.vector or value.term.op is not Op.OPAQUE or value.term.kind != "unknown":
        return None
    # An unknown call on a whole object may be its decoder. One on a few of its fields is a lookup.
    whole = len(value.term.places) == 1 and all(place.kind == "object" for place in value.term.places)
    return value.term if whole or not value.term.columns else None
