"""Casts, tests of type, and the parsers of numbers, UUIDs, addresses, base64 and hexadecimal text."""

from dataclasses import replace

from prismadv.evidence.code.operations.arguments import imported_name, name_of_type, one_or_many
from prismadv.evidence.code.operations.common_shapes import gives_object
from prismadv.evidence.code.operations.conditions import fractional, is_present
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, FUNCTIONS, Call
from prismadv.evidence.code.operations.scalars import text as texts
from prismadv.evidence.code.operations.scalars import zones
from prismadv.evidence.code.symbolic import forms, kinds
from prismadv.evidence.code.symbolic.algebra import by_case, convert, outside, truth
from prismadv.evidence.code.symbolic.causes import mistyped, unparsable
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import CHOICES, Op
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, Term, derived, literal, make
from prismadv.evidence.code.values import Cell, Entries, Frame, Instance, Items, Value
from prismadv.evidence.code.values.derive import is_record, is_tree, plain, presence, unknown
from prismadv.evidence.code.values.state import State

_INTEGER_TYPES = ("int", "uint", "long", "bigint", "short")
_DATE_PARTS = {"year", "month", "day", "hour"}
_OTHER_DATE_PARTS = {"minute", "second", "dayofweek", "day_of_week", "dayofyear", "quarter", "days", "seconds"}
_JSON_KINDS: dict[str, kinds.Kinds] = {
    **dict.fromkeys(["dict", "Dict", "Mapping", "MutableMapping"], kinds.OBJECT),
    **dict.fromkeys(["list", "List"], kinds.LIST),
    **dict.fromkeys(["Number", "Real"], kinds.NUMBERS),
    "Sequence": kinds.LIST | kinds.TEXT,
    "Iterable": kinds.SIZED,
    "str": kinds.TEXT,
    "int": kinds.INTEGERS,
    "float": frozenset({"float"}),
    "bool": frozenset({"boolean"}),
    "NoneType": kinds.NOTHING,
}
_TYPE_KINDS = dict.fromkeys(["int", "float", "Number", "Real"], "number") | {"str": "text", "bool": "boolean"}
_FORMS = {"UUID": forms.UUID, "IPv4Address": forms.IPV4_ADDRESS, "ip_address": forms.IP_ADDRESS}


def unreadable(term: Term, target: str) -> Term:
    """A value from a record is no number, and no text that Python reads as a "number" or an "integer"."""

    def test(value: Term) -> Term:
        if value.op is Op.STR and value.args[0].op is Op.FIELD:
            [source] = value.args
            written = kinds.OF_TERMS["number"] & (kinds.NUMBERS if target == "number" else kinds.INTEGERS)
            return either(kinds.is_not(source, kinds.TEXT | written), test(source))
        return unparsable(value, target, "digits" if target == "integer" else None)

    return by_case(term, test) if term.places and term.op in CHOICES else test(term)


def _from_record(state: State, cell: Cell, target: str, reason: str) -> bool:
    if not cell.term.places or cell.library != "python":
        return False
    state.require_kind(cell, kinds.NUMBERS | kinds.TEXT, "TypeError", reason)
    state.crash(unreadable(cell.term, target), "ValueError", reason, cell.rows)
    return True


def to_number(state: State, cell: Cell, strict: bool = True) -> Cell:
    if cell.term.is_literal:
        text = cell.term.value
        return cell.with_term(literal(float(text))) if text in ("inf", "-inf", "nan") else cell
    if strict and not _from_record(state, cell, "number", "the task converts it to a number"):
        state.crash(unparsable(cell.term, "number"), "ValueError", "the task converts it to a number", cell.rows)
        if cell.library == "python":
            state.require_present(cell, "TypeError", "the task converts it to a number")
    return cell.with_term(convert(Op.NUMBER, cell.term, "number"))


def to_integer(state: State, cell: Cell, nullable: bool = False) -> Cell:
    reason = "the task converts it to an integer"
    if cell.term.kind == "boolean" or cell.term.is_literal:
        return cell
    if _from_record(state, cell, "integer", reason):
        return cell.with_term(make(Op.TRUNCATE, convert(Op.NUMBER, cell.term, "number"), kind="number"))
    # Code that strips a value takes it for text, whatever it looks like in the sample.
    is_text = cell.term.kind == "text" or make(Op.TRIM, cell.term, kind="text") in state.flow.steps
    state.crash(unparsable(cell.term, "integer" if is_text else "number"), "ValueError", reason, cell.rows)
    number = convert(Op.NUMBER, cell.term, "number")
    if nullable and cell.library == "pandas":
        state.crash(fractional(number), "TypeError", reason, cell.rows)
    elif not nullable:
        state.require_present(cell, "TypeError" if cell.library == "python" else "ValueError", reason)
    return cell.with_term(make(Op.TRUNCATE, number, kind="number"))


