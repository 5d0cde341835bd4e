"""Functions on arrays. An index out of range gives null, and the size of a null array is -1."""

from functools import partial
from itertools import compress

import polars as pl
from polars.expr.list import ExprListNameSpace

from prismadv.predicates.compiler.casts import cast
from prismadv.predicates.compiler.coercion import implicit, unified, wider
from prismadv.predicates.compiler.types import BOOLEAN, INT, STRING, VOID, Type, array_type
from prismadv.predicates.compiler.values import Function, Value, constant, per_row
from prismadv.predicates.errors import TypeMismatch


def element_type(array: Value) -> Type:
    if array.type.element is None:
        raise TypeMismatch(f"expected an array, not {array.type}")
    return array.type.element


def items_of(array: Value) -> ExprListNameSpace:
    """Polars' functions on the array, which must be one."""
    element_type(array)
    return array.expr.list


def _offset(position: Value) -> pl.Expr:
    if not position.type.is_integer and position.type != VOID:
        raise TypeMismatch(f"an array's index must be an integer, not {position.type}")
    return cast(position, INT).expr


def _get(array: Value, offset: pl.Expr) -> Value:
    return Value(items_of(array).get(offset, null_on_oob=True), element_type(array))


def _index(array: Value, position: Value) -> Value:
    offset = _offset(position)
    return _get(array, pl.when(offset >= 0).then(offset))


def element_at(array: Value, position: Value) -> Value:
    offset = _offset(position)
    return _get(array, pl.when(offset > 0).then(offset - 1).when(offset < 0).then(offset))


def _array(*args: Value) -> Value:
    exprs, common = unified(args)
    if common.element:
        raise TypeMismatch("array() cannot hold arrays")
    return Value(pl.concat_list(exprs), array_type(common))


def _size(array: Value) -> Value:
    if array.type == VOID:
        return constant(-1, INT)
    return Value(items_of(array).len().cast(pl.Int64).fill_null(-1), INT)


def _contains(array: Value, item: Value) -> Value:
    if item.type == VOID:
        raise TypeMismatch("array_contains cannot look for an untyped NULL")
    common = wider(element_type(array), item.type, to_string=False)
    items, wanted = cast(array, array_type(common)).expr, cast(item, common).expr
    found = wanted.is_in(items)
    return Value(pl.when(found | (items.list.drop_nulls().list.len() == items.list.len())).then(found), BOOLEAN)


def _join(array: Value, separator: Value) -> Value:
    element_type(array)
    return Value(cast(array, array_type(STRING)).expr.list.join(implicit(separator, STRING).expr), STRING)


def _extreme(is_greatest: bool, array: Value) -> Value:
    return Value(items_of(array).sort(descending=is_greatest, nulls_last=True).list.first(), element_type(array))


def mapped(array: Value, columns: list[pl.Expr], result: Value) -> Value:
    """`result` for each element, which it reads as "item"; it reads the columns by their places."""
    of = array_type(result.type)

    def apply(rows: pl.Series) -> pl.Series:
        table = rows.struct.unnest().with_row_index("row")
        items = table.filter(pl.col("item").list.len() > 0).explode("item").with_columns(result=result.expr)
        grouped = table.join(items.group_by("row").agg("result"), on="row", how="left", maintain_order="left")
        results = pl.col("result").cast(of.dtype).fill_null(pl.lit([], of.dtype))
        return grouped.select(pl.when(pl.col("item").is_not_null()).then(results)).to_series()

    fields = pl.struct(array.expr.alias("item"), *(expr.alias(str(place)) for place, expr in enumerate(columns)))
    return Value(fields.map_batches(apply, of.dtype, is_elementwise=True), of)


def _truths(results: Value) -> pl.Expr:
    implicit(Value(pl.element(), element_type(results)), BOOLEAN)
    return cast(results, array_type(BOOLEAN)).expr


def _filter(array: Value, results: Value) -> Value:
    def kept(items: list[object], truths: list[bool | None]) -> list[object]:
        return list(compress(items, truths))

    return Value(per_row([array.expr, _truths(results)], kept, array.type.dtype), array.type)


def _any_is(wanted: bool, results: Value) -> pl.Expr:
    # Ranking a miss, null and a hit as 0, 1 and 2 makes three-valued OR a maximum.
    rank = ((pl.element() == wanted).cast(pl.Int8) * 2).fill_null(1)
    best = _truths(results).list.eval(rank).list.max()
    return best.replace_strict({0: False, 1: None, 2: True}, return_dtype=pl.Boolean)


def _quantified(is_universal: bool, array: Value, results: Value) -> Value:
    found = pl.when(array.expr.list.len() == 0).then(False).otherwise(_any_is(not is_universal, results))
    return Value(~found if is_universal else found, BOOLEAN)


FUNCTIONS: dict[str, Function] = {
    "array": _array,
    "size": _size,
    "index": _index,
    "get": _index,
    "element_at": element_at,
    "try_element_at": element_at,
    "array_contains": _contains,
    "array_join": _join,
    "array_distinct": lambda array: Value(items_of(array).unique(maintain_order=True), array.type),
    "array_min": partial(_extreme, False),
    "array_max": partial(_extreme, True),
    "transform": lambda _, results: results,
    "filter": _filter,
    "exists": partial(_quantified, False),
    "forall": partial(_quantified, True),
}
