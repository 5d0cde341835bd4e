"""LIKE and regular expressions: in Polars where it reads the pattern as Java does, else in the `regex` package."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import polars as pl
import regex

from prismadv.errors import or_none, raises
from prismadv.predicates.compiler.coercion import implicit
from prismadv.predicates.compiler.strings import literal_text, text_of
from prismadv.predicates.compiler.types import BOOLEAN, INT, STRING, Type, array_type
from prismadv.predicates.compiler.values import Function, Value, constant, map_distinct, per_value
from prismadv.predicates.errors import PredicateError
from prismadv.predicates.java_regex import JavaRegex, like_to_regex, read_replacement, translate_regex

TIMEOUT_SECONDS = 0.25
MAX_TIMEOUTS = 4

Matches = Iterator["regex.Match[str]"]


@lru_cache(maxsize=1024)
def _linear(pattern: JavaRegex) -> str | None:
    """The pattern for Polars, unless its engine refuses it, as it does a very large one."""
    if pattern.linear is not None and raises(pl.exceptions.PolarsError, pl.Series([""]).str.contains, pattern.linear):
        return None
    return pattern.linear


def _linear_for_all_matches(pattern: JavaRegex) -> str | None:
    return None if pattern.lengthened or pattern.may_be_empty else _linear(pattern)


def _backtracking(value: Value, pattern: JavaRegex, result: Type, read: Callable[[str, Matches], object]) -> Value:
    """A value that takes too long gives null, and after a few of those so does the rest of its chunk of rows."""

    def apply(texts: pl.Series) -> pl.Series:
        timeouts = 0

        def answer(text: str) -> object:
            nonlocal timeouts
            try:
                if timeouts < MAX_TIMEOUTS:
                    return read(text, pattern.compiled.finditer(text, timeout=TIMEOUT_SECONDS))
            except TimeoutError:
                timeouts += 1
            return None

        return map_distinct(texts, answer, result.dtype)

    return Value(text_of(value).map_batches(apply, result.dtype, is_elementwise=True), result)


def _rlike(value: Value, source: Value) -> Value:
    pattern = translate_regex(literal_text(source))
    if (linear := _linear(pattern)) is not None:
        return Value(text_of(value).str.contains(linear), BOOLEAN)
    return _backtracking(value, pattern, BOOLEAN, lambda _, matches: next(matches, None) is not None)


def _extract(value: Value, source: Value, index: Value | None = None) -> Value:
    pattern, group = translate_regex(literal_text(source)), index.constant if index else 1
    if group not in pattern.lengthened and (linear := _linear(pattern)):
        text = text_of(value)
        return Value(pl.when(text.is_not_null()).then(text.str.extract(linear, group).fill_null("")), STRING)
    return _backtracking(value, pattern, STRING, lambda _, matches: next((m[group] or "" for m in matches), ""))


def _extract_all(value: Value, source: Value, index: Value | None = None) -> Value:
    pattern, group = translate_regex(literal_text(source)), index.constant if index else 1
    return _backtracking(value, pattern, array_type(STRING), lambda _, matches: [m[group] or "" for m in matches])


def _count(value: Value, source: Value) -> Value:
    pattern = translate_regex(literal_text(source))
    if linear := _linear_for_all_matches(pattern):
        return Value(text_of(value).str.count_matches(linear).cast(pl.Int64), INT)
    return _backtracking(value, pattern, INT, lambda _, matches: sum(1 for _ in matches))


def _replace(value: Value, source: Value, replacement: Value) -> Value:
    pattern = translate_regex(literal_text(source))
    parts = read_replacement(literal_text(replacement), pattern)
    if (linear := _linear_for_all_matches(pattern)) and "$" not in parts:
        template = "".join(part if isinstance(part, str) else f"${{{part}}}" for part in parts)
        # The group keeps Polars from taking a plain pattern's template literally.
        return Value(text_of(value).str.replace_all(f"(?:{linear})", template), STRING)

    def replaced(text: str, matches: Matches) -> str:
        pieces, start = [], 0
        for found in matches:
            pieces += [text[start : found.start()], *(p if isinstance(p, str) else found[p] or "" for p in parts)]
            start = found.end()
        return "".join(pieces) + text[start:]

    return _backtracking(value, pattern, STRING, replaced)


def _split(value: Value, source: Value, most: Value | None = None) -> Value:
    separator, limit = literal_text(source), (implicit(most, INT).constant or 0) if most else 0
    pattern = translate_regex(separator)
    if limit <= 0 and (linear := _linear_for_all_matches(pattern)):
        is_plain = not set(separator) & set(r"\^$.|?*+()[]{}")
        return Value(text_of(value).str.split(separator if is_plain else linear, literal=is_plain), array_type(STRING))

    def pieces(text: str, matches: Matches) -> list[str]:
        if text and not separator:
            return list(text[:limit] if limit > 0 else text)
        parts: list[str] = []
        start = 0
        for found in matches:
            if found.end() and len(parts) + 1 != limit:
                parts.append(text[start : found.start()])
                start = found.end()
        return [*parts, text[start:]]

    return _backtracking(value, pattern, array_type(STRING), pieces)


def _like(ignores_case: bool, value: Value, pattern: Value) -> Value:
    text = text_of(value).str.to_lowercase() if ignores_case else text_of(value)

    def translated(source: str) -> str | None:
        return or_none(PredicateError, like_to_regex, source.lower() if ignores_case else source)

    if pattern.constant is not None:
        return Value(text.str.contains(pl.lit(translated(literal_text(pattern)), pl.String)), BOOLEAN)
    # Polars does not stretch one text over many patterns.
    patterns = per_value(text_of(pattern), translated, pl.String())
    return Value(pl.when(patterns.is_not_null()).then(text).str.contains(patterns, strict=False), BOOLEAN)


def _first_match(value: Value, source: Value) -> Value:
    text = _extract(value, source, constant(0, INT)).expr
    return Value(pl.when(text != "").then(text), STRING)


def _first_position(value: Value, source: Value) -> Value:
    def position(text: str, matches: Matches) -> int:
        # Java counts UTF-16 units.
        return next((len(text[: found.start()].encode("utf-16-le")) // 2 + 1 for found in matches), 0)

    return _backtracking(value, translate_regex(literal_text(source)), INT, position)


FUNCTIONS: dict[str, Function] = {
    "like": partial(_like, False),
    "ilike": partial(_like, True),
    "regexp_substr": _first_match,
    "regexp_instr": _first_position,
    "rlike": _rlike,
    "regexp_extract": _extract,
    "regexp_extract_all": _extract_all,
    "regexp_count": _count,
    "regexp_replace": _replace,
    "split": _split,
}
