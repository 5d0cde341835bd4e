"""Search a program's source, in any language, for the keys and values that it names."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from prismadv.evidence.task import Task
from prismadv.suites.suite import CodeLine

_TOKEN = re.compile(r"""(["'`])([^"'`\\\n]{1,60})\1|\w+|\S""")
_SEPARATORS = str.maketrans("([{}]);", ",,,,,,,")
_COMMENT = re.compile(r"\s*(//|#|/?\*|import\b|package\b)")


class _Token(NamedTuple):
    file: str
    line: int
    text: str
    is_quoted: bool
    before: str
    after: str


class Sources:
    def __init__(self, task: Task) -> None:
        self.texts = {file: text for file, text in task.sources.items() if text}

    def names(self, value: object) -> bool:
        """`order_id` is also named by `orderId` and `ORDER_ID`."""
        return _plain(value) in self._by_spelling

    def line(self, file: str, number: int) -> CodeLine | None:
        lines = self.texts.get(file, "").split("\n")
        is_there = file in self.texts and 0 < number <= len(lines)
        return CodeLine(file=file, line=number, code=lines[number - 1].strip()[:300]) if is_there else None

    def first_mention(self, key: str) -> CodeLine | None:
        return next((self.line(token.file, token.line) for token in self._by_spelling.get(_plain(key), ())), None)

    def beside(self, known: Collection[str], keep_case: bool = False) -> list[str]:
        """The words that are written as these values are, and in like places; the nearest first."""
        seen = [token for value in known for token in self._by_spelling.get(_plain(value), ())][:200]
        spelt, ranks = set(map(_plain, known)), dict[str, tuple[int, int]]()
        case = next((c for c in (str.lower, str.upper) if all(value == c(value) for value in known)), str)
        case = str if keep_case else case
        for token in self._tokens:
            if (plain := _plain(token.text)) and plain not in spelt:
                for other in (other for other in seen if other.file == token.file and _look(other) == _look(token)):
                    unlike = (token.before != other.before) + (token.after != other.after)
                    distance = abs(token.line - other.line)
                    if unlike == 0 or (unlike == 1 and distance <= 1):
                        rank = (distance + 2 * unlike, token.line)
                        ranks[case(token.text)] = min(rank, ranks.get(case(token.text), rank))
        return sorted(ranks, key=ranks.__getitem__)

    @cached_property
    def _tokens(self) -> list[_Token]:
        return [token for file, text in self.texts.items() for token in _tokens_of(file, text)]

    @cached_property
    def _by_spelling(self) -> dict[str, list[_Token]]:
        found: dict[str, list[_Token]] = {}
        for token in self._tokens:
            # A key may be a part of a text, as in a Go tag or a JSON pointer.
            for word in {token.text, *(re.findall(r"\w+", token.text) if token.is_quoted else ())}:
                found.setdefault(_plain(word), []).append(token)
        found.pop("", None)
        return found


def _tokens_of(file: str, text: str) -> Iterator[_Token]:
    lines = ((number, line) for number, line in enumerate(text.split("\n"), 1) if not _COMMENT.match(line))
    found = [(number, match) for number, line in lines for match in _TOKEN.finditer(line)]
    marks = ["", *('"' if match[1] else match[0].translate(_SEPARATORS) for _, match in found), ""]
    for at, (number, match) in enumerate(found):
        if match[1] or match[0][0].isalnum():
            yield _Token(file, number, match[2] or match[0], bool(match[1]), marks[at], marks[at + 2])


def _look(token: _Token) -> tuple[bool, ...]:
    return token.is_quoted, token.text.isupper(), token.text.islower(), token.text.isdigit()


def _plain(value: object) -> str:
    return re.sub(r"[\W_]", "", str(value)).lower()
