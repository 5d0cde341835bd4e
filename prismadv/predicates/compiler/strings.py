"""Functions on text. Positions count characters from 1, and `trim` removes spaces alone."""

from collections.abc import Callable
from functools import partial

import polars as pl

from prismadv.predicates.compiler import arrays
from prismadv.predicates.compiler.coercion import implicit, in_python, typed, unified
from prismadv.predicates.compiler.types import BOOLEAN, INT, STRING, array_type
from prismadv.predicates.compiler.values import Function, Value, constant, per_value


def text_of(value: Value) -> pl.Expr:
    return implicit(value, STRING).expr


def literal_text(value: Value) -> str:
    return str(implicit(value, STRING).constant)


def _substring(text: pl.Expr, position: pl.Expr, length: pl.Expr | None = None) -> pl.Expr:
    start = pl.when(position < 0).then(text.str.len_chars() + position).otherwise((position - 1).clip(0))
    end = start + (2**31 - 1 if length is None else length)
    return pl.when(end.is_not_null()).then(text.str.slice(start.clip(0), (end - start.clip(0)).clip(0)))


def _substring_call(value: Value, *bounds: Value) -> Value:
    numbers = [implicit(bound, INT).constant for bound in bounds]
    if all(number is not None and number > 0 for number in numbers):
        return Value(text_of(value).str.slice(numbers[0] - 1, *numbers[1:]), STRING)
    return typed([STRING, INT, INT], STRING, _substring)(value, *bounds)


def _position(text: pl.Expr, part: pl.Expr) -> pl.Expr:
    before = text.str.splitn(part, 2).struct[0].str.len_chars()
    found = text.str.contains(part, literal=True)
    return pl.when(~found).then(0).when(found & (part == "")).then(1).when(found).then(before + 1)


def _locate(part: Value, value: Value, start: Value | None = None) -> Value:
    if start is None:
        return typed([STRING, STRING], INT, _position)(value, part)
    find = in_python(
        [STRING, STRING, INT], INT, lambda part, text, at: text.find(part, at - 1 if part else 0) + 1 if at > 0 else 0
    )
    return Value(pl.when(implicit(start, INT).expr.is_null()).then(0).otherwise(find(part, value, start).expr), INT)


def _trim_side(strip: Callable[[str, str], str], usual: Callable[[pl.Expr], pl.Expr], *args: Value) -> Value:
    """With two arguments, the characters to remove come first."""
    if len(args) == 1:
        return typed([STRING], STRING, usual)(*args)
    return in_python([STRING, STRING], STRING, strip)(*reversed(args))


def _replace(value: Value, old: Value, new: Value | None = None) -> Value:
    if old.constant is None or (new and new.constant is None):
        replaced = in_python([STRING] * 3, STRING, lambda text, old, new: text.replace(old, new) if old else text)
        return replaced(value, old, new or constant("", STRING))
    text, search = text_of(value), literal_text(old)
    return Value(text.str.replace_many([search], [literal_text(new) if new else ""]) if search else text, STRING)


def _translate(value: Value, old: Value, new: Value) -> Value:
    targets = literal_text(new)
    table = {letter: targets[index : index + 1] for index, letter in reversed(list(enumerate(literal_text(old))))}
    return Value(text_of(value).str.replace_many(table) if table else text_of(value), STRING)


def _pad(is_left: bool, value: Value, length: Value, padding: Value | None = None) -> Value:
    size = max(length.constant, 0)
    text = text_of(value).str.head(size)
    filler = pl.lit((literal_text(padding) if padding else " ") * size).str.head(
        size - text.str.len_chars().cast(pl.Int64)
    )
    return Value(filler + text if is_left else text + filler, STRING)


