"""Rewrites a Java regular expression so that Polars and the `regex` package read it as Java does."""

import re
import string
from dataclasses import dataclass
from functools import lru_cache

import regex

from prismadv.predicates.errors import PredicateError

MAX_REPETITION = 100_000

_BREAKS = r"\n\r\x85\u2028\u2029"
_FINAL_BREAK = rf"(?:\r\n|[{_BREAKS}])?"
_CLASSES = {
    "d": "0-9", "w": "0-9A-Za-z_", "s": r"\t-\r\x20", "v": r"\n-\r\x85\u2028\u2029",
    "h": r"\t\x20\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000",
}  # fmt: skip
_POSIX = {
    "Lower": "a-z", "Upper": "A-Z", "ASCII": r"\x00-\x7f", "Alpha": "A-Za-z", "Digit": "0-9", "Alnum": "0-9A-Za-z",
    "Punct": r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e", "Graph": r"\x21-\x7e", "Print": r"\x20-\x7e",
    "Blank": r"\t\x20", "Cntrl": r"\x00-\x1f\x7f", "XDigit": "0-9A-Fa-f", "Space": _CLASSES["s"],
}  # fmt: skip
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "a": "\a", "e": "\x1b"}


@dataclass(frozen=True)
class JavaRegex:
    compiled: "regex.Pattern[str]"
    # For Polars' linear-time engine; None where the pattern needs backtracking.
    linear: str | None
    # In `linear`, a final `$` consumes the line break that it allows, which lengthens these groups (0 is the match).
    lengthened: frozenset[int]
    # The engines differ in where they look next after an empty match.
    may_be_empty: bool


@lru_cache(maxsize=1024)
def translate_regex(pattern: str) -> JavaRegex:
    try:
        return _Translator(pattern).translate()
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise PredicateError(f"cannot use the regular expression {pattern[:60]!r}: {cause}") from None


def like_to_regex(pattern: str) -> str:
    def piece(found: re.Match[str]) -> str:
        if found[0][0] == "\\" and found[0][1:] not in ("%", "_", "\\"):
            raise PredicateError(f"in the LIKE pattern {pattern[:60]!r}, a backslash must precede %, _ or a backslash")
        return {"%": ".*", "_": "."}.get(found[0]) or escape(found[0][-1])

    return r"(?s)\A" + re.sub(r"\\?.", piece, pattern, flags=re.DOTALL) + r"\z"


def with_backslash_escapes(pattern: str, escape_character: str) -> str:
    """A LIKE pattern that has another escape character, written with the usual one."""

    def piece(found: re.Match[str]) -> str:
        if found[0][0] == escape_character and found[0][1:] not in ("%", "_", escape_character):
            raise PredicateError(f"in the LIKE pattern {pattern[:60]!r}, the escape must precede %, _ or itself")
        last = found[0][-1]
        return "\\" + last if last == "\\" or (len(found[0]) == 2 and last in "%_") else last

    return re.sub(f"(?:{re.escape(escape_character)})?.", piece, pattern, flags=re.DOTALL)


def read_replacement(replacement: str, pattern: JavaRegex) -> list[str | int]:
    """Java's replacement as characters and group numbers."""
    parts: list[str | int] = []
    groups = pattern.compiled.groups
    for piece in re.findall(r"\$[0-9]+|\$\{\w+\}|\\?.", replacement, re.DOTALL):
        if piece[0] != "$" and piece != "\\":
            parts.append(piece[-1])
        elif piece[2:-1] in pattern.compiled.groupindex:
            parts.append(pattern.compiled.groupindex[piece[2:-1]])
        elif piece[1:].isdecimal() and int(piece[1]) <= groups:
            end = 3 if int(piece[1:3]) <= groups else 2
            parts += [int(piece[1:end]), *piece[end:]]
        else:
            raise PredicateError(f"the replacement {replacement[:60]!r} has a stray {piece[:10]}")
    return parts


def escape(character: str) -> str:
    return character if character.isalnum() or not character.isascii() else f"\\x{ord(character):02x}"


