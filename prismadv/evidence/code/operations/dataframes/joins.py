"""Joins between the table that is analysed and the task's other tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from prismadv.evidence.code.dataflow import Match
from prismadv.evidence.code.operations.arguments import one_or_many
from prismadv.evidence.code.operations.conditions import duplicate, fractional
from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.symbolic.algebra import case
from prismadv.evidence.code.symbolic.causes import mistyped
from prismadv.evidence.code.symbolic.logic import both, conjuncts, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.partners import of_partner, other_columns, unmatched
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, Term, literal, make, opaque
from prismadv.evidence.code.values import Cell, Entries, Frame, Items, Value
from prismadv.evidence.code.values.derive import as_cell, plain
from prismadv.evidence.code.values.state import State

_SIDES = ("left", "right")


class Keys(NamedTuple):
    own: list[Term]
    others: list[Term]
    rest: list[Term]  # What else the join's condition asks.


def is_own(term: Term) -> bool:
    return bool(term.columns) and not any(part.op is Op.PARTNER for part in term.walk())


def is_other(term: Term) -> bool:
    return not term.columns and bool(other_columns(term))


def holds_own(frame: Frame) -> bool:
    return any(term.columns for term in frame.columns.values())


def keys_in(conditions: Sequence[Term]) -> Keys:
    keys = Keys([], [], [])
    for part in conditions:
        sides = sorted(part.args, key=is_other) if part.op is Op.EQUAL else []
        if sides and is_own(sides[0]) and is_other(sides[1]):
            keys.own.append(sides[0])
            keys.others.append(sides[1])
        else:
            keys.rest.append(part)
    return keys


def equal(one: Term, other: Term) -> Term:
    return make(Op.EQUAL, one, other, kind="boolean")


def meet(state: State, own: Frame, keys: Keys, side: str, how: str, other_rows: Term = TRUE) -> tuple[Term, Term]:
    """When a row of `own` lacks a partner and stays; and which rows stay. `side` is its side of the join."""
    if not keys.own:
        return FALSE, own.rows
    state.use("join", *(Cell(key, own.rows) for key in keys.own))
    alone, is_kept = unmatched(keys.own, keys.others), how in (side, "outer")
    if how in ("semi", "anti"):
        return FALSE, both(own.rows, alone if how == "anti" else negate(alone))
    narrowed = [part for part in keys.rest if is_own(part) and not other_columns(part) and not is_kept]
    rows = both(own.rows, *narrowed)
    # A summary has one row a key, and a further condition may pick one of several.
    multiplies = own.origin is not None and all(part in narrowed or is_other(part) for part in keys.rest)
    filters = (part for part in conjuncts(other_rows) if is_other(part) and part.args)
    is_filtered = any(part.args[0].op not in (Op.DUPLICATE, Op.MISSING) for part in filters)
    state.flow.matches.append(
        Match(alone, both(state.when, rows), side == "right", is_kept, multiplies, is_filtered, state.line)
    )
    return (alone, rows) if is_kept else (FALSE, both(rows, negate(alone)))


def brought_in(frame: Frame, alone: Term) -> Frame:
    if alone is FALSE:
        return frame
    return frame.copy(columns={name: t if is_own(t) else of_partner(alone, t) for name, t in frame.columns.items()})


def require_alike(state: State, keys: Keys, rows: Term, library: str) -> None:
    """These libraries refuse to compare a column of numbers with one of text."""
    reason = "the join needs keys of one type"
    sample = state.tables.samples[state.tables.own or ""] if state.tables else None
    for own, other in zip(keys.own, keys.others, strict=True):
        if own.op is not Op.COLUMN or own.kind != other.kind or sample is None:
            continue
        if own.kind == "number":
            state.crash(mistyped(own, "number"), "ValueError", reason, rows)
        if library == "polars" and sample.frame.schema[own.value].is_integer():
            state.crash(fractional(own), "SchemaError", reason, rows)


def repeated(keys: Sequence[Term], rows: Term) -> Term:
    """Keys that are equal as they arrive are equal however they are tidied."""
    drops = (part.args[0] for part in conjuncts(rows) if part.op is Op.NOT and part.args[0].op is Op.DUPLICATE)
    if any(set(drop.args) <= set(keys) for drop in drops):
        return FALSE
    sources = [part for key in keys for part in key.walk() if part.op in (Op.COLUMN, Op.FIELD)]
    return duplicate(*dict.fromkeys(sources))


def join_tables(call: Call[Frame], right: Frame) -> Frame | None:
    """`merge` or `join`. None unless one side is, or holds, another of the task's tables."""
    state, left = call.state, call.receiver
    terms = [*left.columns.values(), *right.columns.values()]
    if state.tables is None or not any(is_other(term) or term.op is Op.PARTNER for term in terms):
        return None
    how, (pairs, conditions) = _how(call), _keys(call, right)
    keys = keys_in([*(equal(a.term, b.term) for a, b in pairs), *conditions])
    side = "right" if holds_own(right) else "left"
    if holds_own(left) and holds_own(right):
        # One table may be looked up twice, as for an origin and a destination.
        if not keys.own or not pairs:
            return None
        side = "right" if is_own(pairs[0][1].term) else "left"
    own, other = (right, left) if side == "right" else (left, right)
    if holds_own(own) and not (keys.own or keys.rest or how == "cross"):
        place = f"{state.line.file}:{state.line.line}"
        note = f"The keys of the join at {place} could not be followed, so they have no check."
        state.flow.note(note)
    if left.library != "spark":
        require_alike(state, keys, own.rows, left.library)
    if how in ("semi", "anti"):
        return left.copy(rows=meet(state, left, keys, side, how)[1]) if side == "left" else left.copy()
    checked = str(call.option(None, "validate", default="")).replace("_to_", ":").partition(":")[::2]
    if keys.own and not keys.rest and own.origin is not None and checked[_SIDES.index(side)] in ("1", "one"):
        state.crash(repeated(keys.own, own.rows), "MergeError", "the join checks that its key is unique", own.rows)
    alone, rows = meet(state, own, keys, side, how, other.rows)
    rows = both(rows, other.rows) if holds_own(other) else rows
    other = brought_in(other, alone)
    shared = {str(a.name) for a, b in pairs if a.name == b.name}
    columns = _side_by_side(call, *((other, own) if side == "right" else (own, other)), shared)
    columns |= {name: own.columns[name] for name in shared & own.columns.keys()}
    if indicator := call.option(None, "indicator"):
        found = case(alone, literal(f"{side}_only"), literal("both")) if alone is not FALSE else opaque(kind="text")
        columns["_merge" if indicator is True else indicator] = found
    index = left.index if call.name == "join" else ()
    return own.copy(columns=columns, rows=rows, library=left.library, index=index, born=state.when)


