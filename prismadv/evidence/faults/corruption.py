"""A configured fault, the change that it comes to on a table, and the file with that change."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import count, islice
from random import Random
from typing import Any, Self

from pydantic import Field, StrictFloat, StrictInt, model_validator

from prismadv.documents import Document
from prismadv.errors import InputError
from prismadv.evidence.faults.catalogue import OPERATORS
from prismadv.evidence.faults.rewrites import Cells, NotApplicableError, Rewrite, Target, dependency
from prismadv.evidence.faults.sheets import Sheet
from prismadv.evidence.profile import ColumnProfile, FieldProfile, RecordTree
from prismadv.evidence.profile.tree import at_items
from prismadv.predicates.paths import Move
from prismadv.tables import Table
from prismadv.tables.record_steps import Nothing

DEFAULT_SHARE = 0.1
_HOLDS = {"number": "numbers", "text": "text", "boolean": "booleans", "date": "typed dates", "list": "lists"}


class Fault(Document):
    operator: str
    columns: tuple[str, ...] = ()
    share: float = Field(DEFAULT_SHARE, gt=0, le=1, description="Of the rows or items; at least one is changed.")
    options: dict[str, StrictInt | StrictFloat | str] = Field({}, description="Those that the operator lists.")

    @property
    def description(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self.options.items())
        return self.operator + f" in {', '.join(self.columns)}" * bool(self.columns) + f" ({options})" * bool(options)

    @model_validator(mode="after")
    def _fits_its_operator(self) -> Self:
        if (operator := OPERATORS.get(self.operator)) is None:
            raise ValueError(f"there is no operator {self.operator!r}; `prismadv corrupt --list` shows them")
        given = len(self.columns)
        if len(set(self.columns)) < given:
            raise ValueError(f"{self.operator} names a column twice")
        if not (given > 0 if operator.columns == 1 else given == operator.columns):
            raise ValueError(f"{self.operator} takes {('no', 'one or more', 'two')[operator.columns]} columns")
        for name, value in self.options.items():
            if name not in operator.options:
                known = ", ".join(operator.options) or "none"
                raise ValueError(f"{self.operator} has no option {name!r}; it has {known}")
            if operator.options[name] is not str and (isinstance(value, str) or abs(value) > 1e100):
                raise ValueError(f"the option {name} of {self.operator} must be a number of at most 1e100")
        return self


@dataclass(frozen=True)
class Change:
    """Rows count from 0, in the table as it was."""

    fault: Fault
    # By column. In JSON, by the path of each place: `items[2].qty`.
    cells: Mapping[str, Cells] = field(default_factory=dict)
    dropped: tuple[str, ...] = ()
    added: str | None = None
    copies: Mapping[int, int] = field(default_factory=dict)  # How many copies a row gains; -1 removes it.

    @property
    def columns(self) -> tuple[str, ...]:
        named = self.fault.columns[self.fault.operator == "dependency" :]
        return (*named, *filter(None, [self.added]))

    @property
    def rows(self) -> list[int]:
        """Empty if a whole column comes or goes."""
        return sorted(set(self.copies).union(*self.cells.values()))

    @property
    def description(self) -> str:
        rows = len(self.rows)
        return self.fault.description + f", {rows:,} row{'s' * (rows > 1)}" * bool(rows)


def corrupt(sheet: Sheet, table: Table, faults: Iterable[Fault], seed: int = 0) -> Sheet:
    """`table` is what was read from the sheet's file. A fault that does not apply raises `InputError`."""
    return apply_changes(sheet, table, [change_of(table, fault, seed) for fault in faults])


def change_of(table: Table, fault: Fault, seed: int = 0, tree: RecordTree | None = None) -> Change:
    """Those who ask often pass the table's `tree`, so that it is walked once."""
    if tree is None and table.format == "jsonl":
        tree = RecordTree(table.records())
    try:
        return _change(table, tree, fault, Random(f"{seed} {fault.operator} {fault.columns}"))
    except NotApplicableError as error:
        raise InputError(f"cannot apply {fault.description}: {error}") from error


def apply_changes(sheet: Sheet, table: Table, changes: Sequence[Change]) -> Sheet:
    """Cells come first, then columns, then rows, so that each change finds the places that it names."""
    copies = Counter(range(table.rows))
    for change in changes:
        for name in (*change.cells, *change.dropped):
            if not sheet.can_edit(name):
                raise InputError(f"cannot apply {change.fault.description}: {name} is no column of its own in the file")
        for name, cells in change.cells.items():
            sheet = sheet.with_cells(name, cells)
        copies.update(change.copies)
    for name in dict.fromkeys(change.added for change in changes if change.added):
        sheet = sheet.with_column(name, "extra")
    if dropped := {name for change in changes for name in change.dropped}:
        if dropped >= set(table.frame.columns):
            raise InputError("the faults would leave no column")
        sheet = sheet.without(dropped)
    if not (rows := list(copies.elements())):
        raise InputError("the faults would leave no row")
    return sheet.take(rows) if any(change.copies for change in changes) else sheet


