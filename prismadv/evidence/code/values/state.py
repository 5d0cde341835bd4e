"""Where the interpreter stands, and the record of what it has found."""

import ast
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from prismadv.evidence.code.dataflow import Flow, Harm, Loss, Need, Role, Use
from prismadv.evidence.code.several_tables import Reading, Subscription, Tables, Words
from prismadv.evidence.code.symbolic import kinds as json_kinds
from prismadv.evidence.code.symbolic import terms
from prismadv.evidence.code.symbolic.algebra import case, compare
from prismadv.evidence.code.symbolic.causes import is_missing, mistyped
from prismadv.evidence.code.symbolic.logic import beyond, both, conjuncts, either, exists, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.partners import other_column
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.code.symbolic.simplify import simplified
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, Kind, Term, bounded, column, make, opaque
from prismadv.evidence.code.values import Cell, Entries, Frame, Function, Instance, Items, Library, Value
from prismadv.evidence.code.values.derive import cells_in, combine, presence, unknown
from prismadv.evidence.code.values.drivers import Driver
from prismadv.evidence.code.values.handlers import Handler, recovering
from prismadv.evidence.code.values.record_by_shape import Fit, Shapes
from prismadv.suites.suite import CodeLine


class Unflushed(NamedTuple):
    """A change to a model's object that its session has yet to write."""

    when: Term
    line: CodeLine
    needs: list[Need]


@dataclass(frozen=True)
class Hindsight:
    """What one walk teaches the next: which values are the batch, and which only looked like it."""

    other_inputs: frozenset[Hashable] = frozenset()  # Reads that turned out to be of something else.
    recognised: Mapping[ast.expr, Fit] = field(default_factory=dict)
    # What was put into the queue made at each line, since its reader may run before its writer.
    queued: Mapping[CodeLine, list[tuple[Term, Value]]] = field(default_factory=dict)


