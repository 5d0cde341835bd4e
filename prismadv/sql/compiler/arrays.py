"""Functions on arrays. An index out of range gives null, and the size of a null array is -1."""

from collections.abc import Callable

import polars as pl

from prismadv.sql.compiler.casts import cast
from prismadv.sql.compiler.coercion import implicit, unified, wider
from prismadv.sql.compiler.values import BOOLEAN, INT, STRING, VOID, Function, Type, Value, array_type, constant
from prismadv.sql.errors import TypeMismatch

Body = Callable[[Value], Value]


def element_type(array: Value) -> Type:
    if array.type.element is None:
        raise TypeMismatch(f"expected an array, not {array.type}")
    return array.type.element


def _offset(position: Value) -> pl.Expr:
    if not position.type.is_integer and position.type != VOID:
        raise TypeMismatch(f"an array's index must be an integer, not {position.type}")
    return cast(position, INT).expr


def _get(array: Value, offset: pl.Expr) -> Value:
    element = element_type(array)
    return Value(array.expr.list.get(offset, null_on_oob=True), element)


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
    element_type(array)
    return Value(array.expr.list.len().cast(pl.Int64).fill_null(-1), INT)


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


def _extreme(array: Value, is_greatest: bool) -> Value:
    element = element_type(array)
    ordered = array.expr.list.sort(descending=is_greatest, nulls_last=True)
    return Value(ordered.list.first(), element)


def _distinct(array: Value) -> Value:
    element_type(array)
    return Value(array.expr.list.unique(maintain_order=True), array.type)


def _each(array: Value, body: Body) -> Value:
    """The lambda's result on `pl.element()`, once for each element even where it is constant."""
    result = body(Value(pl.element(), element_type(array)))
    return Value(pl.when(pl.element().is_null() | pl.element().is_not_null()).then(result.expr), result.type)


def _transform(array: Value, body: Body) -> Value:
    result = _each(array, body)
    return Value(array.expr.list.eval(result.expr), array_type(result.type))


def _filter(array: Value, body: Body) -> Value:
    return Value(array.expr.list.filter(implicit(_each(array, body), BOOLEAN).expr), array.type)


def _exists(array: Value, body: Body) -> Value:
    # Ranking false, null and true as 0, 1 and 2 makes three-valued OR a maximum.
    rank = (implicit(_each(array, body), BOOLEAN).expr.cast(pl.Int8) * 2).fill_null(1)
    best = array.expr.list.eval(rank).list.max().fill_null(0)
    return Value(pl.when(array.expr.is_not_null() & (best != 1)).then(best == 2), BOOLEAN)


def _for_all(array: Value, body: Body) -> Value:
    return Value(~_exists(array, lambda item: Value(~implicit(body(item), BOOLEAN).expr, BOOLEAN)).expr, BOOLEAN)


FUNCTIONS: dict[str, Function] = {
    "array": _array,
    "size": _size,
    "index": _index,
    "get": _index,
    "element_at": element_at,
    "try_element_at": element_at,
    "array_contains": _contains,
    "array_join": _join,
    "array_distinct": _distinct,
    "array_min": lambda array: _extreme(array, is_greatest=False),
    "array_max": lambda array: _extreme(array, is_greatest=True),
    "transform": _transform,
    "filter": _filter,
    "exists": _exists,
    "forall": _for_all,
}
