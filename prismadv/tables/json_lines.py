"""A file with one JSON object a line."""

from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress

import polars as pl

from prismadv.errors import InputError
from prismadv.suites.suite import InputOptions
from prismadv.tables.chunks import ChunkedFile, Rewind, Wanted
from prismadv.tables.json_values import MAX_RECORD_BYTES, TOO_LARGE
from prismadv.tables.names import select
from prismadv.tables.records import decode_records
from prismadv.tables.table import Table
from prismadv.tables.typed_blocks import after_examples, regular_records

_BLOCK_CHARACTERS = 2**22
# A record at the limit and its line break; no more is read of a longer one.
LONGEST_LINE = MAX_RECORD_BYTES + 2


@dataclass(frozen=True)
class Lines:
    texts: list[bytes]
    numbers: Sequence[int]

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, places: slice) -> "Lines":
        return Lines(self.texts[places], self.numbers[places])


@dataclass(frozen=True)
class RegularLines:
    """Lines whose columns Polars has built. They are split only if those do not serve."""

    block: str
    first_line: int
    frame: pl.DataFrame

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, places: slice) -> Lines:
        return _filled(self.block.encode().splitlines(), self.first_line)[places]


@dataclass
class JsonLinesFile(ChunkedFile):
    rewind: Rewind
    options: InputOptions
    columns: Collection[str] | None = None

    def chunks(self, only: Wanted | None = None) -> Generator[tuple[int, Lines | RegularLines], None, None]:
        first, rest = self.rewind()
        number, line = 0, 1
        while (block := first + rest.read(_BLOCK_CHARACTERS) + rest.readline(LONGEST_LINE)) or not number:
            expected = examples.frame.schema if only is None and (examples := self._plain_examples) else None
            if expected and (frame := regular_records(block, expected, select(self.columns))) is not None:
                yield number, RegularLines(block, line, frame)
                line += frame.height
            else:
                texts = block.encode().splitlines()
                if only is None or only(number):
                    yield number, _filled(texts, line)
                if max(map(len, texts), default=0) > MAX_RECORD_BYTES:
                    return  # It makes the file unreadable, and what follows may be the rest of that line.
                line += len(texts)
            first, number = "", number + 1

    @property
    def _plain_examples(self) -> Table | None:
        """Views and mixed columns need the decoded records."""
        examples = self.examples
        return None if not examples or examples.arrived_as or select(self.columns).has_views else examples

    def table(self, parts: Sequence[Lines | RegularLines]) -> Table:
        *earlier, last = parts
        frame = last.frame if isinstance(last, RegularLines) else None
        if frame is not None and (table := after_examples(self._plain_examples, sum(map(len, earlier)), frame)):
            return table
        lines = [part if isinstance(part, Lines) else part[:] for part in parts]
        texts = list(chain.from_iterable(part.texts for part in lines))
        table, causes = decode_records(texts, self.columns)
        if max(map(len, texts), default=0) > MAX_RECORD_BYTES:
            causes |= {place: TOO_LARGE for place, text in enumerate(texts) if len(text) > MAX_RECORD_BYTES}
        if causes:
            place, numbers = min(causes), list(chain.from_iterable(part.numbers for part in lines))
            raise InputError(f"line {numbers[place]} is {causes[place]} (JSON Lines has one object a line)")
        return replace(table, options=self.options)


def _filled(texts: list[bytes], first_line: int) -> Lines:
    """Without the blank lines."""
    numbers = range(first_line, first_line + len(texts))
    if texts and min(texts)[:1] == max(texts)[:1] == b"{":
        return Lines(texts, numbers)
    kept = [text[:1] == b"{" or len(text) > MAX_RECORD_BYTES or bool(text.decode().strip()) for text in texts]
    return Lines(list(compress(texts, kept)), list(compress(numbers, kept)))
