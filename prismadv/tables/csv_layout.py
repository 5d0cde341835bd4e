"""Where a delimited file's header is, and what separates its fields."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from prismadv.errors import InputError

_COMMON_SEPARATORS = (",", ";", "\t", "|")
_HEAD_ROWS = 100
_HEAD_CHARACTERS = 2**20
_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")


class Layout(NamedTuple):
    separator: str
    header: list[str]
    # Where the rows below the header begin.
    start: int
    # The lines above the header that hold something, such as a title.
    title_lines: int


class _Row(NamedTuple):
    fields: list[str]
    end: int

    @property
    def filled(self) -> int:
        """The width up to the last field that holds something."""
        return max((place for place, field in enumerate(self.fields, 1) if field.strip()), default=0)


def find_layout(text: str, preferred: str) -> Layout:
    hint = _HINT.match(text)
    start = hint.end() if hint else 0
    head = text[start : start + _HEAD_CHARACTERS]
    candidates = [hint[1]] if hint else list(dict.fromkeys([preferred, *_COMMON_SEPARATORS]))
    splits = {separator: _split(head, separator) for separator in candidates}
    separator = max(candidates, key=lambda candidate: _fit(splits[candidate], candidate == preferred))
    if not splits[separator]:
        raise InputError("it has no header")
    header = _header(splits[separator])
    return Layout(separator, header.fields, start + header.end, bool(hint) + splits[separator].index(header))


def _split(head: str, separator: str) -> list[_Row]:
    source = io.StringIO(head, newline="")
    rows = []
    # At a very long field, the rows before it are enough to go by.
    with suppress(csv.Error):
        for fields in islice(csv.reader(source, delimiter=separator), _HEAD_ROWS):
            if (row := _Row(fields, source.tell())).filled:
                rows.append(row)
    return rows


def _usual_width(rows: list[_Row]) -> tuple[int, int]:
    """The most frequent width of the rows that were split at all, and how many have it."""
    widths = Counter(len(row.fields) for row in rows if len(row.fields) > 1)
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(1, 0))


def _fit(rows: list[_Row], is_preferred: bool) -> tuple[bool, int, bool]:
    """A separator fits if it splits the header, and most rows alike."""
    width, count = _usual_width(rows)
    # One word on the first line is the header of a single column, whatever its values hold.
    if width == 1 or (not is_preferred and re.fullmatch(r"\w+", " ".join(rows[0].fields))):
        return False, 0, is_preferred
    splits_header = len(_header(rows).fields) > 1
    return splits_header, count if splits_header else 0, is_preferred


def _header(rows: list[_Row]) -> _Row:
    """The first row that is not a title, which is one that fills no more than half of the table's width."""
    width, count = _usual_width(rows)
    if count < sum(len(row.fields) == 1 for row in rows) / 2:
        return rows[0]
    width = min(width, max(row.filled for row in rows))
    header = next((row for row in rows if row.filled * 2 > width), rows[0])
    is_data = sum(bool(_NUMBER.fullmatch(field)) for field in header.fields) * 2 >= header.filled
    return rows[0] if is_data else header
