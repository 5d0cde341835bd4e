"""Flags and counters that the code changes as it runs, so that the value which one walk sees proves nothing."""

import ast
from collections import Counter
from collections.abc import Iterable

from prismadv.evidence.code.syntax.source import Source


def changing_names(sources: Iterable[Source]) -> frozenset[str]:
    """Global variables by their names, and attributes with a dot before theirs."""
    found: set[str] = set()
    stores: Counter[str] = Counter()
    first: Counter[str] = Counter()  # Those that give an object its first value.
    for node in (node for source in sources for node in source.nodes):
        if isinstance(node, ast.Attribute):
            stores.update(_written([node]))
        elif isinstance(node, ast.Global | ast.Nonlocal):
            found.update(node.names)
        elif isinstance(node, ast.FunctionDef) and node.name in ("__init__", "__post_init__"):
            first.update(_written(ast.walk(node)))
        elif isinstance(node, ast.ClassDef):
            targets = (t for s in node.body for t in getattr(s, "targets", [getattr(s, "target", None)]))
            defaults = [target.id for target in targets if isinstance(target, ast.Name)]
            stores.update(defaults)
            first.update(defaults)
    return frozenset(found | {f".{name}" for name, count in stores.items() if count > max(first[name], 1)})


def _written(nodes: Iterable[ast.AST]) -> list[str]:
    return [node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
