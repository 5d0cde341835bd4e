"""What one walk through the code teaches the next: which values are the batch, and which only looked like it."""

import ast
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from prismadv.evidence.code.symbolic.terms import Term
from prismadv.evidence.code.values import Value
from prismadv.evidence.code.values.record_by_shape import Fit
from prismadv.suites.suite import CodeLine


@dataclass(frozen=True)
class Hindsight:
    other_inputs: frozenset[Hashable] = frozenset()  # Reads that turned out to be of something else.
    recognised: Mapping[ast.expr, Fit] = field(default_factory=dict)
    # What was put into the queue made at each line, since its reader may run before its writer.
    queued: Mapping[CodeLine, list[tuple[Term, Value]]] = field(default_factory=dict)
