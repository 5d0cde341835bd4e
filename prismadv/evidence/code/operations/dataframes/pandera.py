"""pandera's schemas, as objects and as classes."""

from dataclasses import replace
from typing import Any

from prismadv.evidence.code.operations.arguments import name_of_type, spelt_entries
from prismadv.evidence.code.operations.conditions import duplicate, is_present
from prismadv.evidence.code.operations.dataframes.columns import member
from prismadv.evidence.code.operations.registry import FUNCTIONS, Call
from prismadv.evidence.code.operations.scalars.conversions import cast
from prismadv.evidence.code.symbolic.algebra import compare, truth
from prismadv.evidence.code.symbolic.causes import is_missing, mistyped
from prismadv.evidence.code.symbolic.logic import both, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import TRUE, Term, literal, make
from prismadv.evidence.code.values import Cell, Entries, External, Frame, Function, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import constant, plain, unknown

_MODULES = "pandera pandera.pandas"
_REASON = "the task's pandera schema refuses anything else"
_COMPARISONS = {  # The tests for inequality are negated.
    "eq": "=", "equal_to": "=", "ne": "=", "not_equal_to": "=", "gt": ">", "greater_than": ">", "ge": ">=",
    "greater_than_or_equal_to": ">=", "lt": "<", "less_than": "<", "le": "<=", "less_than_or_equal_to": "<=",
}  # fmt: skip
_TEXT_TESTS = {"str_matches": "match", **{f"str_{name}": name for name in ("contains", "startswith", "endswith")}}
_RANGE = ("min_value", "max_value", "include_min", "include_max")
_CHECKS = (*_COMPARISONS, *_TEXT_TESTS, "between", "in_range", "isin", "notin", "str_length", "unique_values_eq")
_PARAMETERS = {"DataFrameSchema": ("columns", "checks"), "Column": ("dtype", "checks"), "Field": ()}
# With these, other rows or values are checked than those that came.
_NOT_FOLLOWED = ("drop_invalid_rows", "parsers", "regex", "default", "add_missing_columns", "head", "tail", "sample")


@FUNCTIONS.named(*_PARAMETERS, of=_MODULES)
def _declare(call: Call[None]) -> Value:
    return Instance(call.by_parameter(_PARAMETERS[call.short_name]), type_name=f"pandera.{call.short_name}")


@FUNCTIONS.named("Check", *(f"Check.{name}" for name in _CHECKS), of=_MODULES)
def _declare_check(call: Call[None]) -> Value:
    return _check(call.short_name, call.args, call.kwargs)


def _check(name: str, args: list[Value], kwargs: dict[str, Value]) -> Instance:
    return Instance({**kwargs, "<name>": constant(name), "<args>": Items(args)}, type_name="pandera.Check")


def is_schema(value: Instance) -> bool:
    is_class = value.definition is not None and not value.lineage.isdisjoint({"DataFrameModel", "SchemaModel"})
    return is_class or value.type_name == "pandera.DataFrameSchema"


def validate(call: Call[Instance]) -> Value:
    state, frame = call.state, call.value(0, "check_obj")
    schema = _of_class(call) if call.receiver.definition else call.receiver.attributes
    columns = schema.get("columns", Entries())
    if not isinstance(frame, Frame) or not isinstance(columns, Entries) or not _is_followed(schema | call.kwargs):
        state.lose("a pandera schema that is not followed", frame)
        return frame
    result = frame.copy()
    for name, column in columns.fixed.items():
        if not isinstance(column, Instance) or not _is_followed(column.attributes):
            state.lose("a pandera column that is not followed", frame)
            continue
        cell = state.pick(frame, str(name), required=plain(column.attributes.get("required"), True))
        term = _validate_column(call, cell, {"coerce": schema.get("coerce", constant(False)), **column.attributes})
        if name in frame.columns:
            result.columns[str(name)] = term
    if keys := replace(call, kwargs=schema).names(None, "unique"):
        _refuse(call, duplicate(*(state.pick(frame, key).term for key in keys)), frame.rows)
    _run_checks(call, schema.get("checks"), result)
    if plain(schema.get("strict")) == "filter":
        result.columns = {name: term for name, term in result.columns.items() if name in columns.fixed}
    return result


def _is_followed(options: dict[str, Value]) -> bool:
    return all(plain(options[name], ...) in (None, False) for name in _NOT_FOLLOWED if name in options)