def to_date(state: State, cell: Cell, pattern: object, strict: bool = True) -> Cell:
    how = pattern if isinstance(pattern, str) and "%" in pattern else None
    if cell.term.kind == "number":
        return cell.with_term(derived("date", cell.term, kind="date"))
    if strict:
        state.crash(unparsable(cell.term, "date", how), "ValueError", "the task parses it as a date", cell.rows)
    return cell.with_term(cell.term if cell.term.kind == "date" else make(Op.DATE, cell.term, value=how, kind="date"))


def cast(state: State, cell: Cell, type_: Value, strict: bool = True) -> Cell:
    if isinstance(type_, Instance) and type_.type_name == "CategoricalDtype":
        return _within_categories(state, cell, plain(type_.attributes["categories"]))
    name = name_of_type(type_)
    lowered = name.lower()
    if strict and lowered.startswith(_INTEGER_TYPES):
        return to_integer(state, cell, nullable=name[0].isupper() or cell.library == "polars")
    if lowered.startswith((*_INTEGER_TYPES, "float", "double", "decimal")):
        return to_number(state, cell, strict)
    if lowered.startswith(("date", "timestamp")):
        return to_date(state, cell, None, strict)
    if lowered in ("str", "string", "stringtype", "utf8", "varchar", "text"):
        return cell.with_term(convert(Op.TEXT, cell.term, "text"))
    return cell.with_term(truth(cell.term)) if lowered == "bool" else cell


def attribute(cell: Cell, name: str) -> Cell | None:
    """A part of a date."""
    if name == "tzinfo" and zones.is_time(cell):
        return cell.with_term(zones.zone_of(cell.term))
    if name in _DATE_PARTS:
        return cell.with_term(make(Op(name), cell.term, kind="number"))
    return cell.with_term(derived(name, cell.term)) if name in _OTHER_DATE_PARTS else None


@FUNCTIONS.named("decimal.Decimal")
def _decimal(call: Call[None]) -> Value:
    state, cell, reason = call.state, call.cell(0, "value"), "the task converts it to a decimal"
    if not cell.term.places or cell.library != "python":
        return to_number(state, cell)

    def refused(value: Term) -> Term:
        if value.op is not Op.STR:
            return forms.misreads(value, forms.NUMBER)
        return either(kinds.is_not(value.args[0], kinds.TEXT | kinds.OF_TERMS["number"]), refused(value.args[0]))

    state.require_kind(cell, kinds.NUMBERS | kinds.TEXT, "TypeError", reason)
    state.crash(by_case(cell.term, refused), "InvalidOperation", reason, cell.rows)
    return cell.with_term(convert(Op.NUMBER, cell.term, "number"))


@FUNCTIONS.named("str repr")
def _str(call: Call[None]) -> Value:
    cell = call.cell(0)
    if cell.term.is_literal or (cell.term.places and cell.library == "python"):
        return cell.with_term(texts.as_str(cell.term))
    # Spark's library stands for "no operation raises": the text 'None' takes any string method.
    return replace(cell.with_term(convert(Op.TEXT, cell.term, "text")), library="spark")


@FUNCTIONS.named("bool")
def _bool(call: Call[None]) -> Value:
    if isinstance(given := call.arg(0), Instance | Entries):
        return Cell(presence(given))
    return call.cell(0).with_term(truth(call.cell(0).term))


@COLUMN_METHODS.named("astype cast")
def _astype(call: Call[Cell]) -> Value:
    lenient = call.option(None, "errors") == "ignore" or call.option(None, "strict") is False
    type_ = call.arg(0, "dtype", "dataType") or call.unknown()
    if plain(type_) == "category" and call.receiver.term.kind == "number":
        return call.receiver.with_term(derived("code", call.receiver.term, kind="text"))
    return cast(call.state, call.receiver, type_, strict=not lenient and call.receiver.library != "spark")


@FUNCTIONS.named("pandas.to_numeric")
def _to_numeric(call: Call[None]) -> Value:
    cell = replace(call.cell(0, "arg"), library="pandas")
    return to_number(call.state, cell, strict=call.option(1, "errors", default="raise") == "raise")


@FUNCTIONS.named("pandas.Categorical")
def _categorical(call: Call[None]) -> Value:
    return _within_categories(call.state, call.cell(0, "values"), call.option(1, "categories"))


FUNCTIONS.named("float numpy.float64 numpy.float32")(lambda call: to_number(call.state, call.cell(0)))
FUNCTIONS.named("int numpy.int64 numpy.int32")(lambda call: to_integer(call.state, call.cell(0)))
FUNCTIONS.named("CategoricalDtype", of="pandas pandas.api.types")(gives_object("CategoricalDtype", "categories"))


