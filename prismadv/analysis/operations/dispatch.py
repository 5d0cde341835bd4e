"""Functions and objects that the data chooses: from a table, by their name, or in a branch."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace

from prismadv.analysis.python.state import State
from prismadv.analysis.python.values import Cell, Function, Instance, Method, Value, merge, presence, unknown
from prismadv.analysis.symbolic.algebra import among, outside
from prismadv.analysis.symbolic.logic import beyond, both, either, negate
from prismadv.analysis.symbolic.terms import FALSE, TRUE, Term, literal


def holds_code(table: Mapping[Hashable, Value]) -> bool:
    return any(isinstance(value, Function) or getattr(value, "definition", None) for value in table.values())


def choice(key: Cell, table: Mapping[Hashable, Value], default: Value | None = None) -> Instance:
    variants, known = [(among(key.term, [name]), value) for name, value in table.items()], among(key.term, table)
    if default is None or presence(default) is FALSE:
        return Instance({"<key>": key}, variants=variants, present=known)
    return Instance(variants=[*variants, (negate(known), default)])


def on_each(state: State, chosen: Instance, use: Callable[[Value], Value]) -> Value:
    """Use each variant on its own rows."""
    if isinstance(key := chosen.attributes.get("<key>"), Cell) and beyond(chosen.present, state.when) is not TRUE:
        require_key(state, key, chosen.present.value or (), "TypeError")
    results = []
    for rows, variant in chosen.variants:
        with state.surviving(), state.assuming(rows):
            results += [(rows, use(variant))] if state.when is not FALSE else []
    # The code cannot have asked those variants that lack the attribute.
    results = [(rows, value) for rows, value in results if not isinstance(value, Method)] or results
    if results and all(isinstance(value, Function) for _, value in results):
        return Instance(variants=results)
    result: Value | None = None
    for rows, value in reversed(results):
        result = merge(rows, value, result)
    return result or unknown()


def is_instance(value: Instance, classes: list[Instance]) -> Term:
    found = (
        both(rows, is_instance(variant, classes)) for rows, variant in value.variants if isinstance(variant, Instance)
    )
    return both(value.present, either(literal(any(class_.type_name in value.lineage for class_ in classes)), *found))


def require_key(state: State, key: Cell, known: Iterable[Hashable], exception: str) -> None:
    state.require_present(key, exception, "the task picks its handling by it")
    state.crash(outside(key.term, known), exception, "the task picks its handling by it")


def by_name(state: State, owner: Instance, prefix: str, key: Cell, default: Value | None) -> Value:
    """As in `getattr(self, f"on_{kind}")`."""
    table: dict[Hashable, Value] = {
        name.removeprefix(prefix): replace(method, receiver=owner)
        for name, method in _methods(owner).items()
        if name.startswith(prefix) and not name.startswith("__")
    }
    if default is None:
        require_key(state, key, table, "AttributeError")
        return replace(choice(key, table), attributes={})
    return choice(key, table, default)


def _methods(owner: Instance) -> dict[str, Function]:
    inherited = {name: method for base in reversed(owner.bases) for name, method in _methods(base).items()}
    return inherited | {name: value for name, value in owner.attributes.items() if isinstance(value, Function)}
