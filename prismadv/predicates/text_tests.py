"""Recognise a predicate on one text column that Python can confirm for a value, which on a few is the faster way."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from prismadv.predicates.java_regex import JavaRegex, translate_regex
from prismadv.predicates.tree import Call, Column, Literal, Node

# A search that backtracks for longer confirms nothing.
_TIMEOUT_SECONDS = 0.002


class TextTest(NamedTuple):
    """The predicate is true for every text that `confirms` says so of."""

    confirms: Callable[[str], bool]
    admits_null: bool = False


def text_test_of(node: Node) -> TextTest | None:
    match node:
        case Call("coalesce", (test, Literal(True, "boolean"))) | Call("or", (Call("isnull", (Column(),)), test)):
            found = text_test_of(test)
            return found and found._replace(admits_null=True)
        case Call("in" | "=", (Column(), *options)):
            texts = [option.value for option in options if isinstance(option, Literal) and option.type == "string"]
            return TextTest(frozenset(texts).__contains__) if len(texts) == len(options) else None
        case Call("rlike", (Column(), Literal(str(pattern), "string"))):
            return TextTest(partial(_finds, translate_regex(pattern)))
    return None


def _finds(pattern: JavaRegex, text: str) -> bool:
    try:
        return pattern.compiled.search(text, timeout=_TIMEOUT_SECONDS) is not None
    except TimeoutError:
        return False
