"""Where Polars differs from pandas: expressions, strict casts and lookups, and nulls that spread."""

import re
from dataclasses import replace
from functools import reduce
from typing import Any

import regex

from prismadv.evidence.code.operations.arguments import by_column, imported_name
from prismadv.evidence.code.operations.common_shapes import gives_object, gives_term
from prismadv.evidence.code.operations.conditions import too_short
from prismadv.evidence.code.operations.dataframes.expressions import Language, fields_of
from prismadv.evidence.code.operations.registry import COLUMN_METHODS, OBJECT_METHODS, Call
from prismadv.evidence.code.operations.scalars.conversions import attribute, cast
from prismadv.evidence.code.operations.structures.aggregates import summarise
from prismadv.evidence.code.symbolic.algebra import (
    among,
    case,
    coalesce,
    compare,
    concatenate,
    missing,
    outside,
    sum_of,
    truth,
)
from prismadv.evidence.code.symbolic.causes import unparsable
from prismadv.evidence.code.symbolic.logic import both, either, exists, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import NULL, TRUE, ZERO, aggregate, derived, literal, make, opaque
from prismadv.evidence.code.values import Cell, Entries, External, Frame, Instance, Items, Value
from prismadv.evidence.code.values.derive import as_cell, plain, unknown

POLARS = Language("polars", "polars")
_REFUSAL = "InvalidOperationError"
_TYPE_PREFIXES = {"number": ("Int", "UInt", "Float"), "text": ("String", "Utf8"), "boolean": ("Bool",)}


@POLARS.functions.named("col all exclude selectors.numeric selectors.string")
def _columns(call: Call[None]) -> Value:
    frame, names = call.state.current_frame, call.all_names()
    if call.name == "col" and len(names) == 1 and not names[0].startswith(("^", "*")):
        return POLARS.column(call.state, names[0])
    if frame is None:
        return POLARS.column(call.state, "*")
    if call.name == "col" and names and not names[0].startswith(("^", "*")):
        return frame.copy(columns={name: call.state.pick(frame, name).term for name in names})
    kinds = {kind for kind, start in _TYPE_PREFIXES.items() for a in call.args if imported_name(a).startswith(start)}
    kinds |= {"selectors.numeric": {"number"}, "selectors.string": {"text"}}.get(call.name, set())
    pattern = names[0] if call.name == "col" and names and names[0] != "*" else ""
    chosen = [n for n, term in frame.columns.items() if _fits(pattern, n) and (not kinds or term.kind in kinds)]
    return frame.copy(columns={n: frame.columns[n] for n in chosen if call.name != "exclude" or n not in names})


def _fits(pattern: str, name: str) -> bool:
    try:
        return regex.search(pattern, name, timeout=0.05) is not None
    except (regex.error, TimeoutError):
        return False


POLARS.functions["Enum"] = gives_object("Enum", "categories")
POLARS.column_methods["not_"] = gives_term(lambda term: negate(truth(term)))
POLARS.column_methods["total_days"] = gives_term(lambda term: derived("total_days", term))
POLARS.column_methods.named("year month day hour")(lambda call: attribute(call.receiver, call.name))
POLARS.column_methods["item"] = lambda call: replace(call.receiver, vector=False, library="python")
POLARS.column_methods["to_list"] = lambda call: Items(repeated=[(Cell(call.receiver.term), call.receiver.rows)])


@POLARS.functions.named("len count sum mean median min max std var n_unique first last")
def _summary(call: Call[None]) -> Value:
    if call.args:
        return summarise(call.state, call.name, POLARS.operand(call.state, call.args[0]))
    frame = call.state.current_frame
    return Cell(aggregate("count", rows=frame.rows if frame else TRUE), library="polars", name="len")


@POLARS.functions.named(
    "coalesce concat_str all_horizontal any_horizontal sum_horizontal max_horizontal min_horizontal"
)
def _across(call: Call[None]) -> Value:
    cells = POLARS.operands(call)
    terms = [cell.term for cell in cells] or [NULL]
    match call.name.removesuffix("_horizontal"):
        case "coalesce":
            term = reduce(lambda rest, first: coalesce(first, rest), reversed(terms))
        case "concat_str" if not call.kwargs:
            term = reduce(concatenate, terms)
        case "all" | "any" as name:
            term = (both if name == "all" else either)(*map(truth, terms))
        case "sum":
            term = sum_of(coalesce(term, ZERO) for term in terms)
        case _:
            term = opaque(*terms)
    return POLARS.result(term, *cells)


@POLARS.functions.named("when")
@POLARS.column_methods.named("when")
def _when(call: Call[Any]) -> Value:
    tests = POLARS.operands(call.on(None))
    condition = POLARS.result(both(*(truth(test.term) for test in tests)), *tests)
    return Instance({"earlier": call.receiver or Cell(NULL), "condition": condition}, type_name="When")


@OBJECT_METHODS.named("When.then")
def _then(call: Call[Instance]) -> Value:
    held = call.receiver.attributes
    return POLARS.choose(held["earlier"], as_cell(held["condition"]), POLARS.operand(call.state, call.cell(0)))


