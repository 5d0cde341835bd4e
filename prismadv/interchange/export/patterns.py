"""A Java regular expression for Python's `re`, and for Arrow, to which pandas hands the simpler ones."""

import re
import warnings

from prismadv.interchange.export.result import InexpressibleError
from prismadv.predicates.java_regex import translate_regex


def portable_regex(java_regex: str) -> str:
    """The same matches, with every class spelt out and no escape that the libraries read differently."""
    refusal = InexpressibleError("its regular expression has no equal in Python's `re`")
    pieces = []
    depth = 0
    for piece in re.findall(r"\\u[0-9a-f]{4}|\\.|\[\^?|&&|--|.", translate_regex(java_regex).compiled.pattern, re.S):
        # A literal bracket is always written as \x5b, so these are classes; a plain one within another is a union.
        if piece in (r"\b", r"\B", "&&", "--") or (piece == "[^" and depth):
            raise refusal
        if piece[0] == "[":
            depth += 1
            pieces.append(piece if depth == 1 else "")
        elif piece == "]" and depth:
            depth -= 1
            pieces.append("" if depth else piece)
        elif piece.startswith(r"\u"):
            pieces.append(chr(int(piece[2:], 16)))
        else:
            pieces.append(r"(?![\s\S])" if piece == r"\Z" else piece)
    try:
        with warnings.catch_warnings(action="error"):
            return re.compile("".join(pieces)).pattern
    except (re.error, Warning):
        raise refusal from None


def ecma_regex(java_regex: str) -> str:
    """For JSON Schema, whose patterns are JavaScript's, though Python's validators hand them to `re`."""
    pieces = []
    for piece in re.findall(r"\\.|\(\?(?:<?[=!]|:)?|[*+?}]\+|.", portable_regex(java_regex), re.S):
        is_foreign = piece in ("(?", "*+", "++", "?+", "}+") or re.fullmatch(r"\\[^\WAxsSnrtf]", piece)
        if is_foreign:
            raise InexpressibleError("its regular expression has no equal in JavaScript")
        pieces.append("^" if piece == r"\A" else piece)
    return "".join(pieces)
