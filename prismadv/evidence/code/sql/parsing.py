"""Parse SQL in whichever dialect it is written."""

import logging
import re

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from prismadv.evidence.code.sql.engines import ENGINES, PARAMETER, Engine

STATEMENT = re.compile(
    r"(?is)\s*(--[^\n]*\n\s*|/\*.*?\*/\s*|\(\s*|(?:use|set|drop|truncate)\s[^;]*;\s*)*+"
    r"(select|with|from|create|insert|update|delete|copy|call|(?:replace|upsert|merge)\s+into)\s"
)
_PLACEHOLDER = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|(\?|%s)|(?<![:\w'])[:$](\w+)|%\((\w+)\)s""")


class UnreadableError(Exception):
    """No dialect parses the text."""


def placeholders(text: str) -> list[tuple[str, str]]:
    """The first character of each, and its name or its position."""
    positions = iter(range(1, len(text) + 1))
    return [(m[0][0], m[2] or m[3] or str(next(positions))) for m in _PLACEHOLDER.finditer(text) if m.lastindex]


def parse(text: str, engine: Engine) -> tuple[list[exp.Expr], Engine]:
    """The statements, and the first engine, starting with the given one, whose dialect they are in."""
    positions = iter(range(1, len(text) + 1))
    text = _PLACEHOLDER.sub(lambda m: f"{PARAMETER}{m[2] or m[3] or next(positions)}" if m.lastindex else m[0], text)
    if engine.dialect == "spark":
        # sqlglot takes Spark's function for the start of a WINDOW clause.
        text = re.sub(r"(?i)(\bgroup\s+by\s+)window(?=\s*\()", r"\1`window`", text)
    problems, logger = [], logging.getLogger("sqlglot")
    for candidate in dict.fromkeys([engine, *ENGINES.values()]):
        logger.addFilter(drop := lambda record: False)  # It logs each statement that it knows only by its first word.
        try:
            return [tree for tree in sqlglot.parse(text, read=candidate.dialect) if tree], candidate
        except ParseError as error:
            detail = error.errors[0] if error.errors else {}
            problems.append(f"unexpected {detail.get('highlight', 'text')!r} (line {detail.get('line', 1)})")
        except (SqlglotError, RecursionError, ValueError):
            problems.append("a quote is not closed, or it is nested too deeply")
        finally:
            logger.removeFilter(drop)
    raise UnreadableError(problems[0])