@POLARS.column_methods.named("otherwise")
def _otherwise(call: Call[Cell]) -> Value:
    return POLARS.choose(call.receiver, None, POLARS.operand(call.state, call.cell(0)))


@POLARS.column_methods.named("cast to_integer to_decimal")
def _cast(call: Call[Cell]) -> Value:
    cell, strict = call.receiver, call.option(None, "strict", default=True)
    type_ = call.arg(0, "dtype") if call.name == "cast" else External("Int64" if "int" in call.name else "Float64")
    if isinstance(type_, Instance) and isinstance(categories := plain(type_.find("categories")), tuple):
        if strict:
            call.state.crash(outside(cell.term, categories), _REFUSAL, "the task casts it to an Enum", cell.rows)
        return cell
    result = cast(call.state, cell, type_ or unknown(), strict)
    name = imported_name(type_)
    if strict and (width := re.fullmatch(r"(U?)Int(8|16|32|64)", name)) and cell.term.kind != "boolean":
        size, number = 2 ** int(width[2]), make(Op.NUMBER, cell.term, kind="number")
        limits = {"<=": -1, ">=": size} if width[1] else {"<=": -size // 2 - 1, ">=": size // 2}
        overflow = either(*(compare(op, number, literal(limit)) for op, limit in limits.items() if abs(limit) < 2**62))
        call.state.crash(overflow, _REFUSAL, f"the task casts it to {name}", cell.rows)
    if not strict and result.term.kind == "number":
        call.state.need(unparsable(cell.term, "number"), "handled", "the task tries to read it as a number", cell.rows)
    return result


@COLUMN_METHODS.named("replace_strict")
def _replace_strict(call: Call[Cell]) -> Value:
    cell, old, new = call.receiver, call.arg(0, "old"), call.arg(1, "new")
    if isinstance(old, Items) and isinstance(new, Items) and isinstance(keys := plain(old), tuple):
        old = Entries(dict(zip(keys, new.fixed, strict=False)))
    if not isinstance(old, Entries) or old.repeated or not old.fixed:
        return call.unknown()
    results = [as_cell(value).term for value in old.fixed.values()]
    found = make(Op.LOOKUP, cell.term, *results, value=tuple(old.fixed), kind=results[0].kind)
    if "default" in call.kwargs:
        return cell.with_term(case(among(cell.term, old.fixed), found, call.cell(None, "default").term))
    call.state.crash(outside(cell.term, old.fixed), _REFUSAL, "the task looks it up in a table", cell.rows)
    return cell.with_term(found)


@POLARS.column_methods.named("get")
def _list_element(call: Call[Cell]) -> Value:
    cell, index = call.receiver, call.option(0, "index")
    if cell.term.kind != "list" or not isinstance(index, int):
        return call.unknown()
    if not call.option(None, "null_on_oob") and index not in (0, -1):
        short = too_short(make(Op.SIZE, cell.term, kind="number"), index)
        call.state.crash(short, "ComputeError", "the task takes a part of it", cell.rows)
    return cell.with_term(make(Op.ELEMENT, cell.term, value=index, kind="text"))


@POLARS.column_methods.named("null_count has_nulls")
def _count_nulls(call: Call[Cell]) -> Value:
    rows = both(call.receiver.rows, missing(call.receiver.term))
    return Cell(exists(rows) if call.name == "has_nulls" else aggregate("count", rows=rows), name=call.receiver.name)


@POLARS.column_methods.named("fill_nan")
def _fill_nan(call: Call[Cell]) -> Value:
    """It mends what arithmetic spoils, and leaves the data's own nulls."""
    term = call.receiver.term
    return call.receiver.with_term(term if term.op is Op.COLUMN else coalesce(term, call.cell(0).term))


@POLARS.frame_methods.named("item to_series")
def _first_column(call: Call[Frame]) -> Value:
    frame = call.receiver
    cell = frame.cell(next(iter(frame.columns))) if frame.columns else unknown()
    return Cell(cell.term) if call.name == "item" else cell


@POLARS.frame_methods.named("unnest")
def _unnest(call: Call[Frame]) -> Value:
    result = call.receiver.copy()
    for name in call.all_names():
        result.columns |= fields_of(call.state, call.state.pick(result, name).term)
    return result


@POLARS.frame_methods.named("cast")
def _cast_columns(call: Call[Frame]) -> Value:
    result = call.receiver.copy()
    for name, type_ in by_column(call.value(0, "dtypes"), result.columns).items():
        result.columns[name] = as_cell(_cast(call.on(call.state.pick(call.receiver, name), args=[type_]))).term
    return result


@POLARS.frame_methods.named("filter remove")
def _filter(call: Call[Frame]) -> Value:
    frame = call.receiver
    tests = [truth(cell.term) for cell in POLARS.operands(call.on(None))]
    tests += [compare("=", call.state.pick(frame, name).term, as_cell(v).term) for name, v in call.kwargs.items()]
    return frame.copy(rows=both(frame.rows, both(*tests) if call.name == "filter" else negate(both(*tests))))
