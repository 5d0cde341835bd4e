"""Which texts and names went into a value. A path of unknown parts still tells by them which file is meant."""

import ast

from prismadv.evidence.code.python.walk import Evaluate, Execute, Walk
from prismadv.evidence.code.several_tables import Words
from prismadv.evidence.code.symbolic.terms import Term
from prismadv.evidence.code.values import Cell, External, Items, Method, Value
from prismadv.evidence.code.values.derive import plain
from prismadv.evidence.code.values.state import replaced


class PathWords:
    def __init__(self, walk: Walk) -> None:
        self._state = walk.state
        self._is_needed = walk.state.tables is not None or "pandas" in walk.packages
        self._words: dict[Term, Words] = {}

    def execute(self, proceed: Execute, node: ast.stmt) -> None:
        with replaced(self._state, words=Words()):
            proceed(node)

    def evaluate(self, proceed: Evaluate, node: ast.expr) -> Value:
        if not self._is_needed:
            return proceed(node)
        words, self._state.words = self._state.words, Words()
        try:
            value = proceed(node)
            words |= self._words_of(value, node)
        finally:
            self._state.words = words
        return value

    def texts_in(self, path: Value) -> frozenset[str]:
        if isinstance(text := plain(path), str):
            return frozenset([text])
        return self._words.get(path.term, Words()).texts if isinstance(path, Cell) else frozenset()

    def _words_of(self, value: Value, node: ast.expr) -> Words:
        name = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(value, "name", None) or ""
        named = Words(names=frozenset([name]))
        if isinstance(value, Cell) and isinstance(value.term.value, str) and value.term.is_literal:
            return named | Words(frozenset([value.term.value]))
        if isinstance(value, Cell) and not value.term.columns and not value.term.is_literal:
            return named | self._words.setdefault(value.term, self._state.words)
        if isinstance(value, Method) and isinstance(value.receiver, Cell):
            return named | self._words.get(value.receiver.term, Words())
        return named | self._state.words if isinstance(value, Method | External | Items) else Words()
