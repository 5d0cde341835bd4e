"""What the expression languages of Polars and Spark have in common."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from prismadv.evidence.code.dataflow import Need
from prismadv.evidence.code.operations.arguments import one_or_many
from prismadv.evidence.code.operations.conditions import is_present
from prismadv.evidence.code.operations.dataframes.spark_records import declared
from prismadv.evidence.code.operations.registry import FUNCTIONS, Call, Operations
from prismadv.evidence.code.symbolic.algebra import case, truth
from prismadv.evidence.code.symbolic.groups import Grouping, within
from prismadv.evidence.code.symbolic.logic import both, exists, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import NULL, TRUE, Term, column, make, opaque
from prismadv.evidence.code.values import Cell, Frame, Instance, Library, Value
from prismadv.evidence.code.values.derive import as_cell, cells_in, combine, constant, plain, unknown
from prismadv.evidence.code.values.state import State

_NULL_ON_NULL = {Op.LESS, Op.AT_MOST, Op.GREATER, Op.AT_LEAST, Op.EQUAL, Op.IN, Op.MATCHES}


class Language:
    """A library's own tables, which come before the shared ones."""

    def __init__(self, library: Library, module: str) -> None:
        self.library, self.module = library, module
        self.functions = Operations[None]()  # By their names within `module`.
        self.column_methods = Operations[Cell]()
        self.frame_methods = Operations[Frame]()
        self.functions["lit"] = lambda call: self.result(call.cell(0).term)
        self.column_methods.named("over")(_over)
        self.column_methods.named("field getField")(struct_field)
        self.frame_methods.named("is_empty isEmpty")(lambda call: Cell(negate(exists(call.receiver.rows))))

    def column(self, state: State, name: str) -> Cell:
        """A column of the table whose method is being called. Without one, it is looked up again when used."""
        frame = state.current_frame
        alias, _, inner = name.partition(".")
        if frame is not None and alias in state.aliases and inner in state.aliases[alias].columns:
            frame, name = state.aliases[alias], inner
        if self.library == "spark" and frame is not None and name not in frame.columns:
            spellings = {own.lower(): own for own in frame.columns}
            bare = name.replace("`", "").lower()
            # What comes before a dot may be the table's alias.
            name = spellings.get(bare) or (frame.origin is None and spellings.get(bare.partition(".")[2])) or name
        cell = Cell(opaque(), name=name) if frame is None else state.pick(frame, name)
        if self.library == "spark" and (cell.term.op is Op.COLUMN or cell.term.places):
            cell = replace(cell, name=name.rpartition(".")[2])  # A struct's field goes by its own name.
        return replace(cell, vector=True, library=self.library)

    def operand(self, state: State, value: Value) -> Cell:
        """An argument in a place where text names a column."""
        return self.column(state, name) if isinstance(name := plain(value), str) else as_cell(value)

    def operands(self, call: Call[None]) -> list[Cell]:
        values: list[Value] = []
        for arg in call.args:
            if plain(arg) == "*" and self.library == "spark":
                arg = call.state.current_frame or arg
            values += cells_in(arg) if isinstance(arg, Frame) else one_or_many(arg)
        return [self.operand(call.state, value) for value in values]

    def result(self, term: Term, *inputs: Cell) -> Cell:
        return replace(combine(term, *inputs), vector=True, library=self.library)

    def choose(self, earlier: Value | None, condition: Cell | None, then: Cell) -> Cell:
        """Add a branch to a chain of `when`; no condition means `otherwise`."""
        branches = earlier.branches if isinstance(earlier, Choice) else ()
        branches += ((TRUE if condition is None else truth(condition.term), then),)
        term = NULL
        for holds, value in reversed(branches):
            term = case(holds, value.term, term)
        cell = self.result(term, *(value for _, value in branches), condition or then)
        return Choice(term, cell.rows, True, self.library, cell.name, branches=branches)


@dataclass(frozen=True)
class Choice(Cell):
    branches: tuple[tuple[Term, Cell], ...] = ()


def for_each_row(state: State, invoke: Callable[[list[Value]], Value], cells: list[Cell]) -> Term:
    """What a Python function gives for each row. It sees None for null."""
    with state.assuming(both(*(cell.rows for cell in cells)), per_row=True):
        return as_cell(invoke([Cell(cell.term) for cell in cells])).term


def fields_of(state: State, struct: Term) -> dict[str, Term]:
    """The columns inside a nested one."""
    if own := declared(struct):
        return {name: member.term for name, member in own.members().items()}
    if struct.op is not Op.COLUMN:
        return {}
    prefix = f"{struct.value}."
    return {k.removeprefix(prefix): column(k, kind) for k, kind in state.kinds.items() if k.startswith(prefix)}


def member_of(cell: Cell, key: object) -> Cell | None:
    """A field, an entry or an item of what Spark read by a schema."""
    own = declared(cell.term)
    member = own.member(key) if own and isinstance(key, str | int) else None
    return replace(cell, term=member.term, name=str(key)) if member else None


def struct_field(call: Call[Cell]) -> Value:
    if member := member_of(call.receiver, call.option(0, "name", "key")):
        return member
    cell, name = call.receiver, str(call.option(0, "name"))
    fields = fields_of(call.state, cell.term)
    return call.state.pick(Frame(fields, cell.rows, cell.library), name) if name in fields else call.unknown()


def without_nulls(negated: Cell) -> Cell:
    """The negation of a null test result is null too, which no filter keeps."""
    test = negate(negated.term)
    parts = test.args if test.op is Op.OR else [test]
    subjects = [arg for part in parts if part.op in _NULL_ON_NULL for arg in part.args if arg.per_row]
    return negated.with_term(both(*map(is_present, subjects), negated.term))


def _over(call: Call[Cell]) -> Value:
    frame, names = call.state.current_frame, call.all_names()
    is_whole = len(names) >= len(call.args) and not call.kwargs
    if isinstance(window := call.arg(0), Instance) and window.type_name == "Partition":
        names, is_whole = list(plain(window.attributes["keys"], ())), True
    keys = [call.state.pick(frame, name) for name in names if frame]
    call.state.use("group", *keys)
    term, flow = call.receiver.term, call.state.flow
    if frame is not None:
        by = tuple(key.term for key in keys) if is_whole and frame.origin is not None else ()
        mark, parts = Grouping(by, frame.rows, frame.library).mark, set(term.walk())
        # What the expression needs was noted before its window was known.
        flow.needs[:] = [_within(need, mark) if need.result in parts else need for need in flow.needs]
        term = within(term, mark)
    is_known = term.columns or term.grouped
    return replace(call.receiver, term=make(Op.WINDOW, term, kind=term.kind), vector=True) if is_known else unknown()


def _within(need: Need, mark: Term) -> Need:
    return replace(need, failure=within(need.failure, mark), result=need.result and within(need.result, mark))


@FUNCTIONS.named("pyspark.sql.Window.partitionBy pyspark.sql.window.Window.partitionBy")
def _partition(call: Call[None]) -> Value:
    """One that gets an order or a frame as well is unknown, since its aggregates run along the rows."""
    are_names = all(map(call.names, range(len(call.args))))
    return Instance({"keys": constant(call.all_names())}, type_name="Partition") if are_names else unknown()
