"""Find the strings and comments in Python code that may not parse, whichever version it was written for."""

import re
from dataclasses import dataclass, field

_STRING_OR_COMMENT = re.compile(r"""#[^\n]*|(?P<prefix>\b[rRbBuUfFtT]{1,2})?(?P<quote>'''|\"\"\"|'|")""")
CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass
class Scan:
    # As long as the code, with `_` for each character of a string (line breaks too) and blanks for comments.
    masked: str = ""
    # Each formatted string: where it starts and ends, and the spans of the expressions in it.
    formatted: list[tuple[int, int, list[tuple[int, int]]]] = field(default_factory=list)
    open_quote: str = ""  # That of a string in which the code ends.


def scan(code: str) -> Scan:
    result, pieces, position = Scan(), [], 0
    while found := _STRING_OR_COMMENT.search(code, position):
        fields: list[tuple[int, int]] = []
        end = _string_end(code, found, fields) if found["quote"] else found.end()
        if end is None:
            result.open_quote, end = found["quote"], len(code)
        elif _is_formatted(found):
            result.formatted.append((found.start(), end, fields))
        pieces += [code[position : found.start()], ("_" if found["quote"] else " ") * (end - found.start())]
        position = end
    result.masked = "".join(pieces) + code[position:]
    return result


def statements(masked: str) -> tuple[list[tuple[int, int]], str]:
    """The span of each logical line, and the brackets that would close what the last one leaves open."""
    spans, start = [], 0
    waiting: list[str] = []
    for found in re.finditer(r"\\\n|[][(){}\n]", masked):
        if found[0] in CLOSERS:
            waiting.append(CLOSERS[found[0]])
        elif found[0] in ")]}":
            del waiting[-1:]
        elif found[0] == "\n" and not waiting:
            spans.append((start, found.start()))
            start = found.end()
    spans.append((start, len(masked)))
    return [(start, end) for start, end in spans if masked[start:end].strip()], "".join(reversed(waiting))


def _is_formatted(opening: re.Match[str]) -> bool:
    return not set((opening["prefix"] or "").lower()).isdisjoint("ft")


def _string_end(code: str, opening: re.Match[str], fields: list[tuple[int, int]]) -> int | None:
    quote, position, formatted = opening["quote"], opening.end(), _is_formatted(opening)
    while position < len(code):
        if code.startswith(quote, position):
            return position + len(quote)
        if code[position] == "\n" and len(quote) == 1:
            return position
        if code.startswith("\\N{", position) and "r" not in (opening["prefix"] or "").lower():
            position += 3
        elif code.startswith("{{", position) or (code[position] == "\\" and not code.startswith("\\{", position)):
            position += 2
        elif formatted and code[position] == "{":
            end = _expression_end(code, position + 1)
            fields.append((position + 1, end))
            position = end
        else:
            position += 1
    return None


def _expression_end(code: str, position: int) -> int:
    depth = 0
    while position < len(code):
        character = code[position]
        if found := _STRING_OR_COMMENT.match(code, position):
            position = (_string_end(code, found, []) or len(code)) if found["quote"] else found.end()
            continue
        if not depth and character in "}:!" and not code.startswith("!=", position):
            break
        depth += (character in "([{") - (character in ")]}")
        position += 1
    return position
