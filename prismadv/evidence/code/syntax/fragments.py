"""Recover a piece of code that was copied out of a larger file."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from prismadv.evidence.code.syntax.new_syntax import Edit, apply_edits, parse_any_version
from prismadv.evidence.code.syntax.scanning import scan, statements

# A clause, and those that it can follow.
_CONTINUES = {
    "elif": {"if", "elif"},
    "else": {"if", "elif", "for", "while", "except", "async"},
    "except": {"try", "except"},
    "finally": {"try", "except", "else"},
}


def parse_fragment(code: str, mends: int = 3) -> tuple[ast.Module, list[str]]:
    """The tree, and a remark on each repair that it took."""
    try:
        return parse_any_version(code), []
    except SyntaxError as error:
        failure = error
    try:
        return _parse_reindented(code), ["its indentation was repaired"]
    except SyntaxError as error:
        failure = error if isinstance(failure, IndentationError) else failure
    code = code.rstrip()
    spans, _ = statements(scan(code).masked)
    if len(spans) > 1 and _is_cut_off(code):
        last = spans[-1][0]
        line = code.count("\n", 0, last) + 1
        return _parse_reindented(code[:last]), [f"it is cut off, so line {line} and what follows were left out"]
    if spans and code[spans[0][0]].isspace() and mends:
        # Only an indented text is surely no whole file, so only there is a bad line worked round.
        for mended, remark in _mended(code, failure):
            with suppress(SyntaxError):
                tree, remarks = parse_fragment(mended, mends - 1)
                return tree, [remark, *remarks]
    raise failure


def has_stray_exit(node: ast.AST) -> bool:
    """Whether `return` stands outside any function."""
    children = (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
    return isinstance(node, ast.Return) or any(
        has_stray_exit(child) for child in children if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef)
    )


def _mended(code: str, error: SyntaxError) -> Iterator[tuple[str, str]]:
    lines, number = code.split("\n"), error.lineno or 1
    before, line, after = lines[: number - 1], "".join(lines[number - 1 : number]), lines[number:]
    if quote := scan(line).open_quote:
        closed = f"a quote was closed on line {number}"
        if after and scan(after[0]).open_quote == quote:
            yield "\n".join([*before, line + "\\", *after]), closed
        yield "\n".join([*before, re.sub(r"[\s:,)\]]*$", rf"{quote}\g<0>", line, count=1), *after]), closed
    indent = line[: len(line) - len(line.lstrip())]
    stand_in = "if id(0):" if line.rstrip().endswith(":") else "pass"
    if len(statements(scan(code).masked)[0]) > 1:
        yield "\n".join([*before, indent + stand_in, *after]), f"line {number} does not parse and was left out"


def _is_cut_off(code: str) -> bool:
    """Some way to end the last statement parses, so it was not mistyped."""
    code += scan(code).open_quote
    _, closers = statements(scan(code).masked)
    for filler, ending in product(("", " _", ": _", " else _", " in _"), ("", ":")):
        with suppress(SyntaxError):
            _parse_reindented(code + filler + closers + ending)
            return True
    return False


def _parse_reindented(code: str) -> ast.Module:
    masked = scan(code).masked
    edits: list[Edit] = []
    widths: list[int] = []  # The indentation, as written, of each open block.
    keywords: list[str] = []  # The first word of the latest statement in each.
    tries: dict[int, Edit] = {}  # By depth, the repair for a `try` that has no handler so far.
    header_end: int | None = None
    forced: set[int] = set()  # Depths of bodies that were written level with their header.
    for start, end in statements(masked)[0]:
        text = masked[start:end]
        first = start + len(text) - len(text.lstrip())
        width, word = len(masked[start:first].expandtabs(4)), re.split(r"\W", text.lstrip(), maxsplit=1)[0]
        if header_end is not None and (width < widths[-1] or (width == widths[-1] and word in _CONTINUES)):
            edits.append((header_end, header_end, " pass"))
            header_end = None
        if header_end is not None or not widths:
            forced = forced | {len(widths)} if widths and width == widths[-1] else forced - {len(widths)}
            widths, keywords = [*widths, width], [*keywords, ""]
        else:
            while len(widths) > 1 and (
                width - widths[-2] < widths[-1] - width or (len(widths) - 1 in forced and width <= widths[-1])
            ):
                del widths[-1], keywords[-1]
            widths[0] = min(widths[0], width)
        depth = len(widths) - 1
        edits += [tries.pop(level) for level in list(tries) if level > depth]
        if (repair := tries.pop(depth, None)) and word not in ("except", "finally"):
            edits.append(repair)
        edits.append((start, first, " " * depth))
        if word in _CONTINUES and keywords[-1] not in _CONTINUES[word]:
            # The fragment starts inside a statement, under a condition that is not known.
            colon = masked.find(":", first) % (end + 1)
            edits.append((first, first + 4, "if") if word == "elif" else (first, colon, "if id(0)"))
            word = "if"
        if word == "try":
            tries[depth] = (first, first + 3, "if True")
        keywords[-1] = word
        header_end = start + len(text.rstrip()) if text.rstrip().endswith(":") else None
    if header_end is not None:
        edits.append((header_end, header_end, " pass"))
    return parse_any_version(apply_edits(code, [*edits, *tries.values()]))
