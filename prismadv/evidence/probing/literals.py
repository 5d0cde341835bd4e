"""The values that a task's code names, in the groups in which it names them."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

Value = str | int | float


class Literals:
    def __init__(self, sources: Iterable[str]) -> None:
        groups: dict[object, set[Value]] = defaultdict(set)
        for source in sources:
            with suppress(SyntaxError, ValueError, RecursionError):
                for node in ast.walk(ast.parse(source)):
                    for key, values in _groups(node):
                        groups[key].update(values)
        self._groups = [(values, set(map(_plain, values))) for values in groups.values() if values]
        self._all = {value for _, plain in self._groups for value in plain}

    def __contains__(self, value: object) -> bool:
        return _plain(value) in self._all

    def beside(self, known: Collection[Value]) -> list[Value]:
        """The others that are named together with any of these, and are of their type."""
        plain, is_text = set(map(_plain, known)), any(isinstance(value, str) for value in known)
        named = {value for values, spelt in self._groups if spelt & plain for value in values}
        return sorted(value for value in named if isinstance(value, str) == is_text and _plain(value) not in plain)


def _plain(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _groups(node: ast.AST) -> Iterator[tuple[object, Iterable[Value]]]:
    match node:
        case ast.Dict():
            yield node, _constants(node.keys)
        case ast.List() | ast.Set() | ast.Tuple():
            yield node, _constants(node.elts)
        case ast.Call():
            yield node, [keyword.arg for keyword in node.keywords if keyword.arg]
        case ast.Compare():
            # The branches of an `if` ladder test the same thing.
            sides = [node.left, *node.comparators]
            values = _constants(part for side in sides for part in getattr(side, "elts", [side]))
            yield from ((ast.dump(side), values) for side in sides)
        case ast.Match():
            yield node, _constants(part for case in node.cases for part in ast.walk(case.pattern))
        case ast.Module() | ast.ClassDef():
            assigned = [line for line in node.body if isinstance(line, ast.Assign | ast.AnnAssign)]
            yield node, _constants(line.value for line in assigned)
            if isinstance(node, ast.ClassDef):
                yield (node, "members"), [n.id for line in assigned for n in ast.walk(line) if isinstance(n, ast.Name)]


def _constants(nodes: Iterable[ast.AST | None]) -> list[Value]:
    values: list[Value] = []
    for node in nodes:
        if isinstance(node, ast.Constant | ast.UnaryOp):
            with suppress(ValueError):
                if type(value := ast.literal_eval(node)) in (str, int, float):
                    values.append(value)
    return values
