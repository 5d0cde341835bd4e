"""The tasks that do not stand where the gate stands in a partition, and the source offset that each needs next.

A task gets a cursor when it is adopted from a group's offsets, or when its records can be neither delivered nor
parked, as a shared task's never are. Cursors are committed as the metadata of the source's offset, so they are exactly
as safe as that offset.
"""

import re
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from prismadv.documents import content_hash
from prismadv.errors import BrokerError
from prismadv.stream.events import Start

# A broker takes 4,096 bytes of metadata by default.
MAX_CURSORS = 120
_FORMAT = re.compile(r"prismadv 1 (\d+)((?: \w+:\d+)*)")


@dataclass
class _Marks:
    # Every start up to this serial has had its cursor.
    taken: int = 0
    cursors: dict[str, int] = field(default_factory=dict)


class Cursors:
    def __init__(self) -> None:
        # For each task that lags, since when we know.
        self.since: dict[str, float] = {}
        self._starts: dict[str, Start | None] = {}
        self._keys: dict[str, str] = {}
        self._marks: dict[int, _Marks] = {}

    def configure(self, starts: Mapping[str, Start | None]) -> None:
        """Needs all tasks of the source, also those that have no topics yet."""
        self._starts = dict(sorted(starts.items(), key=lambda item: _serial(item[1])))
        self._keys = {name: _key(name, start) for name, start in starts.items()}

    def survey(self, committed: Mapping[int, str | None]) -> None:
        """Start over from the metadata of the partitions that are ours now."""
        self._marks = {partition: _parsed(metadata or "") for partition, metadata in committed.items()}

    def take_starts(self) -> None:
        """Only once the tasks are as new as the metadata: the cursor of one that is not known is dropped."""
        known = set(self._keys.values())
        for partition, marks in self._marks.items():
            marks.cursors = {key: offset for key, offset in marks.cursors.items() if key in known}
            for name, start in self._starts.items():
                if start and start.serial > marks.taken and len(marks.cursors) < MAX_CURSORS:
                    marks.cursors[self._keys[name]] = start.offsets.get(partition, 0)
                    marks.taken = start.serial

    def first_needed(self, partition: int) -> int | None:
        return first_needed(self._starts.values(), partition)

    def in_step(self, name: str, partition: int) -> bool:
        marks = self._marks[partition]
        return _serial(self._starts[name]) <= marks.taken and self._keys[name] not in marks.cursors

    def due(self, positions: Mapping[int, int]) -> list[tuple[str, int, int]]:
        """Task, partition and cursor, wherever the gate has reached the cursor."""
        due = [
            (name, partition, cursor)
            for partition, marks in self._marks.items()
            if marks.cursors
            for name, key in self._keys.items()
            if (cursor := marks.cursors.get(key)) is not None and cursor <= positions[partition]
        ]
        self.since = {name: self.since.get(name, time.time()) for name, _, _ in due}
        return due

    def move(self, names: Iterable[str], partition: int, offset: int | None) -> None:
        """None brings the tasks in step with the gate."""
        for name in names:
            cursors, key = self._marks[partition].cursors, self._keys[name]
            if offset is None:
                del cursors[key]
            elif key in cursors or len(cursors) < MAX_CURSORS:
                cursors[key] = offset
            else:
                raise BrokerError(f"more than {MAX_CURSORS} tasks would fall behind in partition {partition}")

    def metadata(self, partition: int) -> str:
        marks = self._marks[partition]
        cursors = "".join(f" {key}:{offset}" for key, offset in marks.cursors.items())
        return f"prismadv 1 {marks.taken}{cursors}" if marks.taken or cursors else ""


def first_needed(starts: Collection[Start | None], partition: int) -> int | None:
    """Where the gate begins a partition that it has never read, unless one of the source's tasks wants all of it."""
    return min(start.offsets.get(partition, 0) for start in starts if start) if all(starts) else None


def cursor_in(metadata: str, task: str, start: Start | None) -> int | None:
    return _parsed(metadata).cursors.get(_key(task, start))


def _key(task: str, start: Start | None) -> str:
    return content_hash([task, _serial(start)])


def _serial(start: Start | None) -> int:
    return start.serial if start else 0


def _parsed(metadata: str) -> _Marks:
    if found := _FORMAT.fullmatch(metadata):
        cursors = (cursor.split(":") for cursor in found[2].split())
        return _Marks(int(found[1]), {key: int(offset) for key, offset in cursors})
    if metadata.startswith("prismadv "):
        raise BrokerError("the committed offsets are in a format that this release cannot read: upgrade prismadv")
    return _Marks()
