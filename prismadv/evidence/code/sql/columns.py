"""What a value from a record needs in order to go into a database's column."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sqlglot import exp
from sqlglot.errors import SqlglotError

from prismadv.evidence.code.operations.conditions import fractional, is_none, out_of_range
from prismadv.evidence.code.symbolic.algebra import among, compare, convert
from prismadv.evidence.code.symbolic.forms import Form, misreads, reads_as
from prismadv.evidence.code.symbolic.kinds import LIST, NUMBERS, OBJECT, OF_TERMS, TEXT, Kinds, is_kind, is_not
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, Term, field, literal, make
from prismadv.evidence.code.values import Cell, Value
from prismadv.evidence.code.values.drivers import Driver
from prismadv.evidence.code.values.state import State
from prismadv.predicates.paths import Move

Family = Literal["integer", "float", "decimal", "text", "boolean", "date", "time", "uuid", "json", "array", "unknown"]


@dataclass(frozen=True)
class Column:
    name: str = ""
    family: Family = "unknown"
    length: int | None = None  # Of text, in characters.
    bits: int | None = 64  # Of an integer.
    unsigned: bool = False
    precision: int | None = None
    scale: int = 0
    nullable: bool = True
    allowed: tuple[str, ...] = ()  # The labels of an enum.
    is_strict: bool = False  # SQLite holds a value to its column's type only in a STRICT table, or as a row's id.


_BOOLEAN: Kinds = frozenset({"boolean"})
_FLOAT: Kinds = frozenset({"float"})
_NUMBER = OF_TERMS["number"]
_NUMERIC: tuple[Family, ...] = ("integer", "float", "decimal")
_FAMILIES: dict[Family, str] = {
    "float": "FLOAT DOUBLE UDOUBLE",
    "decimal": "DECIMAL UDECIMAL",
    "text": "TEXT VARCHAR CHAR NVARCHAR NCHAR BPCHAR TINYTEXT MEDIUMTEXT LONGTEXT ENUM",
    "boolean": "BOOLEAN",
    "date": "DATE DATETIME DATETIME2 TIMESTAMP TIMESTAMPTZ TIMESTAMPNTZ TIMESTAMPLTZ",
    "time": "TIME TIMETZ",
    "uuid": "UUID",
    "json": "JSON JSONB",
    "array": "ARRAY LIST",
}
_BITS = {"TINYINT": 8, "SMALLINT": 16, "SMALLSERIAL": 16, "MEDIUMINT": 24, "INT": 32, "SERIAL": 32, "BIGINT": 64}
_BITS["BIGSERIAL"] = 64

# The kinds that a server, or a driver that encodes by type, will not turn into a family's.
_REFUSED: dict[str, dict[Family, Kinds]] = {
    "postgres": {
        **dict.fromkeys(_NUMERIC, _BOOLEAN | LIST),
        **dict.fromkeys(("date", "time", "uuid"), NUMBERS | LIST),
        "boolean": _NUMBER | LIST, "json": NUMBERS, "array": NUMBERS,
    },
    "typed": {
        **dict.fromkeys(("integer", "float"), TEXT | LIST),
        **dict.fromkeys(("text", "json", "uuid"), NUMBERS | LIST),
        **dict.fromkeys(("date", "time"), NUMBERS | TEXT | LIST),
        "decimal": LIST, "boolean": _NUMBER | TEXT | LIST, "array": NUMBERS | TEXT,
    },
    "duckdb": {
        **dict.fromkeys((*_NUMERIC, "boolean"), LIST | OBJECT),
        **dict.fromkeys(("date", "time", "uuid"), NUMBERS | LIST | OBJECT),
        "array": NUMBERS | OBJECT,
    },
    "cassandra": {
        **dict.fromkeys(("float", "decimal"), _BOOLEAN | TEXT | LIST | OBJECT),
        "integer": _BOOLEAN | _FLOAT | TEXT | LIST | OBJECT, "text": NUMBERS | LIST | OBJECT,
        "boolean": _NUMBER | TEXT | LIST | OBJECT, "date": _BOOLEAN | LIST | OBJECT,
    },
}  # fmt: skip

NUMBER_TEXT = Form("a number", r"(?i)^\s*[+-]?((\d[\d_]*\.?[\d_]*|\.\d+)(e[+-]?\d+)?|0[xob]\w+|nan|inf|infinity)\s*$")
_INTEGER_TEXT = Form("a whole number", r"(?i)^\s*[+-]?(\d[\d_]*|0[xob]\w+)\s*$")
_BOOLEAN_TEXT = Form("true or false", r"(?i)^\s*(t|tr|tru|true|f|fa|fal|fals|false|y|ye|yes|n|no|on|of|off|0|1)\s*$")
_UUID_TEXT = Form("a UUID", r"^\{?-*([0-9a-fA-F]-*){32}\}?$")
# Servers read dates in many orders and languages, so this refuses only what none of them reads.
_DATE_TEXT = Form(
    "a date",
    r"(?i)^\s*(\d{1,7}[-/. ]\d{1,3}([-/. ]\d.*)?|\d{6}(\d\d)?(\d{4}(\d\d)?)?(\D.*)?|j\d+|.*\d.*\b[a-z]{3,9}\b.*\d.*"
    r"|[a-z]{3,9}\b.*\d.*\d.*|\d+[a-z]{3,9}\d+|(now|today|tomorrow|yesterday|epoch|[+-]?infinity)\b.*)\s*$",
)
_DATE_IN_DIGITS = Form("a date", r"(?i)^\s*(-?\d+[^\w\s]+\d+[^\w\s]+\d|\d+[ ]\d+[ ]\d|\d{6}|epoch|-?infinity)")
_NO_SUCH_DAY = Form(
    "a day or an hour that does not exist",
    r"^\s*\d{4}-((1[3-9]|[2-9]\d)-\d|\d\d-(3[2-9]|[4-9]\d)|02-3\d|(0[469]|11)-31|\d\d-\d\d[T ](2[5-9]|[3-9]\d):)",
)
_TIME_TEXT = Form("a time", r"(?i)\d|now|allballs")
_NUL = Form("a NUL character", r"\x00", is_part=True)
_SHAPES: dict[Family, Form] = {
    **dict.fromkeys(_NUMERIC, NUMBER_TEXT),
    "boolean": _BOOLEAN_TEXT, "uuid": _UUID_TEXT, "date": _DATE_TEXT, "time": _TIME_TEXT,
}  # fmt: skip
_NOUNS: dict[Family, str] = {
    "integer": "integers", "float": "numbers", "decimal": "numbers", "text": "text", "boolean": "booleans",
    "date": "dates", "time": "times", "uuid": "UUIDs", "json": "JSON", "array": "arrays",
}  # fmt: skip


def column_of(name: str, sql_type: str | exp.DataType, dialect: str = "", nullable: bool = True) -> Column:
    """The column whose type is written as `VARCHAR(20)` or `NUMERIC(8, 2)` is."""
    try:
        parsed = exp.DataType.build(sql_type, dialect=dialect if dialect != "cassandra" else None, udt=True)
    except (SqlglotError, ValueError):
        return Column(name, nullable=nullable)
    word = getattr(parsed.this, "name", "")
    if dialect == "mysql" and word in ("BOOLEAN", "SERIAL"):
        word = "TINYINT" if word == "BOOLEAN" else "UBIGINT"
    if bits := _BITS.get(word.removeprefix("U")):
        return Column(name, "integer", bits=bits, unsigned=word.startswith("U"), nullable=nullable)
    family: Family = next((own for own, words in _FAMILIES.items() if word in words.split()), "unknown")
    sizes = [int(part.name) for part in parsed.expressions if part.name.isdecimal() and not part.is_string]
    return Column(
        name,
        family,
        length=sizes[0] if sizes and word.endswith("CHAR") else None,
        precision=sizes[0] if sizes and family == "decimal" else None,
        scale=sizes[1] if sizes[1:] else 0,
        nullable=nullable,
        allowed=tuple(part.name for part in parsed.expressions if part.is_string),
    )


def store(state: State, value: Value, driver: Driver, column: Column) -> None:
    """The driver binds the value, and the server puts it in the column."""
    bind(state, value, driver, column)
    admit(state, value, driver, column)


def bind(state: State, value: Value, driver: Driver, column: Column | None = None) -> None:
    for case, term in _cases(state, value):
        for failure, exception, reason in _binding_faults(term, driver, column or Column()):
            state.crash(both(case, failure), exception, reason)


def admit(state: State, value: Value, driver: Driver, column: Column) -> None:
    """The server's part, which is all there is where an ORM's type has encoded the value."""
    where = f"the column {column.name}" if column.name else "its column"
    if not column.nullable:
        nothing = is_none(value)
        if nothing.places and not any(part.op is Op.MISSING for part in nothing.walk()):
            state.crash(nothing, "IntegrityError", f"{where} takes no NULL")
    for case, term in _cases(state, value):
        for failure, what in _column_faults(term, driver, column):
            state.crash(both(case, failure), "DataError", f"{where} {what}")


def _cases(state: State, value: Value) -> list[tuple[Term, Term]]:
    if not isinstance(value, Cell) or not value.term.places:
        return []
    found = state.alternatives(value.term)
    return [(both(value.rows, case), term) for case, term in found if term.places and term.op is not Op.OPAQUE]


def source_of_text(term: Term) -> Term:
    """What `str()` makes of text is that text."""
    return term.args[0] if term.op is Op.STR else term


def _is(term: Term, kinds: Kinds) -> Term:
    if term.op is Op.FIELD:
        return is_kind(term, kinds)
    own = OF_TERMS.get(term.kind)
    return literal(bool(own and own <= kinds))


def _binding_faults(term: Term, driver: Driver, column: Column) -> Iterator[tuple[Term, str, str]]:
    reason = "the task binds it as an SQL parameter"
    yield is_kind(term, driver.unbindable), driver.exception, reason
    if driver.dialect == "sqlite" and term.op in (Op.FIELD, Op.TRUNCATE):
        whole = is_kind(term, {"integer"}) if term.op is Op.FIELD else TRUE
        yield both(whole, _outside(term, 64)), "OverflowError", "SQLite's integers have 64 bits"
    if driver.dialect == "postgres":
        exception = "DataError" if driver.is_typed else "ValueError"
        yield reads_as(source_of_text(term), _NUL), exception, "PostgreSQL's text takes no NUL"
    if driver.dialect == "mysql" and driver.unbindable and column.family != "unknown" and term.op is Op.FIELD:
        # A list is written in brackets, which is one value only if it has one item.
        several = negate(compare("=", make(Op.SIZE, term, kind="number"), literal(1)))
        yield both(is_kind(term, LIST), several), "OperationalError", reason
    if driver.is_typed and not driver.adapts and column.family == "unknown" and term.op is Op.FIELD:
        # The sample's values went in, which says something of the column. Only a numeric one takes text and numbers.
        seen = frozenset(term.value.kinds) - {"null"}
        refused = LIST if seen <= NUMBERS | TEXT else NUMBERS | TEXT if seen == LIST else frozenset()
        if seen == TEXT and not any(NUMBER_TEXT.fits(text) for text in term.value.values if text):
            refused |= NUMBERS
        elif seen == _BOOLEAN or seen == {"integer"}:
            refused |= TEXT
        reason = "the driver takes only values of its column's type"
        if seen:
            yield is_kind(term, refused), "DataError", reason
        if seen and seen <= _NUMBER:
            yield misreads(source_of_text(term), NUMBER_TEXT), "DataError", reason


def _column_faults(term: Term, driver: Driver, column: Column) -> Iterator[tuple[Term, str]]:
    dialect, family, source = driver.dialect, column.family, source_of_text(term)
    if not dialect and family in _NUMERIC:
        # Only SQLite would store it, and code that uses SQLite names it.
        yield misreads(source, NUMBER_TEXT), f"holds {_NOUNS[family]}"
    if family == "unknown" or not dialect or (dialect == "sqlite" and not column.is_strict):
        return
    if driver.adapts and family in ("json", "array"):
        return
    holds = f"holds {_NOUNS[family]}"
    refused = _REFUSED.get("typed" if driver.is_typed else dialect, {}).get(family, frozenset())
    yield _is(term, refused) if term.op is Op.FIELD else FALSE, holds
    shape = _INTEGER_TEXT if family == "integer" and dialect in ("postgres", "tsql") else _SHAPES.get(family)
    shape = _DATE_IN_DIGITS if family == "date" and dialect in ("mysql", "duckdb") else shape
    if shape is not None and "text" not in refused and (dialect != "sqlite" or family in _NUMERIC):
        yield misreads(source, shape), holds
        if term.op is Op.STR:
            yield is_kind(term.args[0], LIST | OBJECT | {"null"}), holds
        if family == "date":
            yield reads_as(source, _NO_SUCH_DAY), holds
    if family == "json" and term.op is Op.FIELD:
        yield both(is_kind(term, TEXT), is_kind(field(term.value / Move.PARSE), {"absent"})), holds
        if dialect == "postgres" and driver.unbindable:
            # A list goes as an array, and only an empty one is written as JSON is.
            yield both(is_kind(term, LIST), compare(">", make(Op.SIZE, term, kind="number"), literal(0))), holds
    if source.op is Op.FIELD or source.kind == "number":
        yield from _range_faults(source, driver, column)
    if column.length is not None and dialect in ("postgres", "mysql", "tsql") and _is(term, TEXT) is not FALSE:
        longer = compare(">", make(Op.LENGTH, source, kind="number"), literal(column.length))
        yield both(_is(source, TEXT), longer), f"takes at most {column.length} characters"
    if column.allowed and _is(term, TEXT) is not FALSE:
        # MySQL matches a label in any letter case.
        text = make(Op.LOWER, term, kind="text") if dialect == "mysql" else term
        labels = [label.lower() for label in column.allowed] if dialect == "mysql" else column.allowed
        yield both(_is(term, TEXT), negate(among(text, labels))), "takes only its own labels"
        if dialect == "postgres":
            yield is_not(term, TEXT | {"null", "absent"}), "takes only its own labels"


def _range_faults(term: Term, driver: Driver, column: Column) -> Iterator[tuple[Term, str]]:
    # The server casts text first. Read as a float, it is not exact enough for the edge of 64 bits.
    number = convert(Op.NUMBER, term, "number") if column.precision or (column.bits or 64) < 64 else term
    if column.family == "date" and driver.dialect == "mysql":
        # MySQL reads a number as the digits of a date. The seconds since 1970 now make a month past the twelfth.
        seconds = both(compare("<", term, literal(10**10)), compare(">=", term, literal(13 * 10**8)))
        yield seconds, "holds dates, not the seconds since 1970"
    elif column.length is not None and column.length < 16 and driver.dialect in ("postgres", "mysql"):
        whole = is_kind(term, {"integer"})
        yield both(whole, compare(">=", term, literal(10**column.length))), f"takes at most {column.length} characters"
    elif column.family == "integer" and driver.dialect == "sqlite":
        yield fractional(term), "holds integers"
    elif column.family == "integer" and column.bits:
        unsigned = column.unsigned or (driver.dialect, column.bits) == ("tsql", 8)
        yield _outside(number, column.bits, unsigned), f"holds {'unsigned ' * unsigned}integers of {column.bits} bits"
    elif column.precision is not None and driver.dialect != "sqlite":
        digits = column.precision - column.scale
        limit = 10**digits if digits < 16 else float(10 ** min(digits, 300))
        beyond = either(compare(">=", number, literal(limit)), compare("<=", number, literal(-limit)))
        yield beyond, f"takes {digits} digits before the point"


def _outside(term: Term, bits: int, unsigned: bool = False) -> Term:
    low, high = (0, 2**bits - 1) if unsigned else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    return out_of_range(term, *(bound if abs(bound) < 2**63 else float(bound) for bound in (low, high)))
