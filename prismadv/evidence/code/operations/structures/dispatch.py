"""Functions and objects that the data chooses: from a table, by their name, or in a branch."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace

from prismadv.evidence.code.symbolic.algebra import among, outside
from prismadv.evidence.code.symbolic.logic import beyond, both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.simplify import possible
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, Term, literal, make, opaque
from prismadv.evidence.code.values import Cell, Entries, Function, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import as_cell, holds_fields, presence, unknown
from prismadv.evidence.code.values.merge import first_of
from prismadv.evidence.code.values.state import State


def holds_code(values: Iterable[Value], depth: int = 2) -> bool:
    """Functions, classes or objects of the task's own, perhaps in lists or pairs."""
    return any(
        isinstance(value, Function)
        or bool(isinstance(value, Instance) and (value.lineage or value.variants) and not holds_fields(value))
        or bool(depth and isinstance(value, Items) and holds_code(value.fixed, depth - 1))
        or bool(depth and isinstance(value, Entries) and holds_code(value.fixed.values(), depth - 1))
        for value in values
    )


def lookup(key: Term, table: Mapping[Hashable, Value]) -> Term:
    """The table's entry for the key; missing where it has none."""
    results = [as_cell(value).term for value in table.values()]
    kinds = {result.kind for result in results}
    return make(Op.LOOKUP, key, *results, value=tuple(table), kind=kinds.pop() if len(kinds) == 1 else "unknown")


def any_of(key: Value, values: Iterable[Value]) -> Instance:
    """An entry of a table whose keys are not known, such as the names of topics."""
    return Instance(variants=[(opaque(as_cell(key).term, kind="boolean"), value) for value in values])


def choice(key: Cell, table: Mapping[Hashable, Value], default: Value | None = None) -> Instance:
    variants, known = [(among(key.term, [name]), value) for name, value in table.items()], among(key.term, table)
    if default is None or presence(default) is FALSE:
        return Instance({"<key>": key} if not key.term.places else {}, variants=variants, present=known)
    return Instance(variants=[*variants, (negate(known), default)])


def on_each(state: State, chosen: Instance, use: Callable[[Value], Value]) -> Value:
    """Use each variant on its own rows."""
    if isinstance(key := chosen.attributes.get("<key>"), Cell) and beyond(chosen.present, state.when) is not TRUE:
        require_key(state, key, chosen.present.value or (), "TypeError")
    state.require_kind(chosen, frozenset(), "TypeError", "the task picks its handling by it")
    results = []
    for rows, variant in chosen.variants:
        with state.surviving(), state.assuming(rows):
            results += [(rows, use(variant))] if possible(state.when) else []
    # The code cannot have asked those variants that lack the attribute.
    results = [(rows, value) for rows, value in results if not isinstance(value, Method)] or results
    if results and all(isinstance(value, Function | Method) for _, value in results):
        return Instance(variants=results)
    return first_of(results) or unknown()


def is_instance(value: Instance, classes: list[Instance]) -> Term:
    found = (
        both(rows, is_instance(variant, classes)) for rows, variant in value.variants if isinstance(variant, Instance)
    )
    return both(value.present, either(literal(any(class_.type_name in value.lineage for class_ in classes)), *found))


def require_key(
    state: State,
    key: Cell,
    known: Iterable[Hashable],
    exception: str,
    reason: str = "the task picks its handling by it",
) -> None:
    if key.term.places:
        return state.crash(negate(among(key.term, known)), exception, reason)
    state.require_present(key, exception, reason)
    return state.crash(outside(key.term, known), exception, reason)


def by_name(state: State, owner: Instance, name: Cell, default: Value | None) -> Value:
    """As in `getattr(self, f"on_{kind}")`."""
    term, prefix = name.term, ""
    if term.op is Op.CONCAT and term.args[0].is_literal:
        term, prefix = term.args[1], str(term.args[0].value)
    key = name.with_term(term.args[0] if term.op is Op.STR else term)
    table: dict[Hashable, Value] = {
        own.removeprefix(prefix): method if owner.type_name == "module" else replace(method, receiver=owner)
        for own, method in methods_of(owner).items()
        if own.startswith(prefix) and not own.startswith("__")
    }
    if default is None:
        require_key(state, key, table, "AttributeError")
        return replace(choice(key, table), attributes={}, present=TRUE)
    return choice(key, table, default)


def methods_of(owner: Instance) -> dict[str, Function]:
    inherited = {name: method for base in reversed(owner.bases) for name, method in methods_of(base).items()}
    return inherited | {name: value for name, value in owner.attributes.items() if isinstance(value, Function)}
