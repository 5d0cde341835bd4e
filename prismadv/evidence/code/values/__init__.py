"""What a Python expression can stand for."""

import ast
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal, TypeGuard, Union

from prismadv.evidence.code.symbolic.algebra import case
from prismadv.evidence.code.symbolic.kinds import alternatives
from prismadv.evidence.code.symbolic.logic import both, conjuncts, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import (
    FALSE,
    NULL,
    TRUE,
    Kind,
    Term,
    bounded,
    is_content,
    literal,
    make,
    of_content,
    opaque,
)
from prismadv.suites.suite import CodeLine

# Libraries differ in what a missing value does: None raises where NaN and null spread.
Library = Literal["python", "pandas", "polars", "spark"]
Value = Union["Cell", "Items", "Entries", "Frame", "Groups", "Function", "Instance", "External", "Method"]


@dataclass(frozen=True)
class Cell:
    """A single value or, if `vector`, one for each of the rows that meet `rows`."""

    term: Term
    rows: Term = TRUE
    vector: bool = False
    library: Library = "python"
    name: str | None = None
    accessor: str | None = None  # As in `.str` and `.dt`.
    origin: Hashable = None  # For a whole record, the place in the code that got it.

    maker: str = field(default="", compare=False)  # For a library's object, the imported name that it comes from.
    index: tuple[Term, ...] = field(default=(), compare=False)  # That of the pandas table that it is a column of.

    def with_term(self, term: Term) -> "Cell":
        return replace(self, term=term, accessor=None, origin=None)

    def where(self, condition: Term) -> "Cell":
        return replace(self, rows=both(self.rows, condition))


@dataclass(eq=False)
class Items:
    """A list, tuple or set: the items that are spelt out, and those added for each row that meets a condition."""

    fixed: list[Value] = field(default_factory=list)
    repeated: list[tuple[Value, Term]] = field(default_factory=list)
    born: Term = TRUE
    present: Term = TRUE  # On other rows it is None; likewise below.
    depth: int = 0  # If it is made and filled anew for each row, how many loops over rows enclose that.
    keys_of: "Value | None" = None  # It holds this mapping's keys.
    is_set: bool = False

    def each(self) -> list[tuple[Value, Term]]:
        return [*((item, TRUE) for item in self.fixed), *self.repeated]


@dataclass(eq=False)
class Entries:
    """A dict: the entries with constant keys, and those whose keys come from the data."""

    fixed: dict[Hashable, Value] = field(default_factory=dict)
    repeated: list[tuple[Value, Value]] = field(default_factory=list)
    has_default: bool = False
    consulted: set[Term] = field(default_factory=set)
    born: Term = TRUE
    row_keys: list[Term] = field(default_factory=list)  # Those of a dict that is spelt out from one row's values.
    present: Term = TRUE
    lacking: dict[Hashable, Term] = field(default_factory=dict)  # When one of the constant keys is not there.
    rest: Cell | None = None  # The record's object that it is a copy of, and that answers for its other keys.
    factory: "Value | None" = None  # A defaultdict's.

    def lacks(self, key: Hashable) -> Term:
        return self.lacking.get(key, literal(key not in self.fixed))


@dataclass(eq=False)
class Frame:
    """A table, a list of records, or one row of either."""

    columns: dict[str, Term]
    rows: Term = TRUE
    library: Library = "pandas"
    shape: Literal["table", "records", "row"] = "table"
    origin: Hashable = None  # The place in the code that read it.
    born: Term = TRUE
    listed: dict[str, list[Value]] = field(default_factory=dict)  # Columns whose values the code spells out.
    present: Term = TRUE
    index: tuple[Term, ...] = ()  # The keys of a pandas table, where the code has set them.
    levels: tuple[str, ...] = ()  # The keys of the groups that its rows sum up.
    series: str | None = None  # In pandas it is a Series: this column, with the others as its index.
    spread: Term | None = None  # A pivot has made a column of each value of this.

    def copy(self, **changes: Any) -> "Frame":
        return replace(self, **{"columns": dict(self.columns), **changes})

    def cell(self, name: str) -> Cell:
        return Cell(self.columns[name], self.rows, self.shape != "row", self.library, name, index=self.index)


@dataclass(eq=False)
class Groups:
    frame: Frame
    keys: dict[str, Term]
    selected: str | None = None
    mark: Term = TRUE
    as_index: bool = False
    spread: Term | None = None

    @property
    def one(self) -> Frame:
        """The rows of any one group."""
        return self.frame.copy(rows=both(self.frame.rows, self.mark))


@dataclass(eq=False)
class Scope:
    file: str
    names: dict[str, Value] = field(default_factory=dict)
    parent: "Scope | None" = None
    shared: set[str] = field(default_factory=set)  # The names that it declares global or nonlocal.

    def bind(self, name: str, value: Value) -> None:
        scope = self
        while name in self.shared and scope.parent is not None and (scope is self or name not in scope.names):
            scope = scope.parent
        scope.names[name] = value

    def find(self, name: str) -> Value | None:
        if name in self.names or self.parent is None:
            return self.names.get(name)
        return self.parent.find(name)


@dataclass(eq=False)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    decorators: frozenset[str] = frozenset()
    receiver: Value | None = None
    wrapped: "Function | None" = None  # What a decorator of the task's own made this from.
    owner: "Instance | None" = None  # The class that defines it.

    @property
    def inner(self) -> "Function":
        """As it was written, without its decorators."""
        return self.wrapped or self