@dataclass
class State:
    kinds: Mapping[str, Kind]
    root: Place
    hindsight: Hindsight = field(default_factory=Hindsight)
    flow: Flow = field(default_factory=Flow)
    line: CodeLine = field(default_factory=lambda: CodeLine(file="", line=0, code=""))
    when: Term = TRUE
    row_depth: int = 0  # How many loops over rows enclose the current statement.
    handlers: list[Handler] = field(default_factory=list)
    class_bases: dict[str, frozenset[str]] = field(default_factory=dict)
    current_frame: Frame | None = None  # What `col("x")` refers to.
    tested: list[str] = field(default_factory=list)  # Columns whose presence the code has just tested.
    optional: set[str] = field(default_factory=set)
    names_asked: dict[Hashable, set[str]] = field(default_factory=dict)  # Of each table, by its origin.
    keys_asked: dict[Hashable, set[str]] = field(default_factory=dict)  # Of each record, likewise.
    sample_is_table: bool = False  # Then rows from an unknown source may be a file's, with text in every cell.

    orm_driver: Driver | None = None
    unflushed: dict[Instance, Unflushed] = field(default_factory=dict)
    shapes: Shapes = field(default_factory=Shapes)
    # What the code writes into the record, and when. None removes the key.
    edits: dict[Place, list[tuple[Term, Value | None]]] = field(default_factory=dict)
    queued: dict[CodeLine, list[tuple[Term, Value]]] = field(default_factory=dict)
    objections: dict[Term, list[Need]] = field(default_factory=dict)  # When a row clears a flag of the whole batch.
    imports: set[str] = field(default_factory=set)  # The packages that the task does not bring.
    lent: dict[Term, list[Place]] = field(default_factory=dict)  # The objects that unknown code got, by its result.
    refilled: list[tuple[Term, Place]] = field(default_factory=list)  # Objects that may have gained keys, and when.
    starved: set[CodeLine] = field(default_factory=set)  # Queues that were read while empty.
    callbacks: list[tuple[Value, list[Value], dict[str, Value]]] = field(default_factory=list)  # To be run later.
    tables: Tables | None = None  # Set for a task over several.
    aliases: dict[str, Frame] = field(default_factory=dict)  # Spark's, among several tables.
    words: Words = field(default_factory=Words)  # What has gone into the expression that is being evaluated.
    subscriptions: dict[Hashable, Subscription] = field(default_factory=dict)  # By the origin of their records.
    within: tuple[Hashable, ...] = ()  # The calls around the expression, for such a task.
    sites: dict[Entries | Items, Hashable] = field(default_factory=dict)  # Where each was made.
    lookups: dict[str, str] = field(default_factory=dict)  # The text of each lookup file.
    stored: dict[frozenset[str], Value | None] = field(default_factory=dict)  # What the task has written, by file.
    stored_estimators: dict[Value, CodeLine] = field(default_factory=dict)
    # What operations may ask of the interpreter.
    texts_in: Callable[[Value], frozenset[str]] = lambda path: frozenset()
    declared: Callable[[Function], dict[str, Value]] = lambda function: {}  # The types of its parameters.
    line_of: Callable[[Function], CodeLine] = lambda function: CodeLine(file="", line=0, code="")
    methods_named: Callable[[str], Value | None] = lambda name: None

    @property
    def trail_is_lost(self) -> bool:
        """Nothing of the batch was read, or a whole object of the record went into unknown code."""
        if not self.flow.fields:
            return not self.names_asked
        lost = (self.flow.fields.get(name, self.root) for loss in self.flow.losses for name in loss.columns)
        return any(place.kind == "object" for place in lost)

    @property
    def has_lookups(self) -> bool:
        """In files, or in the task's other tables."""
        return bool(self.lookups or self.tables)

    @property
    def caught(self) -> int:
        """How many faults the enclosing handlers have taken so far."""
        return sum(len(handler.reached) for handler in self.handlers)

    def reading(self, origin: Hashable) -> Reading:
        """The read that the walk is at. A text is the name of a table in SQL, or of a parameter."""
        return Reading(origin or self.line, Words(frozenset([origin])) if isinstance(origin, str) else self.words)

    def table_read(self, origin: Hashable) -> str | None:
        """Which of several tables is read here, if any."""
        if self.tables is None:
            return None
        read = self.reading(origin)
        self.flow.readings.setdefault(read)
        return self.tables.reads.get(read) or self.tables.named_by(read.words)

    def record(self, origin: Hashable) -> Cell:
        if origin in self.hindsight.other_inputs:
            return unknown()
        if self.tables is not None:
            # What comes from no file comes from the stream.
            table = self.table_read(origin) if isinstance(origin, CodeLine) else next(iter(self.tables.samples))
            if self.tables.own not in (None, *self.tables.streams.get(origin, [table])):
                return unknown()
        self.keys_asked.setdefault(origin, set())
        return Cell(terms.field(self.root), origin=origin)

    def name(self, place: Place, origin: Hashable = None) -> None:
        """The code asks for this field."""
        self.flow.reads.setdefault(str(place.path), self.line)
        self.flow.fields[str(place.path)] = place
        if origin in self.keys_asked and place.parent is self.root:
            self.keys_asked[origin].add(str(place.path.steps[0]))

    def name_all(self, term: Term) -> None:
        for place in sorted(term.places - {self.root}):
            self.name(place)

    def alternatives(self, term: Term) -> list[tuple[Term, Term]]:
        """Those that are possible here."""
        found = ((simplified(condition, self.when), value) for condition, value in json_kinds.alternatives(term))
        return [(condition, value) for condition, value in found if condition is not FALSE]

    def batch(self, library: Library = "pandas", origin: Hashable = None) -> Frame:
        if origin in self.hindsight.other_inputs:
            return Frame({}, library=library)
        columns = {name: column(name, kind) for name, kind in self.kinds.items()}
        self.current_frame = Frame(columns, TRUE, library, origin=origin, born=self.when)
        if self.tables is not None and (origin not in self.keys_asked or origin == self.line):
            table = self.table_read(origin)
            if self.tables.own is None:
                self.current_frame.origin = self.reading(origin)
            elif table is None:  # It has no sample.
                self.current_frame = Frame({}, opaque(kind="boolean"), library)
            elif table != self.tables.own:
                columns = {name: other_column(table, name, kind) for name, kind in self.tables.kinds[table].items()}
                self.current_frame = Frame(columns, other_column(table, "", "boolean"), library, born=self.when)
        return self.current_frame

    def pick(self, frame: Frame, name: str, required: bool = True) -> Cell:
        """The column that the code asks for by name."""
        if name not in frame.columns:
            if required and frame.spread is not None:
                rows = both(frame.rows, compare("=", frame.spread, terms.literal(name)))
                self.crash(negate(exists(rows)), "KeyError", "the task reads the column that a pivot makes of it")
            elif required and name not in self.optional:
                self.names_asked.setdefault(frame.origin, set()).add(name)
            return Cell(opaque(), frame.rows, frame.shape != "row", frame.library, name)
        term = frame.columns[name]
        if self.tables and frame.library == "spark" and self.current_frame:
            # Spark lets the code name a joined column by the table that it came from.
            term = next((t for t in self.current_frame.columns.values() if t.value is term), term)
        while term.op is Op.CASE and beyond(term.args[0], self.when) is TRUE:
            term = term.args[1]
        if (source := source_of(term)) is not None:
            self.names_asked.setdefault(frame.origin, set()).add(source.value)
            self.flow.reads.setdefault(source.value, self.line)
            if required and source.value not in self.optional:
                self.crash(make(Op.ABSENT, source, kind="boolean"), "KeyError", "the task reads it")
        elif term.op is Op.FIELD:
            self.name(term.value)
            if required and frame.origin is term.value.parent and name not in self.optional:
                self.crash(json_kinds.is_kind(term, json_kinds.ABSENT), "KeyError", "the task reads it")
        return frame.cell(name).with_term(term)

    def assign(self, frame: Frame, name: str, term: Term, rows: Term = TRUE) -> None:
        """Write a column on the rows that the path taken since the frame's creation, and `rows`, select."""
        path = both(*(part for part in conjuncts(beyond(self.when, frame.born)) if part.per_row), rows)
        frame.columns[name] = case(path, term, frame.columns[name]) if name in frame.columns else term
        self.step(frame.columns[name])

    def step(self, term: Term) -> None:
        if (term.columns or term.grouped) and term not in self.flow.steps:
            self.flow.steps[term] = self.line
            for arg in term.args:
                self.step(arg)

    def use(self, role: Role, *values: Value) -> None:
        for cell in (cell for value in values for cell in cells_in(value) if cell.term.columns):
            self.flow.uses.append(Use(role, cell.term, both(self.when, cell.rows), self.line))
            if role == "model" and (source := source_of(cell.term)) is not None:
                # A model reads all that is left in its table, named or not.
                self.flow.reads.setdefault(source.value, self.line)

    def crash(self, failure: Term, exception: str, reason: str, rows: Term = TRUE) -> None:
        on_record = bool(failure.places or (failure is TRUE and self.when.places))
        if failure.places:
            failure = simplified(failure, self.when)
        if failure is FALSE:
            return
        handler = recovering(self.handlers, exception, self.class_bases)
        # A handler around the whole loop ends it.
        if handler is not None and on_record and (handler.drops or (self.row_depth and not handler.per_record)):
            reason += ", and gives the record up on an error" * handler.drops
            handler = None
        self.need(failure, "crash" if handler is None else "handled", reason, rows)
        if handler is not None:
            handler.reached.append(both(self.when, rows, failure))
            if failure.op is not Op.ABSENT and (self.row_depth or on_record):
                handler.skipped.append(handler.reached[-1])
                self.when = both(self.when, negate(bounded(both(rows, failure)) if on_record else failure))

    def need(self, failure: Term, harm: Harm, reason: str, rows: Term = TRUE, result: Term | None = None) -> None:
        when = both(self.when, rows)
        if failure is not FALSE and when is not FALSE and (failure.reads_batch or when.reads_batch):
            if harm != "handled" and (gap := self._refilled_gap(failure, when)) is not FALSE:
                self.flow.needs.append(Need(failure, both(gap, when), "handled", reason, self.line, result))
                when = both(negate(gap), when)
            if when is not FALSE:
                self.flow.needs.append(Need(failure, when, harm, reason, self.line, result))
            self.name_all(failure)

    def refill(self, objects: Iterable[Place]) -> None:
        """From here on, a key that these lacked on arrival may be there."""
        self.refilled += [(self.when, place) for place in objects]

    def _refilled_gap(self, failure: Term, when: Term) -> Term:
        """The records that lack a key which the failure is about, and which they may have gained since."""
        owners = {owner for then, owner in self.refilled if both(then, when) is not FALSE}
        places = sorted((conjuncts(when)[-1] if failure is TRUE else failure).places) if owners else []
        gained = (place for place in places if any(outer in owners for outer, _ in place.ancestors()))
        return either(*(json_kinds.is_kind(terms.field(place), json_kinds.ABSENT) for place in gained))

    def require_kind(self, value: Value, kinds: json_kinds.Kinds, exception: str, reason: str) -> None:
        """Of a value from a record, or one that is None for some records."""
        if isinstance(value, Cell) and value.term.places:
            wrong = json_kinds.is_not(value.term, kinds)
            wrong = wrong if "null" in kinds else either(wrong, is_missing(value.term))
            self.crash(wrong, exception, reason, value.rows)
        elif (present := presence(value)).places and "null" not in kinds:
            self.crash(negate(present), exception, reason)

    def require_present(self, cell: Cell, exception: str, reason: str) -> None:
        if cell.term.columns:
            if cell.term.op is Op.COLUMN and cell.library == "python" and not self.when.per_row:
                # `row.get` gives None for an absent column too.
                self.crash(make(Op.ABSENT, cell.term, kind="boolean"), exception, reason)
            self.crash(is_missing(cell.term), exception, reason, cell.rows)

    def require_number(self, cell: Cell, reason: str) -> None:
        """Python's operators take neither text nor None; a library's spread a missing value instead."""
        if cell.term.places and cell.library == "python":
            self.require_kind(cell, json_kinds.NUMBERS, "TypeError", reason)
            return
        if cell.term.kind != "number":
            return
        if cell.library == "spark":
            self.need(mistyped(cell.term, "number"), "damage", reason, cell.rows)
        else:
            self.crash(mistyped(cell.term, "number"), "TypeError", reason, cell.rows)
        if cell.library == "python":
            self.require_present(cell, "TypeError", reason)

    def hand_on(self, *values: Value) -> Cell:
        """The result of code that the analysis cannot see, which receives these values."""
        self.use("handed_on", *values)
        for cell in (value for value in values if isinstance(value, Cell)):
            if self.row_depth and not cell.vector and not cell.term.places and cell.library != "spark":
                self.need(is_missing(cell.term), "damage", "the task hands it on", cell.rows)
        result = unknown(*values)
        return combine(result.term, result) if result.term.columns else Cell(result.term)

    def lose(self, reason: str, *values: Value) -> Cell:
        """The result of an operation that is not followed, and that may have needs of its own."""
        names: set[str] = set()
        for value in values:
            whole = isinstance(value, Frame) and any(term.columns for term in value.columns.values())
            names |= {""} if whole else {name for cell in cells_in(value) for name in _carried(cell.term)}
        if names:
            self.flow.losses.append(Loss(frozenset(names), reason, self.line))
        return unknown(*values)

    def assuming(self, condition: Term, per_row: bool = False) -> AbstractContextManager[None]:
        return replaced(self, when=both(self.when, condition), row_depth=self.row_depth + per_row)

    @contextmanager
    def surviving(self) -> Iterator[None]:
        """A row that raises inside, in a helper or a comprehension, does not get to what follows."""
        before = [(handler, len(handler.skipped)) for handler in self.handlers]
        yield
        for raised in (term for handler, count in before for term in handler.skipped[count:]):
            if self.when is not FALSE and both(self.when, raised) is not FALSE:
                self.when = both(self.when, negate(bounded(beyond(raised, self.when))))

    @contextmanager
    def tolerating(self, columns: list[str]) -> Iterator[None]:
        """Inside, these columns are known to be there."""
        added = set(columns) - self.optional
        self.optional |= added
        try:
            yield
        finally:
            self.optional -= added


def source_of(term: Term) -> Term | None:
    """The column that a term converts or fills: whole-table operations wrap a column without naming it."""
    if term.op in (Op.COALESCE, Op.NUMBER, Op.TEXT, Op.DATE, Op.TRIM, Op.TRUNCATE, Op.ROUND):
        return source_of(term.args[0])
    if term.op is Op.CASE and term.args[1].is_literal:
        return source_of(term.args[2])
    return term if term.op is Op.COLUMN else None


@contextmanager
def replaced(owner: object, **attributes: object) -> Iterator[None]:
    """Afterwards these attributes are as they were, whatever was put there meanwhile."""
    before = {name: getattr(owner, name) for name in attributes}
    vars(owner).update(attributes)
    try:
        yield
    finally:
        vars(owner).update(before)


def _carried(term: Term) -> frozenset[str]:
    """The columns whose values a term holds. What an unknown call made of them is no longer theirs."""
    return frozenset[str]().union(*(v.columns for _, v in json_kinds.alternatives(term) if v.op is not Op.OPAQUE))
