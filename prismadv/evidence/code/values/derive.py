"""Make values from other values, and tell what they hold."""

from dataclasses import replace
from itertools import chain
from typing import Any, TypeGuard

from prismadv.evidence.code.symbolic.kinds import alternatives
from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE, Kind, Term, is_content, literal, of_content, opaque
from prismadv.evidence.code.values import (
    Cell,
    Entries,
    External,
    Frame,
    Groups,
    Instance,
    Items,
    Library,
    Method,
    Value,
)


def constant(value: object) -> Value:
    if isinstance(value, list | tuple | set):
        return Items([constant(item) for item in value])
    return Cell(literal(value))


def for_each(item: Value) -> Items:
    """A list with such an item for each row."""
    return Items(repeated=[(item, TRUE)])


def is_tree(value: Value | None) -> TypeGuard[Cell]:
    """It may be a value from a record as it came, of any JSON kind."""
    if not isinstance(value, Cell) or value.vector or value.library != "python":
        return False
    options = alternatives(value.term) if value.term.places or value.term.kind in ("object", "list") else ()
    return any(term.op in (Op.FIELD, Op.OBJECT, Op.ARRAY) for _, term in options)


def is_record(value: Value | None) -> TypeGuard[Cell]:
    """It is a whole record, or the bytes that one is decoded from."""
    if not is_tree(value) or not value.term.places:
        return False
    return all(term.value.parent is None for _, term in alternatives(value.term) if term.op is Op.FIELD)


def is_unknown(value: Value | None) -> bool:
    """Nothing is known of it, not even that it comes from the batch."""
    if isinstance(value, Method):
        return isinstance(value.receiver, Instance) or is_unknown(value.receiver)
    return isinstance(value, Cell) and value.term.op is Op.OPAQUE and not value.term.columns and not value.vector


def holds_fields(*values: Value) -> bool:
    return any(cell.term.places for value in values for cell in cells_in(value))


def generic(name: str, *arguments: Value) -> Instance:
    """A type such as `Optional[int]`."""
    return Instance({f"<{position}>": value for position, value in enumerate(arguments)}, type_name=name)


def union(*types: Value) -> Instance:
    """`Optional` of a union, if None is among them."""
    members: list[Value] = []
    for type_ in types:
        members += type_.attributes.values() if isinstance(type_, Instance) and type_.type_name == "Union" else [type_]
    if optional := next((m for m in members if isinstance(m, Instance) and m.type_name == "Optional"), None):
        return union(*(m for m in members if m is not optional), *optional.attributes.values(), Cell(NULL))
    given = [member for member in members if presence(member) is not FALSE]
    inner = given[0] if len(given) == 1 else generic("Union", *given)
    return generic("Optional", inner) if len(given) < len(members) else generic("Union", *given)


def presence(value: Value) -> Term:
    """When a value is not None, as far as the branches that made it say."""
    return FALSE if isinstance(value, Cell) and value.term is NULL else getattr(value, "present", TRUE)


def unknown(*sources: Value, kind: Kind = "unknown") -> Cell:
    """A value that depends on `sources` in a way that the analysis does not follow."""
    cells = [cell for source in sources for cell in cells_in(source)]
    result = combine(opaque(*(cell.term for cell in cells), kind=kind), *cells)
    return replace(result, maker=maker) if sources and (maker := maker_of(sources[0])) else result


def computed(*sources: Value, kind: Kind = "unknown") -> Cell:
    """The same, from an operation that looks at nothing but `sources`."""
    result = unknown(*sources, kind=kind)
    return result.with_term(of_content(*result.term.args, kind=kind)) if all(map(_is_given, sources)) else result


def _is_given(value: Value) -> bool:
    """It is a constant, or the record decides it."""
    if isinstance(value, Items) and value.repeated:
        return all(map(_is_given, value.fixed)) and all(_is_given(v) and is_content(rows) for v, rows in value.repeated)
    return plain(value, ...) is not ... or (isinstance(value, Cell) and is_content(value.term))


def maker_of(value: Value) -> str:
    """Empty where it is not known."""
    match value:
        case Cell():
            return value.maker
        case External():
            return value.name
        case Method():
            return maker_of(value.receiver)
        case Instance() if "." in value.type_name:
            return value.type_name
    return ""


def as_cell(value: Value) -> Cell:
    return value if isinstance(value, Cell) else unknown(value)


def combine(term: Term, *inputs: Cell) -> Cell:
    """A result that has the rows, shape and library of its inputs."""
    library: Library = next((cell.library for cell in inputs if cell.library != "python"), "python")
    name = next((cell.name for cell in inputs if cell.name), None)
    return Cell(term, both(*(cell.rows for cell in inputs)), any(cell.vector for cell in inputs), library, name)


def cells_in(value: Value, depth: int = 4) -> list[Cell]:
    """The data that a value holds, however it is nested."""
    parts: list[Value] = []
    match value:
        case Cell():
            return [value]
        case Frame():
            return [value.cell(name) for name in value.columns]
        case Groups():
            return cells_in(value.frame)
        case Items() if depth:
            repeated = ((cell, rows) for item, rows in value.repeated for cell in cells_in(item, depth - 1))
            fixed = [cell for item in value.fixed for cell in cells_in(item, depth - 1)]
            return [replace(cell, rows=both(rows, cell.rows)) for cell, rows in repeated] + fixed
        case Entries():
            parts = [*value.fixed.values(), *chain(*value.repeated), *filter(None, [value.rest])]
        case Instance() if value.definition is None:
            parts = [*value.attributes.values(), *(variant for _, variant in value.variants)]
        case Method() if not isinstance(value.receiver, Instance) or not value.receiver.lineage:
            parts = [value.receiver]
    return [cell for part in parts for cell in cells_in(part, depth - 1)] if depth else []


def plain(value: Value | None, default: Any = None, depth: int = 4) -> Any:
    """The Python constant that a value is, with tuples for sequences; otherwise `default`."""
    if isinstance(value, Cell) and value.term.is_literal:
        return value.term.value
    if isinstance(value, Items) and not value.repeated and depth:
        items = tuple(plain(item, ..., depth - 1) for item in value.fixed)
        return default if ... in items else items
    return default
