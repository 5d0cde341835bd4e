"""Functions on arrays. An index out of range gives null, and those on sets keep the order of first appearance."""

from collections.abc import Callable
from functools import partial
from itertools import compress

import polars as pl
from polars.expr.list import ExprListNameSpace

from prismadv.predicates.compiler.casts import cast
from prismadv.predicates.compiler.coercion import implicit, unified, wider
from prismadv.predicates.compiler.types import BIGINT, BOOLEAN, INT, STRING, VOID, Type, array_type
from prismadv.predicates.compiler.values import Function, Value, constant, per_row
from prismadv.predicates.errors import TypeMismatch

Items = list[object]


def element_type(array: Value) -> Type:
    if array.type.element is None:
        raise TypeMismatch(f"expected an array, not {array.type}")
    return array.type.element


def _items(array: Value) -> ExprListNameSpace:
    """Polars' functions on the array, which must be one."""
    element_type(array)
    return array.expr.list


def _item_at(offset_of: Callable[[pl.Expr], pl.Expr], array: Value, position: Value) -> Value:
    if not position.type.is_integer and position.type != VOID:
        raise TypeMismatch(f"an array's index must be an integer, not {position.type}")
    return Value(_items(array).get(offset_of(cast(position, INT).expr), null_on_oob=True), element_type(array))


# An index counts from 0. `element_at` counts from 1, or from the end if it is negative.
_index = partial(_item_at, lambda place: pl.when(place >= 0).then(place))
element_at = partial(_item_at, lambda place: pl.when(place > 0).then(place - 1).when(place < 0).then(place))


def _array(*args: Value) -> Value:
    exprs, common = unified(args)
    if common.element:
        raise TypeMismatch("array() cannot hold arrays")
    return Value(pl.concat_list(exprs), array_type(common))


def _size(array: Value) -> Value:
    """That of a null array is -1."""
    if array.type == VOID:
        return constant(-1, INT)
    return Value(_items(array).len().cast(pl.Int64).fill_null(-1), INT)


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
    return Value(_items(array).sort(descending=is_greatest, nulls_last=True).list.first(), element_type(array))


def _of_two(body: Callable[[Items, Items], object], result: Type | None, first: Value, second: Value) -> Value:
    common = array_type(wider(element_type(first), element_type(second), to_string=False))
    result = result or common
    return Value(per_row([cast(first, common).expr, cast(second, common).expr], body, result.dtype), result)


def _of_item(body: Callable[[Items, object], object], result: Type | None, array: Value, item: Value) -> Value:
    common = wider(element_type(array), item.type, to_string=False)
    result = result or array_type(common)
    return Value(per_row([cast(array, array_type(common)).expr, cast(item, common).expr], body, result.dtype), result)


def _kept(if_shared: bool, first: Items, second: Items) -> Items:
    others = set(second)
    return [item for item in dict.fromkeys(first) if (item in others) == if_shared]


def _overlap(first: Items, second: Items) -> bool | None:
    if (set(first) & set(second)) - {None}:
        return True
    return None if first and second and None in first + second else False


def _sorted(array: Value, rising: Value | None = None, nulls_last: bool = False) -> Value:
    falls = rising is not None and not implicit(rising, BOOLEAN).constant
    return Value(_items(array).sort(descending=falls, nulls_last=falls or nulls_last), array.type)


def _slice(array: Value, start: Value, length: Value) -> Value:
    items = _items(array)
    offset, size = implicit(start, INT).constant, implicit(length, INT).constant
    taken = items.slice(offset - (offset > 0), size)
    return Value(pl.when(items.len() >= abs(offset)).then(taken).otherwise(items.head(0)), array.type)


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
    kept = per_row([array.expr, _truths(results)], lambda *both: list(compress(*both)), array.type.dtype)
    return Value(kept, array.type)


def _quantified(is_universal: bool, array: Value, results: Value) -> Value:
    # One false settles `forall`, and one true `exists`. Ranking the other truth, null and that one as 0, 1 and 2 makes
    # three-valued OR a maximum.
    rank = ((pl.element() != is_universal).cast(pl.Int8) * 2).fill_null(1)
    best = pl.when(array.expr.list.len() == 0).then(0).otherwise(_truths(results).list.eval(rank).list.max())
    return Value(best.replace_strict({0: is_universal, 1: None, 2: not is_universal}, return_dtype=pl.Boolean), BOOLEAN)


FUNCTIONS: dict[str, Function] = {
    "array": _array,
    "size": _size,
    "index": _index,
    "get": _index,
    "element_at": element_at,
    "try_element_at": element_at,
    "array_contains": _contains,
    "array_join": _join,
    "array_distinct": lambda array: Value(_items(array).unique(maintain_order=True), array.type),
    "array_min": partial(_extreme, False),
    "array_max": partial(_extreme, True),
    "array_except": partial(_of_two, partial(_kept, False), None),
    "array_intersect": partial(_of_two, partial(_kept, True), None),
    "array_union": partial(_of_two, lambda first, second: list(dict.fromkeys(first + second)), None),
    "arrays_overlap": partial(_of_two, _overlap, BOOLEAN),
    "array_remove": partial(_of_item, lambda items, unwanted: [item for item in items if item != unwanted], None),
    "array_position": partial(_of_item, lambda items, item: items.index(item) + 1 if item in items else 0, BIGINT),
    "array_compact": lambda array: Value(_items(array).drop_nulls(), array.type),
    "array_size": lambda array: Value(_items(array).len().cast(pl.Int64), INT),
    "array_sort": partial(_sorted, nulls_last=True),
    "sort_array": _sorted,
    "slice": _slice,
    "transform": lambda _, results: results,
    "filter": _filter,
    "exists": partial(_quantified, False),
    "forall": partial(_quantified, True),
}