def _change(table: Table, tree: RecordTree | None, fault: Fault, random: Random) -> Change:
    operator = OPERATORS[fault.operator]
    if tree is not None:
        columns: list[ColumnProfile] = list(_fields(tree, fault.columns, paired=operator.columns == 2))
    elif unknown := [name for name in fault.columns if name not in table.frame.columns]:
        raise _no_column(unknown[0], table.frame.columns)
    else:
        columns = [ColumnProfile(table.frame[name]) for name in fault.columns]
    for column in columns:
        _check_kind(column, operator.kinds)
    options: dict[str, Any] = {name: None if isinstance(d, type) else d for name, d in operator.options.items()}
    options |= {name: str(value) if operator.options[name] is str else value for name, value in fault.options.items()}
    shuffled = cache(lambda rows: random.sample(range(rows), rows))
    order = shuffled(table.rows)

    def wanted(rows: int) -> int:
        some = rows if operator.ignores_share else max(1, round(fault.share * rows))
        return max(2, some - some % 2) if fault.operator == "time_order" else some

    def cells(column: ColumnProfile, rewrite: Rewrite) -> Cells:
        size = len(column.values)
        # Gaps and the like may leave the first rows unchanged; others then take their place.
        for tried in sorted({min(wanted(size), size), size}):
            found = rewrite(Target(column, shuffled(size)[:tried], options, random))
            old = column.values.gather(list(found)).to_list()
            changed = {row: new for (row, new), was in zip(found.items(), old, strict=True) if new != was}
            if len(changed) >= wanted(size):
                break
        if not changed:
            raise NotApplicableError(f"it needs {operator.needs}, which is not so for {column.name}")
        return dict(islice(changed.items(), wanted(size)))

    if operator.rewrite is not None:
        return Change(fault, _placed({column: cells(column, operator.rewrite) for column in columns}))
    match fault.operator:
        case "dependency":
            return Change(fault, _placed({columns[1]: cells(columns[1], partial(dependency, determinant=columns[0]))}))
        case "relation":
            first, second = columns
            if first.kind != second.kind:
                raise NotApplicableError("the columns hold different types")
            moved = cells(first, lambda t: {row: new for row in t.cells if (new := second.values[row]) is not None})
            return Change(fault, _placed({first: moved, second: {row: first.values[row] for row in moved}}))
        case "drop_column":
            if set(fault.columns) >= set(table.frame.columns):
                raise NotApplicableError("it would leave no column")
            return Change(fault, dropped=fault.columns)
        case "add_column":
            if options["name"] in table.frame.columns:
                raise NotApplicableError("the table has that column already")
            names = (f"extra_{number}" for number in count(1))
            return Change(fault, added=options["name"] or next(n for n in names if n not in table.frame.columns))
        case "drop_rows" if wanted(table.rows) == table.rows:
            raise NotApplicableError("it would leave no row")
    return Change(fault, copies=dict.fromkeys(order[: wanted(table.rows)], -1 if fault.operator == "drop_rows" else 1))


def _placed(changed: Mapping[ColumnProfile, Cells]) -> dict[str, Cells]:
    """A field's cells are counted by its places, and a sheet's by records."""
    placed: dict[str, Cells] = {}
    for column, cells in changed.items():
        if not isinstance(column, FieldProfile):
            placed[column.name] = cells
            continue
        for at, cell in cells.items():
            row, items, _ = column.places[at]
            placed.setdefault(str(at_items(column.path, items)), {})[row] = cell
    return placed


def _fields(tree: RecordTree, names: Sequence[str], paired: bool) -> Iterator[FieldProfile]:
    """Each at the places that can hold it; a pair, at those that can hold both."""
    paths = [tree.path_of(name) for name in names]
    if paired and paths[0].scope != paths[1].scope:
        raise NotApplicableError("they are not in the items of the same list")
    for name, path in zip(names, paths, strict=True):
        if Move.PARSE in path.steps or all(place.kind == "absent" for place in tree.places(path)):
            raise _no_column(name, tree.paths)
        together = zip(*map(tree.places, [path, *paths * paired]), strict=True)
        places = [group[0] for group in together if all(place.value is not Nothing.UNREACHABLE for place in group)]
        yield FieldProfile(name, path, places.copy)


def _no_column(name: str, known: Iterable[str]) -> NotApplicableError:
    return NotApplicableError(f"there is no column {name!r}, only {', '.join(map(repr, known))[:200]}")


def _check_kind(column: ColumnProfile, kinds: Sequence[str]) -> None:
    if column.kind not in kinds:
        wanted = " or ".join(_HOLDS[kind] for kind in kinds)
        held = _HOLDS.get(column.kind, "no values")
        if column.kind == "text":
            # One stray cell makes a column of numbers text.
            strays = (column.values.is_not_null() & column.values.cast(float, strict=False).is_null()).arg_true()
            held += "".join(f", such as {column.values[row][:40]!r} in row {row + 1}" for row in strays.head(1))
        raise NotApplicableError(f"it needs {wanted}, and {column.name} holds {held}")
