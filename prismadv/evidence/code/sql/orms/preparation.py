"""What each library makes of a value on its way to a column, and what it refuses there."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from prismadv.evidence.code.operations.scalars.conversions import unreadable
from prismadv.evidence.code.sql import columns
from prismadv.evidence.code.sql.columns import Column
from prismadv.evidence.code.sql.orms.declarations import Attribute, type_word
from prismadv.evidence.code.symbolic.algebra import among, compare
from prismadv.evidence.code.symbolic.forms import UUID, Form, misreads
from prismadv.evidence.code.symbolic.kinds import INTEGERS, LIST, NOTHING, NUMBERS, OBJECT, TEXT, Kinds, is_kind, is_not
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE, Term, literal, make
from prismadv.evidence.code.values import Cell, Value
from prismadv.evidence.code.values.derive import plain
from prismadv.evidence.code.values.drivers import ANY_DRIVER, Driver
from prismadv.evidence.code.values.state import State

Faults = Iterator[tuple[Term, str]]  # When it fails, and with which exception.

_DAY = r"\d{4}(-(0?[1-9]|1[0-2])-(0?[1-9]|[12]\d|3[01])|\d{4}|-?W\d\d(-?\d)?)"
_SHAPES = {
    "date": Form("a date", rf"^{_DAY}\s?$"),
    "datetime": Form("a date and time", rf"^{_DAY}(.\d.*)?\s?$"),
    "time": Form("a time", r"^T?\d"),
    "uuid": UUID,
}
_DOCUMENT_KINDS: dict[str, Kinds] = {"text": TEXT, "json": OBJECT, "array": LIST}
_UNNAMED_SERVER = Driver("mysql")  # Of the servers that hold to lengths and ranges, the one that takes most.


def store(state: State, library: str, attribute: Attribute, value: Value, is_lookup: bool = False) -> None:
    """A value that is only looked up is converted, but no column has to take it."""
    state.use("output", value)
    if not isinstance(value, Cell):
        return
    column, driver = attribute.column, state.orm_driver
    if attribute.declared.type_name == "validated":
        state.lose("a validator of the model may change it", value)
    for case, term in state.alternatives(value.term):
        if term.op is Op.OPAQUE or not (term.places or (term is NULL and case.places)):
            continue
        with state.surviving(), state.assuming(both(value.rows, case)):
            if not column.nullable and not is_lookup:
                exception = "ValidationError" if library == "mongoengine" else "IntegrityError"
                state.crash(is_kind(term, NOTHING), exception, f"the column {column.name} takes no NULL")
            if term is NULL or (is_lookup and library == "mongoengine"):
                continue
            for failure, exception in _FAULTS[library](term, attribute, driver.dialect if driver else ""):
                if not (is_lookup and exception == "IntegrityError"):
                    state.crash(failure, exception, f"the model's field {column.name} refuses it otherwise")
            if library != "mongoengine" and not is_lookup:
                _send(state, library, term, replace(column, nullable=True))


def _send(state: State, library: str, term: Term, column: Column) -> None:
    driver, family = state.orm_driver, column.family
    is_sqlite = driver is not None and driver.dialect == "sqlite"
    if family in ("unknown", "json", "boolean") or (is_sqlite and family in ("float", "decimal")):
        return  # The library encodes these.
    if library != "sqlalchemy":
        # It has made text of anything for a text column, and a number for a numeric one.
        if family in ("text", "integer", "decimal"):
            _send_kinds(state, term, column, TEXT if family == "text" else NUMBERS - {"boolean"})
    elif driver is not None:
        columns.store(state, Cell(term), driver, column)
    else:
        columns.bind(state, Cell(term), ANY_DRIVER, column)
        _send_kinds(state, term, column, TEXT if family in ("text", "date") else NUMBERS)


def _send_kinds(state: State, term: Term, column: Column, kinds: Kinds) -> None:
    driver = replace(state.orm_driver or _UNNAMED_SERVER, is_typed=False)
    with state.surviving(), state.assuming(is_kind(term, kinds) if term.op is Op.FIELD else TRUE):
        columns.store(state, Cell(term), driver, column)


def _other_than(term: Term, kinds: Kinds) -> Term:
    return is_not(term, kinds | NOTHING)


def _none_of(term: Term, kinds: Kinds, values: Iterable[object]) -> Term:
    return both(is_kind(term, kinds), negate(among(term, values)))


def _as_number(term: Term, family: str, exception: str = "") -> Faults:
    yield _other_than(term, NUMBERS | TEXT), exception or "TypeError"
    if term.op in (Op.FIELD, Op.STR) or term.kind == "text":
        yield unreadable(term, "integer" if family == "integer" else "number"), exception or "ValueError"


def _longer(term: Term, length: int | None) -> Term:
    if length is None or not (term.op is Op.FIELD or term.kind == "text"):
        return FALSE
    return compare(">", make(Op.LENGTH, term, kind="number"), literal(length))


def _sqlalchemy(term: Term, attribute: Attribute, dialect: str) -> Faults:
    family, exception = attribute.column.family, "StatementError"
    if family == "boolean":
        yield either(_other_than(term, NUMBERS), _none_of(term, NUMBERS - {"boolean"}, [0, 1])), exception
    elif labels := attribute.column.allowed:
        # SQLite stores any text, and the row then cannot be read.
        yield _other_than(term, TEXT), exception
        if dialect == "mysql":
            term, labels = make(Op.LOWER, term, kind="text"), tuple(label.lower() for label in labels)
            yield make(Op.OUTSIDE, term, value=labels, kind="boolean"), exception
        else:
            yield _none_of(term, TEXT, labels), exception
    elif family == "uuid" and dialect in ("sqlite", "mysql"):
        yield _other_than(term, TEXT if attribute.declared.option(0, "as_uuid") is False else NOTHING), exception
    elif family == "uuid" and not dialect and attribute.declared.option(0, "as_uuid") is not False:
        yield either(_other_than(term, TEXT), misreads(term, _SHAPES["uuid"])), exception
    elif dialect == "sqlite" and family in ("date", "time"):
        yield TRUE if term.kind == "text" and term.op is not Op.FIELD else _other_than(term, NOTHING), exception
    elif family in ("float", "decimal") and dialect in ("sqlite", "") and (dialect or term.op is Op.FIELD):
        yield from _as_number(term, "float", exception)


def _django(term: Term, attribute: Attribute, dialect: str) -> Faults:
    """As `get_prep_value` converts."""
    column, name = attribute.column, attribute.declared.type_name
    if column.family in ("integer", "float", "decimal"):
        yield from _as_number(term, column.family, "ValidationError" if column.family == "decimal" else "")
        if name.startswith("Positive") and (term.op is Op.FIELD or term.kind == "number"):
            yield compare("<=", term, literal(-1)), "IntegrityError"
    elif column.family == "boolean":
        texts = ["t", "True", "1", "f", "False", "0", *[""] * column.nullable]
        yield either(_none_of(term, TEXT, texts), _none_of(term, NUMBERS - {"boolean"}, [0, 1])), "ValidationError"
        yield FALSE if column.nullable else is_kind(term, LIST | OBJECT), "ValidationError"
    elif shape := _SHAPES.get(type_word(name)):
        is_uuid = column.family == "uuid"
        yield _other_than(term, TEXT | INTEGERS if is_uuid else TEXT), "ValidationError" if is_uuid else "TypeError"
        yield misreads(term, shape), "ValidationError"
    elif name == "relation":
        yield _other_than(term, NOTHING), "ValueError"


def _tortoise(term: Term, attribute: Attribute, dialect: str) -> Faults:
    if attribute.column.family in ("integer", "float"):
        yield from _as_number(term, attribute.column.family)
    yield _longer(term, attribute.column.length), "ValidationError"


def _peewee(term: Term, attribute: Attribute, dialect: str) -> Faults:
    """It hands text that is no number on to the database."""
    if attribute.column.family in ("integer", "float"):
        yield _other_than(term, NUMBERS | TEXT), "TypeError"


def _mongoengine(term: Term, attribute: Attribute, dialect: str) -> Faults:
    column, declared, exception = attribute.column, attribute.declared, "ValidationError"
    if column.family in ("integer", "float"):
        yield from _as_number(term, column.family, exception)
        for option, beyond in (("min_value", "<="), ("max_value", ">=")):
            if isinstance(limit := declared.option(None, option), int | float):
                if column.family == "integer":  # It is cut to a whole number first.
                    yield compare(beyond, term, literal(limit + (1 if beyond == ">=" else -1))), exception
                else:
                    yield compare(beyond[0], term, literal(limit)), exception
    elif kinds := _DOCUMENT_KINDS.get(column.family):
        yield _other_than(term, kinds), exception
        yield _longer(term, column.length), exception
    if column.family == "text" and (choices := plain(declared.options.get("choices"))):
        yield _none_of(term, TEXT, [own[0] if isinstance(own, tuple) else own for own in choices]), exception


_FAULTS: dict[str, Callable[[Term, Attribute, str], Faults]] = {
    "sqlalchemy": _sqlalchemy,
    "django": _django,
    "tortoise": _tortoise,
    "peewee": _peewee,
    "mongoengine": _mongoengine,
}