def _of_class(call: Call[Instance]) -> dict[str, Value]:
    class_, columns = call.receiver, Entries()
    for name, type_ in class_.fields.items():
        declared = class_.find(name)
        options = dict(declared.attributes) if isinstance(declared, Instance) else {}
        while isinstance(type_, Instance) and type_.type_name in ("Optional", "Series"):
            options |= {"required": constant(False)} if type_.type_name == "Optional" else {}
            type_ = type_.attributes["<0>"]
        shared = {key: options[key] for key in ("raise_warning",) if key in options}
        checks: list[Value] = [
            _check(key, [] if isinstance(given, Entries) else [given], spelt_entries(given) | shared)
            for key, given in options.items()
            if key in _CHECKS
        ]
        if not name.startswith("_") and (isinstance(type_, External) or options):
            options |= {"dtype": type_, "checks": Items(checks)}
            columns.fixed[plain(options.get("alias"), name)] = Instance(options)
    if any(isinstance(value, Function) for value in class_.attributes.values()):
        call.state.lose("the methods of a pandera model are not followed", *call.args)
    return {**getattr(class_.find("Config"), "attributes", {}), "columns": columns}


def _validate_column(call: Call[Any], cell: Cell, options: dict[str, Value]) -> Term:
    type_ = options.get("dtype", unknown())
    type_name = name_of_type(type_).lower()
    is_coerced = plain(options["coerce"], True)
    if type_name.startswith(("int", "uint", "float")) and cell.term.kind == "number":
        _refuse(call, mistyped(cell.term, "number"), cell.rows)
        if "int" in type_name and not is_coerced:
            is_whole = compare("=", cell.term, make(Op.FLOOR, cell.term, kind="number"))
            _refuse(call, negate(is_whole), both(cell.rows, is_present(cell.term)))
    elif is_coerced:
        cell = cast(call.state, cell, type_, strict=False)
    if plain(options.get("nullable", constant(False))) is False:
        _refuse(call, is_missing(cell.term), cell.rows)
    if plain(options.get("unique")):
        _refuse(call, duplicate(cell.term), cell.rows)
    _run_checks(call, options.get("checks"), cell.where(is_present(cell.term)))
    return cell.term


def _run_checks(call: Call[Any], checks: Value | None, subject: Cell | Frame) -> None:
    for check in checks.fixed if isinstance(checks, Items) else filter(None, [checks]):
        holds = None
        if isinstance(check, Instance) and isinstance(args := check.attributes.get("<args>"), Items):
            own = Call(call.state, call.invoke, plain(check.attributes["<name>"]), None, args.fixed, check.attributes)
            if own.option(None, "raise_warning"):
                continue
            holds = _own_test(own, subject) if own.name == "Check" else _built_in_test(own, subject)
        if isinstance(holds, Cell) and holds.term.op is not Op.OPAQUE:
            _refuse(call, negate(truth(holds.term)), subject.rows if holds.term.per_row else TRUE)
        else:
            call.state.lose("a pandera check that is not followed", subject)


def _own_test(check: Call[None], subject: Cell | Frame) -> Value | None:
    function = check.arg(0, "check_fn")
    if function is None or "groupby" in check.kwargs:
        return None
    if not check.option(None, "element_wise"):
        return check.invoke(function, [subject])
    by_row = {"axis": constant(1)} if isinstance(subject, Frame) else {}
    return check.invoke(Method(subject, "apply"), [function], by_row)


def _built_in_test(check: Call[None], cell: Cell | Frame) -> Value | None:
    given = check.arg(0, "value", *_RANGE[:2], "allowed_values", "forbidden_values", "pattern", "string")
    if isinstance(cell, Frame) or given is None or plain(given) is None:
        return None
    if check.name in _COMPARISONS:
        holds = compare(_COMPARISONS[check.name], cell.term, literal(plain(given)))
        return Cell(negate(holds) if check.name in ("ne", "not_equal_to") else holds)
    if check.name in _TEXT_TESTS:
        return check.invoke(Method(replace(cell, accessor="str"), _TEXT_TESTS[check.name]), [given])
    if check.name in ("isin", "notin") and isinstance(plain(given), tuple):
        among = member(cell, given).term
        return Cell(among if check.name == "isin" else negate(among))
    low, high, with_low, with_high = (check.option(at, name) for at, name in enumerate(_RANGE))
    if check.name not in ("between", "in_range") or low is None or high is None:
        return None
    above = compare(">" if with_low is False else ">=", cell.term, literal(low))
    return Cell(both(above, compare("<" if with_high is False else "<=", cell.term, literal(high))))


def _refuse(call: Call[Any], failure: Term, rows: Term) -> None:
    call.state.crash(failure, "SchemaErrors" if call.option(None, "lazy") else "SchemaError", _REASON, rows)
