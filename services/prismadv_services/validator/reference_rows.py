"""What is kept of a reference topic: for each Kafka key, the latest values of the columns that a check names."""

from collections.abc import Iterable, Sequence
from threading import Lock
from typing import NamedTuple
from uuid import uuid4

import msgspec

from prismadv.errors import InputError
from prismadv.predicates.paths import parse_view
from prismadv.tables import decode_records
from prismadv.tables.names import resolve_name
from prismadv.tables.views import RECORD, Shredder

# About what Python needs for a row beside its bytes.
ROW_OVERHEAD = 200
_MIN_CHANGES_KEPT = 10_000
# A record that lacks one of the columns. No check finds it, but it replaces its key's earlier record.
_BLANK = b""


class Delta(NamedTuple):
    serial: int
    # Whatever was there before is to be dropped.
    is_whole: bool
    added: list[bytes]
    removed: list[bytes]


class Rows:
    """One reading of a topic from its start. One thread writes, and any may ask what has changed."""

    def __init__(self, columns: tuple[str, ...]) -> None:
        self.id = uuid4().hex
        self.columns = columns
        self.size = 0
        # Counts the changes. A record that leaves these columns as they were is none.
        self.serial = 0
        self._rows: dict[bytes, bytes] = {}
        self._blanks = 0
        self._changes: list[tuple[bytes | None, bytes | None]] = []
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def lacks_columns(self) -> bool:
        return 0 < self._blanks == len(self._rows)

    def apply(self, updates: Iterable[tuple[bytes, bytes | None]]) -> None:
        """Each key with its row from `rows_of`, or with None for a tombstone."""
        with self._lock:
            for key, new in updates:
                if (old := self._rows.get(key)) == new:
                    continue
                if old is not None:
                    del self._rows[key]
                    self.size -= len(key) + len(old) + ROW_OVERHEAD
                if new is not None:
                    self._rows[key] = new
                    self.size += len(key) + len(new) + ROW_OVERHEAD
                self._blanks += (new == _BLANK) - (old == _BLANK)
                self._changes.append((old, new))
                self.serial += 1
            if len(self._changes) > 2 * (kept := max(len(self._rows) // 8, _MIN_CHANGES_KEPT)):
                del self._changes[:-kept]

    def since(self, serial: int | None) -> Delta:
        """For a copy that stands at `serial`, or for a new one."""
        with self._lock:
            if serial is None or self.serial - serial > len(self._changes):
                return Delta(self.serial, True, list(filter(None, self._rows.values())), [])
            changes = self._changes[len(self._changes) - (self.serial - serial) :]
            return Delta(self.serial, False, [new for _, new in changes if new], [old for old, _ in changes if old])


def rows_of(texts: Sequence[bytes], columns: tuple[str, ...]) -> list[bytes | None]:
    """For each JSON text the array of its values, or None if it cannot be decoded."""
    if any(view and view[0].scope != RECORD for view in map(parse_view, columns)):
        raise InputError("a key cannot lie in a list")
    table, undecodable = decode_records(texts, columns)
    rows = [_BLANK] * table.rows
    if table.rows:
        frame = (Shredder(table).table(RECORD, columns) if any(map(parse_view, columns)) else table).frame
        names = [name for column in columns if (name := resolve_name(column, frame.columns)) is not None]
        if len(names) == len(columns) and not any(frame.schema[name].is_nested() for name in names):
            values = zip(*(frame.get_column(name).to_list() for name in names), strict=True)
            rows = [_BLANK if None in row else msgspec.json.encode(row) for row in values]
    each = iter(rows)
    return [None if at in undecodable else next(each) for at in range(len(texts))]