def _within_categories(state: State, cell: Cell, categories: object) -> Cell:
    if isinstance(categories, tuple):
        state.need(outside(cell.term, categories), "damage", "any other category becomes missing", cell.rows)
    return cell


def is_exactly(subject: Cell, types: Value) -> Term:
    """`type(subject) is …`, to which a boolean is no integer."""
    names = {getattr(type_, "name", "") for type_ in one_or_many(types)}
    wanted = _json_kinds(names)
    return kinds.tested_kind(subject.term, wanted if "bool" in names else wanted - {"boolean"})


def _json_kinds(classes: set[str]) -> kinds.Kinds:
    return kinds.Kinds().union(*(_JSON_KINDS.get(name, ()) for name in classes))


@FUNCTIONS.named("isinstance")
def _isinstance(call: Call[None]) -> Value:
    subject, listed = call.arg(0), one_or_many(call.value(1))
    names = set(map(imported_name, listed)) - {""}
    are_imported = len(names) == len(listed)
    match subject:
        case Cell() if is_record(subject) and "dict" not in names and names & {"bytes", "bytearray", "str"}:
            return unknown(kind="boolean")  # It may not be decoded yet.
        case Cell(term=term, library="python") if term.places:
            if (wanted := _json_kinds(names)) or is_tree(subject):
                return Cell(kinds.tested_kind(term, wanted))
            return unknown(subject, kind="boolean")
        case Entries() | Items() if are_imported:
            own = "dict Mapping Dict" if isinstance(subject, Entries) else "list tuple set List Sequence"
            return Cell(FALSE if names.isdisjoint(own.split()) else presence(subject))
        case Instance(lineage=lineage) if lineage and are_imported and names <= _JSON_KINDS.keys() - lineage:
            return Cell(FALSE)
        case Frame():
            return Cell(literal({"table": "DataFrame", "records": "list", "row": "dict"}[subject.shape] in names))
        case Cell(term=term, vector=False) if term.kind != "unknown":
            if term.kind not in map(_TYPE_KINDS.get, names):
                return Cell(FALSE) if term.is_literal else unknown(subject, kind="boolean")
            wrong = FALSE if term.kind == "boolean" else mistyped(term, "number" if term.kind == "number" else "text")
            return subject.with_term(TRUE if term.is_literal else both(is_present(term), negate(wrong)))
    return unknown(*call.args, kind="boolean")


@FUNCTIONS.named("is_numeric_dtype is_integer_dtype is_float_dtype", of="pandas.api.types")
def _is_numeric(call: Call[None]) -> Value:
    term = call.cell(0).term
    return Cell(FALSE if term.kind == "text" else negate(mistyped(term, "number")))


@FUNCTIONS.named("uuid.UUID ipaddress.ip_address ipaddress.IPv4Address")
def _parse(call: Call[None]) -> Value:
    cell, name = call.cell(0, "hex", "address"), call.short_name
    reason = f"the task parses it with {name}"
    call.state.require_present(cell, "TypeError" if name == "UUID" else "ValueError", reason)
    if name == "UUID":
        call.state.require_kind(cell, kinds.TEXT | kinds.NOTHING, "AttributeError", reason)
    if cell.term.kind == "text" or cell.term.places:
        call.state.crash(forms.misreads(cell.term, _FORMS[name]), "ValueError", reason)
    return call.unknown()


@FUNCTIONS.named("b64decode standard_b64decode urlsafe_b64decode decodebytes", of="base64")
@FUNCTIONS.named("binascii.a2b_base64 binascii.unhexlify bytes.fromhex bytearray.fromhex")
def _decode(call: Call[None]) -> Value:
    given, cell = call.value(0, "s"), call.cell(0, "s")
    if is_record(given) or not cell.term.columns:
        return given  # The record's own bytes, on their way to being decoded.
    extra = "_\\-" if "urlsafe" in call.name else "!-<>-~" if call.arg(1, "altchars") else ""
    form = forms.HEXADECIMAL if "hex" in call.name else forms.base64(extra, call.option(2, "validate") is True)
    reason = f"the task decodes it as {form.noun}"
    call.state.require_present(cell, "TypeError", reason)
    call.state.require_kind(cell, kinds.TEXT, "TypeError", reason)
    call.state.crash(forms.misreads(cell.term, form), "ValueError", reason, cell.rows)
    if any(_holds_json(text) for place in cell.term.places for text in place.values[:1]):
        call.lost("no check can look into JSON that is encoded as base64")
    return unknown(cell, kind="text")


def _holds_json(text: object) -> bool:
    return isinstance(text, str) and text.startswith(("eyJ", "ewo", "W3s"))  # As `{"`, `{\n` and `[{` are encoded.