def _substring_index(value: Value, delimiter: Value, count: Value) -> Value:
    separator, number = literal_text(delimiter), implicit(count, INT).constant
    if not separator or not number:
        return Value(text_of(value).str.head(0), STRING)
    parts = text_of(value).str.split(separator).list
    return Value((parts.head(number) if number > 0 else parts.tail(-number)).list.join(separator), STRING)


def _split_part(value: Value, delimiter: Value, position: Value) -> Value:
    text, separator = text_of(value), literal_text(delimiter)
    parts = Value(text.str.split(separator) if separator else pl.concat_list(text), array_type(STRING))
    part = arrays.element_at(parts, implicit(position, INT)).expr
    return Value(pl.when(text.is_not_null()).then(part.fill_null("")), STRING)


def _concat(*args: Value) -> Value:
    if all(arg.type.element for arg in args):
        exprs, common = unified(args)
        return Value(pl.concat_list(exprs), common)
    return Value(pl.concat_str([text_of(arg) for arg in args]), STRING)


def _concat_ws(separator: Value, *args: Value) -> Value:
    joiner = literal_text(separator)

    def piece(arg: Value) -> pl.Expr:
        if arg.type != array_type(STRING):
            return text_of(arg)
        return pl.when(arg.expr.list.drop_nulls().list.len() > 0).then(arg.expr.list.join(joiner))

    return Value(pl.concat_str([piece(arg) for arg in args], separator=joiner, ignore_nulls=True), STRING)


def _reverse(value: Value) -> Value:
    if value.type.element:
        return Value(value.expr.list.reverse(), value.type)
    return Value(per_value(text_of(value), lambda text: text[::-1], pl.String()), STRING)


def _initcap(text: str) -> str:
    return " ".join(word[:1].title() + word[1:] for word in text.lower().split(" "))


FUNCTIONS: dict[str, Function] = {
    "lower": typed([STRING], STRING, lambda text: text.str.to_lowercase()),
    "upper": typed([STRING], STRING, lambda text: text.str.to_uppercase()),
    "initcap": in_python([STRING], STRING, _initcap),
    "trim": typed([STRING], STRING, lambda text: text.str.strip_chars(" ")),
    "ltrim": partial(_trim_side, str.lstrip, lambda text: text.str.strip_chars_start(" ")),
    "rtrim": partial(_trim_side, str.rstrip, lambda text: text.str.strip_chars_end(" ")),
    "btrim": typed([STRING, STRING], STRING, lambda text, characters=" ": text.str.strip_chars(characters)),
    "length": typed([STRING], INT, lambda text: text.str.len_chars()),
    "octet_length": typed([STRING], INT, lambda text: text.str.len_bytes()),
    "bit_length": typed([STRING], INT, lambda text: text.str.len_bytes().cast(pl.Int64) * 8),
    "ascii": typed(
        [STRING], INT, lambda text: per_value(text.str.head(1), lambda first: ord(first or "\0"), pl.Int64())
    ),
    "contains": typed([STRING, STRING], BOOLEAN, lambda text, part: text.str.contains(part, literal=True)),
    "startswith": typed([STRING, STRING], BOOLEAN, lambda text, part: text.str.starts_with(part)),
    "endswith": typed([STRING, STRING], BOOLEAN, lambda text, part: text.str.ends_with(part)),
    "instr": typed([STRING, STRING], INT, _position),
    "locate": _locate,
    "left": typed([STRING, INT], STRING, lambda text, size: text.str.head(size.clip(0))),
    "right": typed([STRING, INT], STRING, lambda text, size: text.str.tail(size.clip(0))),
    "repeat": lambda value, times: Value(text_of(value).str.replace(r"(?s)\A.*", "${0}" * times.constant), STRING),
    "substring": _substring_call,
    "substring_index": _substring_index,
    "split_part": _split_part,
    "replace": _replace,
    "translate": _translate,
    "lpad": partial(_pad, True),
    "rpad": partial(_pad, False),
    "concat": _concat,
    "concat_ws": _concat_ws,
    "reverse": _reverse,
}
