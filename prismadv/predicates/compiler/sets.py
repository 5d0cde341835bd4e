"""Functions that sort arrays, cut them, or take them as sets. Spark keeps the order of first appearance."""

from collections.abc import Callable
from functools import partial

import polars as pl

from prismadv.predicates.compiler.arrays import element_type, items_of
from prismadv.predicates.compiler.casts import cast
from prismadv.predicates.compiler.coercion import implicit, wider
from prismadv.predicates.compiler.types import BIGINT, BOOLEAN, INT, Type, array_type
from prismadv.predicates.compiler.values import Function, Value, per_row

Items = list[object]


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
    return Value(items_of(array).sort(descending=falls, nulls_last=falls or nulls_last), array.type)


def _slice(array: Value, start: Value, length: Value) -> Value:
    items = items_of(array)
    offset, size = implicit(start, INT).constant, implicit(length, INT).constant
    taken = items.slice(offset - (offset > 0), size)
    return Value(pl.when(items.len() >= abs(offset)).then(taken).otherwise(items.head(0)), array.type)


FUNCTIONS: dict[str, Function] = {
    "array_except": partial(_of_two, partial(_kept, False), None),
    "array_intersect": partial(_of_two, partial(_kept, True), None),
    "array_union": partial(_of_two, lambda first, second: list(dict.fromkeys(first + second)), None),
    "arrays_overlap": partial(_of_two, _overlap, BOOLEAN),
    "array_remove": partial(_of_item, lambda items, unwanted: [item for item in items if item != unwanted], None),
    "array_position": partial(_of_item, lambda items, item: items.index(item) + 1 if item in items else 0, BIGINT),
    "array_compact": lambda array: Value(items_of(array).drop_nulls(), array.type),
    "array_size": lambda array: Value(items_of(array).len().cast(pl.Int64), INT),
    "array_sort": partial(_sorted, nulls_last=True),
    "sort_array": _sorted,
    "slice": _slice,
}
