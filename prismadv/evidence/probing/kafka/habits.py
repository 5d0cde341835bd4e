"""How a consumer behaves on clean records. Its behaviour on changed ones is compared with this."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import count
from typing import Any, NamedTuple

from prismadv.evidence.faults.rewrites import DATE
from prismadv.evidence.faults.shapes import edited
from prismadv.evidence.probing.kafka.batches import Written
from prismadv.evidence.probing.kafka.signs import gaps_in
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.profile.tree import leaves
from prismadv.predicates.paths import FieldPath
from prismadv.tables.record_steps import step_into

Record = dict[str, Any]
_MIN_MARK = 4
_HEX_TAIL = re.compile(r"[0-9]{3,}(?=[^0-9]*$)|[0-9a-f]{6,}$")


class Follower(NamedTuple):
    """A clean record that is sent last. Once its answer shows, those before it have been dealt with."""

    record: Record
    outputs: int = 0
    mark: str | None = None  # The field whose text shows in its answer; "" for the key.
    is_logged: bool = False  # The answer is a line in the log, and no record.


@dataclass
class Habits:
    followers: list[Follower] = field(default_factory=list)
    is_java: bool = False
    commits: bool = False
    commits_at_once: bool = False
    start_seconds: float = 0
    answer_seconds: float = 0
    letter_seconds: float = 0.025  # How long after its answer a dead letter may come. Producers linger up to 10 ms.
    errors: set[str] = field(default_factory=set)  # The gists of those that it logs anyway.
    gaps: set[tuple[str, str]] = field(default_factory=set)
    answers_each: bool = False  # Every clean record gave one output.
    is_steady: bool = False  # The same record gives the same output.
    ids: dict[FieldPath, set[Any]] = field(default_factory=dict)  # Those that must not repeat, and their values.
    needs_new_process: bool = False  # No record may repeat, and new ids do not help.
    serial: "count[int]" = field(default_factory=count)

    @property
    def is_timed(self) -> bool:
        """Only its silence tells that it is done with a record."""
        return not self.commits_at_once and self.followers[0].mark is None

    @property
    def at_once(self) -> int:
        """How many it gets in one go: a slow one may take as long for each."""
        return max(4, min(40, int(4 / max(self.answer_seconds, 0.001))))

    def excuse(self, outputs: Iterable[Written]) -> None:
        """Where these clean outputs have a gap, one is no harm."""
        self.gaps |= gaps_in(outputs).keys()

    def renewed(self, record: Record) -> Record:
        """With ids that the consumer has not seen."""
        for path, known in self.ids.items():
            if is_among(old := value_at(record, path), known):
                record = edited(record, path.steps, _new_id(old, next(self.serial)))
        return record


def id_fields(tree: RecordTree) -> dict[FieldPath, set[Any]]:
    """Those that never repeat in the sample, texts first."""
    found = {}
    for path in (path for path in tree.paths.values() if not path.scope.steps):
        values = [place.value for place in tree.places(path) if type(place.value) in (str, int)]
        if len(set(values)) == len(values) > len(tree.records) / 2 and not DATE.match(str(values[0])):
            found[path] = set(values)
    return dict(sorted(found.items(), key=lambda entry: not isinstance(next(iter(entry[1])), str)))


def marks_of(record: Record, others: Sequence[Record]) -> dict[str, str]:
    """By field, the texts that tell this record from the others."""
    shared = "\n".join(str(leaf) for other in others if other is not record for _, leaf in leaves(other))
    texts = {path: str(leaf) for path, leaf in leaves(record) if type(leaf) in (str, int) and "[" not in path}
    return {path: text for path, text in texts.items() if len(text) >= _MIN_MARK and text not in shared}


def value_at(record: Any, path: FieldPath) -> Any:
    return reduce(step_into, path.steps, record)


def is_among(value: Any, known: set[Any]) -> bool:
    return type(value) in (str, int) and value in known


def _new_id(old: str | int, serial: int) -> str | int:
    """Of the same shape, where that has room."""
    if isinstance(old, int):
        return old + 1_000_003 + serial * 1009
    if found := _HEX_TAIL.search(old):
        width = len(found[0])
        return f"{old[: found.start()]}{serial * 7919 % 10**width:0{width}}{old[found.end() :]}"
    return f"{old}{serial}"
