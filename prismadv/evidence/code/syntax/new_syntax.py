"""Parse syntax up to Python 3.14 on 3.11, by rewriting it with every line left where it was."""

import ast
import re
from contextlib import suppress
from itertools import accumulate

from prismadv.evidence.code.syntax.scanning import scan

_FIELD = "_formatted_field_"
_ALIAS = re.compile(r"(?m)(?:^|[:;])[ \t]*(type[ \t]+)\w+[ \t]*[=\[]")
_TYPE_PARAMETERS = re.compile(r"\b(?:def|class|type)[ \t]+\w+[ \t]*\[")
_BARE_EXCEPTIONS = re.compile(r"(?m)^[ \t]*except\b\*?([^:\n]*,[^:\n]*?)(?:\bas\b[^:\n]*)?:")

Edit = tuple[int, int, str]


def apply_edits(code: str, edits: list[Edit]) -> str:
    pieces, position = [], 0
    for start, end, text in sorted(edits):
        pieces += [code[position:start], text]
        position = end
    return "".join(pieces) + code[position:]


def parse_any_version(code: str) -> ast.Module:
    with suppress(SyntaxError):
        return ast.parse(code)
    scanned = scan(code)
    masked = scanned.masked
    edits = [_dropped(code, *found.span(1)) for found in _ALIAS.finditer(masked)]
    edits += [_dropped(code, f.end() - 1, _bracket_end(masked, f.end() - 1)) for f in _TYPE_PARAMETERS.finditer(masked)]
    edits += [(*found.span(1), f"({code[slice(*found.span(1))]})") for found in _BARE_EXCEPTIONS.finditer(masked)]
    # Each expression in an f-string is parsed by itself, where its quotes and line breaks do no harm.
    fields: dict[str, ast.expr] = {}
    for start, end, spans in scanned.formatted:
        edits.append((start, start + 2, re.sub(r"^([rR]?)[tT]", r"\1f", code[start : start + 2])))
        for first, last in spans:
            name = f"{_FIELD}{len(fields)}"
            fields[name] = _parse_field(code[first:last], code.count("\n", 0, first))
            edits.append((max(first, start + 2), last, name))
        edits.append((end, end, "\\\n" * sum(code.count("\n", *span) for span in spans) + " "))
    tree: ast.Module = _Graft(fields).visit(ast.parse(apply_edits(code, edits)))
    return tree


def _parse_field(text: str, lines_before: int) -> ast.expr:
    try:
        statement = parse_any_version(f"({text.rstrip().removesuffix('=')}\n)").body[0]
    except SyntaxError as error:
        error.lineno = lines_before + 1
        raise
    assert isinstance(statement, ast.Expr)
    return ast.increment_lineno(statement.value, lines_before)


def _dropped(code: str, start: int, end: int) -> Edit:
    return start, end, "\\\n" * code.count("\n", start, end)


def _bracket_end(masked: str, start: int) -> int:
    """Past the bracket that closes the one at `start`."""
    depths = accumulate((masked[index] == "[") - (masked[index] == "]") for index in range(start, len(masked)))
    return next((end for end, depth in enumerate(depths, start + 1) if not depth), start)


class _Graft(ast.NodeTransformer):
    def __init__(self, fields: dict[str, ast.expr]) -> None:
        self._fields = fields

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._fields.get(node.id, node)