def look_up(state: State, key: Cell, series: Value) -> Cell | None:
    """`key.map(series)`, where the series is indexed by a key of its own, or is a dict of two columns."""
    if isinstance(series, Entries) and len(series.repeated) == 1 and not (series.fixed or series.has_default):
        index, value = (as_cell(part).term for part in series.repeated[0])
        series = Cell(value, as_cell(series.repeated[0][1]).rows, index=(index,))
    elif isinstance(series, Frame) and series.origin is None and len(series.columns) == 2:
        index, value = series.columns.values()  # A summary by one key.
        series = Cell(value, series.rows, index=(index,))
    elif isinstance(series, Cell) and len(series.index) == 1 and is_own(series.index[0]) and is_other(key.term):
        reason = "the task maps by this index, which must be unique"
        state.crash(repeated(series.index, series.rows), "InvalidIndexError", reason, series.rows)
    if state.tables is None or not isinstance(series, Cell) or len(series.index) != 1:
        return None
    keys = keys_in([equal(key.term, series.index[0])])
    if not keys.own:
        return None
    if is_other(key.term):
        # The values go to the other table's rows, and only those that it asks for.
        return replace(series, rows=both(series.rows, negate(unmatched(keys.own, keys.others))), index=())
    alone, _ = meet(state, Frame({}, key.rows), keys, "left", "left", series.rows)
    return key.with_term(of_partner(alone, series.term))