class _Translator:
    def __init__(self, pattern: str) -> None:
        quoted = r"\\Q(.*?)(?:\\E|\Z)|\\."
        self.text = re.sub(quoted, lambda m: m[0] if m[1] is None else "".join(map(escape, m[1])), pattern, flags=re.S)
        self.position = 0
        self.flags: set[str] = set()
        self.open_groups: list[tuple[int, set[str]]] = []
        self.group_count = 0
        self.lengthened: set[int] = set()
        self.backtracks = self.has_boundary = False

    def translate(self) -> JavaRegex:
        pieces = []
        # The `regex` package unrolls counted repetition, and nested counts multiply.
        sizes, last = [0], 0
        while self.position < len(self.text):
            depth = len(self.open_groups)
            if count := self._take(r"(?:[*+?]|\{([0-9]+)(?:,[0-9]*)?\})[?+]?"):
                self.backtracks |= len(count[0]) > 1 and count[0].endswith("+")
                pieces.append((count[0], count[0]))
                last *= max(int(count[1] or 1) - 1, 0)
            else:
                piece = self._piece()
                pieces.append((piece, piece) if isinstance(piece, str) else piece)
                if len(self.open_groups) > depth:
                    sizes.append(0)
                last = sizes.pop() if len(self.open_groups) < depth else 1
            sizes[-1] += last
            if sizes[-1] > MAX_REPETITION:
                raise ValueError(f"it repeats more than {MAX_REPETITION:,} times")
        compiled = regex.compile("".join(full for full, _ in pieces), regex.V1)
        linear = None if self.backtracks else "".join(linear for _, linear in pieces)
        may_be_empty = self.has_boundary or compiled.search("", timeout=1) is not None
        return JavaRegex(compiled, linear, frozenset(self.lengthened), may_be_empty)

    def _take(self, expected: str) -> re.Match[str] | None:
        found = re.compile(expected, re.DOTALL).match(self.text, self.position)
        if found:
            self.position = found.end()
        return found

    def _piece(self) -> str | tuple[str, str]:
        if self._take(r"\("):
            return self._open_group()
        if self._take(r"\)"):
            if not self.open_groups:
                raise ValueError("unbalanced parenthesis")
            self.flags = self.open_groups.pop()[1]
            return ")"
        if self._take(r"\["):
            return self._class()
        if self._take(r"\."):
            return "(?s:.)" if "s" in self.flags else f"[^{_BREAKS}]"
        if "m" in self.flags and (found := self._take(r"[$^]")):
            self.backtracks = True
            side = rf"(?<![^{_BREAKS}])(?!\Z)" if found[0] == "^" else f"(?![^{_BREAKS}])"
            return side + r"(?!(?<=\r)\n)"
        if self._take(r"\$|\\Z"):
            return self._end()
        if self._take(r"\\z"):
            return r"\Z", r"\z"
        if self._take(r"\\R"):
            return rf"(?:\r\n|[{_CLASSES['v']}])"
        if found := self._take(r"[|^]|\\[AbB]"):
            self.has_boundary |= found[0][-1] in "bB"
            return found[0]
        if found := self._take(r"\\([1-9])|\\k<(\w+)>"):
            self.backtracks = True
            return f"(?{'i' * ('i' in self.flags)}:\\g<{found[1] or found[2]}>)"
        if self._take(r"\{"):
            raise ValueError("a brace that starts no repetition must be escaped")
        if named := self._named_class():
            return named
        character = self._character()
        others = self._other_cases(character, character)
        return f"[{escape(character)}{others}]" if others else escape(character)

    def _open_group(self) -> str:
        before, number = set(self.flags), 0
        if found := self._take(r"\?([a-zA-Z]*)(?:-([a-zA-Z]+))?([:)])"):
            if unknown := set(found[1]) - set("imsu"):
                raise ValueError(f"the flag {min(unknown)} is not supported")
            self.flags = (before | set(found[1])) - set(found[2] or "")
            if found[3] == ")":
                return ""
            opening = "(?:"
        elif found := self._take(r"\?(<?[=!]|>)"):
            self.backtracks, opening = True, f"({found[0]}"
        else:
            named = self._take(r"\?<([A-Za-z][A-Za-z0-9]*)>")
            if self._take(r"[?*]"):
                raise ValueError("Java has no such group")
            opening = f"(?P<{named[1]}>" if named else "("
            number = self.group_count = self.group_count + 1
        self.open_groups.append((number, before))
        return opening

    def _end(self) -> tuple[str, str]:
        is_final = re.compile(rf"\){{{len(self.open_groups)}}}(\||\Z)").match(self.text, self.position)
        self.backtracks |= not is_final
        self.lengthened |= {0, *(number for number, _ in self.open_groups)}
        return rf"(?={_FINAL_BREAK}\Z)(?!(?<=\r)\n)", rf"{_FINAL_BREAK}\z"

    def _class(self) -> str:
        written = "[^" if self._take(r"\^") else "["
        start = self.position
        while self.position == start or not self._take(r"\]"):
            if self._take(r"\["):
                written += self._class()
            elif self._take("&&"):
                written += "&&"
            elif named := self._named_class():
                written += named
            else:
                low = self._character()
                high = self._character() if self._take(r"-(?![\[\]])") else low
                written += escape(low) + (f"-{escape(high)}" if high != low else "") + self._other_cases(low, high)
        return written + "]"

    def _named_class(self) -> str | None:
        if found := self._take(r"\\([dDwWsShHvV])"):
            members = _CLASSES[found[1].lower()]
        elif found := self._take(r"\\([pP])(?:\{(\w+)\}|([A-Z]))"):
            name = found[2] or found[3]
            if name not in _POSIX and not re.fullmatch(r"Is\w+|[CLMNPSZ][a-z]?", name):
                raise ValueError(f"the class {name} is not supported")
            if "i" in self.flags and name in ("Lower", "Upper"):
                name = "Alpha"
            members = _POSIX.get(name) or f"\\p{{{name.removeprefix('Is')}}}"
        else:
            return None
        return f"[{'^' * found[1].isupper()}{members}]"

    def _character(self) -> str:
        if found := self._take(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|x\{([0-9a-fA-F]+)\})"):
            return chr(int(found[1] or found[2] or found[3], 16))
        if found := self._take(r"\\0([0-3][0-7]{2}|[0-7]{1,2})"):
            return chr(int(found[1], 8))
        if found := self._take(r"\\([tnrfae])"):
            return _CONTROLS[found[1]]
        if found := self._take(r"\\[^0-9A-Za-z]|[^\\]"):
            return found[0][-1]
        rest = self.text[self.position : self.position + 2]
        raise ValueError(f"the escape {rest} is not supported" if rest else "a character class is not closed")

    def _other_cases(self, low: str, high: str) -> str:
        """Java ignores case for ASCII letters alone, unless the flag u is set too."""
        if "i" not in self.flags:
            return ""
        letters = map(chr, range(ord(low), ord(high) + 1)) if "u" in self.flags else string.ascii_letters
        swapped = ((letter, letter.swapcase()) for letter in letters if low <= letter <= high)
        return "".join(other for letter, other in swapped if other != letter and len(other) == 1)
