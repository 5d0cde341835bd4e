"""What a Python expression can stand for."""

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Union

from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.terms import TRUE, Term, literal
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