def by_labels(state: State, frame: Frame, labels: Value) -> Frame | None:
    """`frame.loc[labels]`, where the labels are a column of another table."""
    if not isinstance(labels, Cell) or len(frame.index) != 1:
        return None
    keys = keys_in([equal(labels.term, frame.index[0])])
    if not keys.own:
        return None
    alone = unmatched(keys.own, keys.others)
    if is_other(labels.term):
        return frame.copy(rows=both(frame.rows, negate(alone)), shape="table" if labels.vector else "row")
    state.crash(alone, "KeyError", "the task looks it up by this label", labels.rows)
    return frame.copy(rows=labels.rows, shape="table" if labels.vector else "row")


def is_among(key: Cell, values: Value) -> Term | None:
    """`key.isin(values)`, where those are a column of another table."""
    if isinstance(values, Items) and len(held := values.each()) == 1:
        values = held[0][0]
    if isinstance(values, Cell) and is_own(key.term) and is_other(values.term):
        return negate(unmatched([key.term], [values.term]))
    return None


def are_key_sets(left: Value, right: Value) -> bool:
    """The distinct values of a column each, from two tables."""
    if not (isinstance(left, Cell) and isinstance(right, Cell) and left.accessor == right.accessor == "unique"):
        return False
    return is_other(left.term) or is_other(right.term)


def strays(few: Cell, many: Cell) -> Term:
    """The rows whose value is among `few` and not among `many`."""
    found = is_among(few, many)
    return opaque(kind="boolean") if found is None else both(few.rows, negate(found))


def _how(call: Call[Frame]) -> str:
    is_by_index = call.name == "join" and call.receiver.library == "pandas"
    given = call.option(1 if call.name == "merge" else 2, "how", default="left" if is_by_index else "inner")
    kinds = ("semi", "anti", "left", "right", "cross", "inner")
    return next((kind for kind in kinds if kind in str(given).lower()), "outer")


def _keys(call: Call[Frame], right: Frame) -> tuple[list[tuple[Cell, Cell]], list[Term]]:
    """Those that are given side by side, and Spark's conditions."""
    left, on = call.receiver, call.arg(2 if call.name == "merge" else 1, "on")
    given = [] if on is None or plain(on, ...) is None else one_or_many(on)
    tests = [part.term for part in given if isinstance(part, Cell) and part.term.kind == "boolean"]
    if tests:
        return [], list(conjuncts(both(*tests)))

    def keys_of(frame: Frame, side: str) -> list[Cell]:
        own = call.arg(None, f"{side}_on")
        by_index = call.name == "join" and left.library == "pandas" and (side == "right" or not given)
        if by_index or call.option(None, f"{side}_index"):
            return [Cell(term) for term in frame.index]
        parts = given if own is None else one_or_many(own)
        names = [plain(part) or (getattr(part, "name", None) if own is None else None) for part in parts]
        if not parts and call.name == "merge":
            return [call.state.pick(frame, name) for name in left.columns if name in right.columns]
        cells = (call.state.pick(frame, n) if isinstance(n, str) else p for n, p in zip(names, parts, strict=True))
        return [cell for cell in cells if isinstance(cell, Cell)]

    return list(zip(keys_of(left, "left"), keys_of(right, "right"), strict=False)), []


def _side_by_side(call: Call[Frame], left: Frame, right: Frame, keys: set[str]) -> dict[str, Term]:
    suffixes = ("", call.option(None, "suffix", default="_right"))
    if call.name == "merge":
        suffixes = call.option(None, "suffixes", default=("_x", "_y"))
    elif call.receiver.library == "pandas":
        suffixes = (call.option(None, "lsuffix"), call.option(None, "rsuffix"))
    twice = (left.columns.keys() & right.columns.keys()) - keys
    columns: dict[str, Term] = {}
    for frame, suffix in zip((left, right), suffixes, strict=True):
        for name, term in frame.columns.items():
            columns.setdefault(f"{name}{suffix or ''}" if name in twice else name, term)
    return columns
