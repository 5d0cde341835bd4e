"""sqlglot's Spark parser, made to keep calls as written and to read string literals as Spark 3.5 does."""

import re
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.spark import Spark
from sqlglot.errors import ParseError, TokenError
from sqlglot.parser import Parser
from sqlglot.parsers.spark import SparkParser
from sqlglot.tokenizer_core import Token, TokenType

from prismadv.predicates.errors import PredicateError

MAX_NESTING = 32

_RESERVED = "AUTHORIZATION BOTH CAST CHECK CURRENT_USER FOREIGN IF LEADING TRAILING TRY_CAST USER"
KEYWORDS = frozenset(
    word
    for phrase in (*Spark.Tokenizer.KEYWORDS, *SparkParser.NO_PAREN_FUNCTION_PARSERS, _RESERVED)
    for word in phrase.split()
)

_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[01][0-7]{2}|.)", re.DOTALL)
_ESCAPED = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a", "%": "\\%", "_": "\\_"}
_OPENING = {TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.CASE}
_CLOSING = {TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.END}
_REFUSED = {TokenType.SELECT: "a subquery", TokenType.SEMICOLON: "a second statement (;)"}


class _Parser(SparkParser):
    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        "CAST": lambda self: self._parse_cast(True),
        "TRY_CAST": lambda self: self._parse_cast(False),
        **{name: Parser.FUNCTION_PARSERS[name] for name in ("EXTRACT", "TRIM", "SUBSTRING", "POSITION")},
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {"CASE": Parser.NO_PAREN_FUNCTION_PARSERS["CASE"]}
    STRICT_CAST = True

    def _parse_types(self, *args: Any, **kwargs: Any) -> Any:
        # Hive's parser rewrites types, and the base parser reads `array(1)` or `date(x)` as one.
        if kwargs.get("check_func") and self._next and self._next.token_type == TokenType.L_PAREN:
            return None
        return Parser._parse_types(self, *args, **kwargs)


def read(text: str) -> exp.Expr:
    """sqlglot's tree for one expression."""
    dialect = Spark()
    try:
        tokens = _checked(dialect.tokenize(text), text)
        parsed = _Parser(dialect=dialect).parse_into(exp.Condition, tokens, text)[0]
    except TokenError:
        raise PredicateError("the predicate has an unclosed quote or comment, or a malformed literal") from None
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise PredicateError("the predicate is nested too deeply") from None
        near = error.errors[0].get("highlight") if error.errors else None
        raise PredicateError("the predicate is not valid SQL" + (f" near {near[:40]!r}" if near else "")) from None
    if parsed is None:
        raise PredicateError("the predicate is empty")
    return parsed


def _checked(tokens: list[Token], text: str) -> list[Token]:
    if not tokens:
        raise PredicateError("the predicate is empty")
    depth = 0
    for token in tokens:
        kind = token.token_type
        depth += (kind in _OPENING) - (kind in _CLOSING)
        if depth > MAX_NESTING:
            raise PredicateError(f"the predicate nests brackets or CASE more than {MAX_NESTING} deep")
        if kind in _REFUSED:
            raise PredicateError(f"{_REFUSED[kind]} is not allowed in a predicate")
        if kind == TokenType.STRING:
            token.text = _unescape(text[token.start + 1 : token.end])
    return tokens


def _unescape(body: str) -> str:
    def character(found: re.Match[str]) -> str:
        code = found[1]
        if len(code) == 1:
            return _ESCAPED.get(code, code)
        return chr(int(code[1:], 16) if code[0] in "uU" else int(code, 8))

    try:
        # The round trip joins surrogate pairs.
        return _ESCAPE.sub(character, body).encode("utf-16", "surrogatepass").decode("utf-16")
    except (ValueError, OverflowError):
        raise PredicateError("a string in the predicate holds an invalid Unicode escape") from None