@dataclass(eq=False)
class Instance:
    """An object, a class or a module of the task's own, or a library's object that has state."""

    attributes: dict[str, Value] = field(default_factory=dict)
    bases: list["Instance"] = field(default_factory=list)
    type_name: str = ""
    definition: ast.ClassDef | None = None
    lineage: frozenset[str] = frozenset()  # The names of its class and of all that class's bases.
    fields: dict[str, Value] = field(default_factory=dict)  # Those that a class declares, with their types.
    present: Term = TRUE
    variants: list[tuple[Term, Value]] = field(default_factory=list)  # It is one of these, depending on the row.
    born: Term = TRUE
    made_at: CodeLine | None = None
    unset: dict[str, Term] = field(default_factory=dict)  # When a model's field was not given.

    @property
    def is_enum(self) -> bool:
        return self.definition is not None and not self.lineage.isdisjoint({"Enum", "StrEnum", "IntEnum"})

    def members(self) -> dict[Hashable, Value]:
        """Those of an enum."""
        return {k: v for k, v in self.attributes.items() if not isinstance(v, Function) and not k.startswith("_")}

    def find(self, name: str) -> Value | None:
        return self.attributes.get(name) or next(filter(None, (base.find(name) for base in self.bases)), None)


@dataclass(frozen=True)
class External:
    """Something imported or built in, by its dotted name."""

    name: str


@dataclass(eq=False)
class Method:
    receiver: Value
    name: str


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


def merge(condition: Term, then: Value | None, otherwise: Value | None, depth: int = 3) -> Value:
    """The value of a variable where two branches meet."""
    if then is None or otherwise is None or then is otherwise:
        return then or otherwise or Cell(NULL)
    if is_tree(then) or is_tree(otherwise):
        then, otherwise = _as_tree(then), _as_tree(otherwise)
    condition = both(*map(bounded, conjuncts(condition)))
    merged = _merge(condition, then, otherwise, depth)
    present = either(both(condition, presence(then)), both(negate(condition), presence(otherwise)))
    return present_on(merged, bounded(present))


def first_of(options: Iterable[tuple[Term, Value]]) -> Value | None:
    """The first value whose condition holds, or else the last."""
    result = None
    for condition, value in reversed(list(options)):
        result = merge(condition, value, result)
    return result


def present_on(value: Value, rows: Term) -> Value:
    """The same object, which is None on the other rows."""
    if not rows.per_row or (isinstance(value, Frame) and value.shape != "row"):
        return value
    if isinstance(value, Function):
        return Instance(variants=[(rows, value)], present=rows)
    return replace(value, present=rows) if isinstance(value, Items | Entries | Instance | Frame) else value


def _as_tree(value: Value) -> Value:
    """A dict or a list that stands in for a record's, as a default does."""
    if isinstance(value, Entries):
        parts = [as_cell(_as_tree(part)).term for part in value.fixed.values()]
        return value.rest or Cell(make(Op.OBJECT, *parts, value=tuple(value.fixed), kind="object"))
    if isinstance(value, Items) and not value.repeated:
        return Cell(make(Op.ARRAY, *(as_cell(_as_tree(part)).term for part in value.fixed), kind="list"))
    return unknown() if isinstance(value, Method | External) else value


def _is_own(value: Value) -> bool:
    return not isinstance(value, Instance) or bool(value.lineage or value.variants)


def _merge(condition: Term, then: Value, otherwise: Value, depth: int) -> Value:
    sides: list[tuple[Term, Any]] = [(condition, then), (negate(condition), otherwise)]
    match then, otherwise:
        case Cell(), Cell():
            merged = combine(case(condition, then.term, otherwise.term), then, otherwise)
            rows, maker = either(then.rows, otherwise.rows), then.maker or otherwise.maker
            return replace(merged, rows=rows, origin=then.origin or otherwise.origin, maker=maker)
        case Items(), Items() if depth and len(then.fixed) == len(otherwise.fixed):
            fixed = [merge(condition, *pair, depth - 1) for pair in zip(then.fixed, otherwise.fixed, strict=True)]
            return Items(fixed, then.repeated + otherwise.repeated, then.born, depth=min(then.depth, otherwise.depth))
        case Items(), Items() if condition.places and (then.repeated or otherwise.repeated):
            each = [(item, both(taken, rows)) for taken, side in sides for item, rows in side.each()]
            return Items([], each, then.born, depth=min(then.depth, otherwise.depth))
        case Items(), Items():
            return max(then, otherwise, key=lambda items: len(items.fixed) + len(items.repeated))
        case Entries(), Entries() if depth:
            keys = then.fixed | otherwise.fixed
            entries = {key: merge(condition, then.fixed.get(key), otherwise.fixed.get(key), depth - 1) for key in keys}
            lacking = {key: either(*(both(taken, side.lacks(key)) for taken, side in sides)) for key in keys}
            on_records = {key: term for key, term in lacking.items() if term.places}
            return replace(then, fixed=entries, lacking=on_records, rest=then.rest or otherwise.rest)
        case Instance(definition=None), Instance() if depth and then.bases and then.bases == otherwise.bases:
            ours, theirs = then.attributes, otherwise.attributes
            held = {key: merge(condition, ours.get(key), theirs.get(key), depth - 1) for key in ours | theirs}
            return replace(then, attributes=held)
        case Function() | Instance(), Function() | Instance() if _is_own(then) and _is_own(otherwise):
            if not condition.is_literal:
                return Instance(variants=sides)
        case Frame(), Frame() if len(otherwise.columns) > len(then.columns):
            return otherwise
    return otherwise if isinstance(then, Cell) else then
