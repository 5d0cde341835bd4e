"""What one task's consumer does, over all its partitions and its dead letters."""

from collections.abc import Mapping
from itertools import chain, islice

import structlog
from confluent_kafka import Message

from prismadv_services.kafka.groups import Standing
from prismadv_services.kafka.logs import Bounds, Logs
from prismadv_services.optimizer.inference.gated import UNDECIDED, Gated
from prismadv_services.optimizer.inference.letters import Ledger, trace
from prismadv_services.optimizer.inference.progress import Look, Progress
from prismadv_services.optimizer.outcomes import FAILURE_BY_SIGN, Sign
from prismadv_services.optimizer.store import Store
from prismadv_services.tasks.inferring import State

log = structlog.get_logger(__name__)

_LETTERS_A_LOOK, _LETTER_BYTES_A_LOOK = 10_000, 32 * 2**20
_SEARCHED_RECORDS = 50_000


class WatchedConsumer:
    def __init__(self, task: str, gated: Gated, logs: Logs, store: Store) -> None:
        self.untraced = 0
        """Dead letters that matched no record."""
        self._task = task
        self._logs = logs
        self._store = store
        self.gated = gated
        self._partitions: dict[int, Progress] = {}
        self._ledger = Ledger(self._conclude)
        self._letters_read: dict[str, int] = {}
        # Letters that wait for the gate to reach their records.
        self._early: list[Message] = []

    def see(self, standings: Mapping[int, Standing], bounds: Mapping[int, Bounds], look: Look) -> None:
        self.gated.refresh()
        for number in standings.keys() - self._partitions.keys():
            self._partitions[number] = Progress(self.gated, number, self._conclude)
        moves = [self._partitions[n].see(at, self.gated.due(n, bounds[n]), look) for n, at in standings.items()]
        waiting = [(progress, progress.wait) for progress in self._partitions.values() if progress.wait]
        stalls = sum(wait.is_stall(look.policy) for _, wait in waiting)
        for progress, wait in waiting:
            wait.is_alone &= not stalls or len(waiting) == 1
            if "consumed" in moves and progress.standing.member:
                wait.others_moved = (wait.others_moved[0] if wait.others_moved else look.now, look.now)
            progress.blame(look)
        if moves.count("set") > 1:
            # A reset of the whole group singles out no record.
            for progress in self._partitions.values():
                progress.skipped = None
        if look.policy.dead_letters:
            self._take_letters(bounds, look)
        for progress in self._partitions.values():
            progress.settle(look)

    def abandon(self) -> None:
        for progress in self._partitions.values():
            progress.abandon()

    def state(self, look: Look) -> tuple[State, str]:
        partitions = sorted(self._partitions.items())
        stalls = [(n, p.wait) for n, p in partitions if p.wait and p.wait.is_stall(look.policy)]
        for number, wait in stalls:
            if wait.is_blamed:
                return "stuck", f"on {wait.next.place.batch}, at offset {wait.next.offset} of partition {number}"
        if not any(progress.standing.member for _, progress in partitions):
            return "stopped", f"no member of the group is assigned {self.gated.topic}"
        if stalls:
            where = ", ".join(f"{number} at offset {wait.next.offset}" for number, wait in stalls[:5])
            return "stalled", f"no commit on partition {where}; nothing tells bad data from an outage"
        if all(progress.standing.offset is None for _, progress in partitions):
            return "stopped", f"the group has committed nothing on {self.gated.topic}"
        return "reading", ""

    def _conclude(self, batch: str, sign: Sign) -> None:
        if self._store.infer(self._task, batch, sign) and FAILURE_BY_SIGN[sign]:
            log.warning("a failure was inferred", task=self._task, batch=batch, sign=sign)

    def _take_letters(self, bounds: Mapping[int, Bounds], look: Look) -> None:
        topic = look.policy.dead_letters
        spans = {number: self._unread(topic, number, held) for number, held in self._logs.bounds(topic).items()}
        letters, is_flooded = self._read_letters(topic, spans)
        untraced, self._early = 0, []
        for letter, places in trace(letters, self.gated, bounds, self._searched(bounds)):
            untraced += not places
            if UNDECIDED in places:
                # A flood puts all in doubt anyway.
                self._early += [letter] * (not is_flooded)
            elif len(places) == 1:
                self._ledger.add(places[0], look.now)
            else:
                for place in places:
                    self._conclude(place.batch, "doubt")
        self.untraced += untraced
        if untraced or is_flooded:
            # Any batch may have been the one, also one whose commit is still to come.
            for number, held in bounds.items():
                self._partitions[number].distrust(held.stable)
        self._ledger.settle(look.now - look.policy.settle_seconds, is_flooded)
        for number, span in spans.items():
            self._letters_read[name := _mark(topic, number)] = span.stop
            early = (letter.offset() or 0 for letter in self._early if letter.partition() == number)
            if self._store.mark(self._task, name) != (mark := str(min(early, default=span.stop))):
                self._store.set_mark(self._task, name, mark)

    def _unread(self, topic: str, number: int, held: Bounds) -> range:
        """The mark outlasts a restart. Letters from before the first look are of batches that nobody watched."""
        name = _mark(topic, number)
        at_first = held.first if _mark(topic, 0) in self._letters_read else held.stable
        start = self._letters_read.get(name, int(self._store.mark(self._task, name) or at_first))
        return range(start if held.first <= start <= held.stable else held.first, held.stable)

    def _read_letters(self, topic: str, spans: Mapping[int, range]) -> tuple[list[Message], bool]:
        letters, size = [], 0
        for letter in islice(chain(self._early, self._logs.read(topic, spans)), _LETTERS_A_LOOK):
            letters.append(letter)
            if (size := size + len(letter.value() or b"")) > _LETTER_BYTES_A_LOOK:
                return letters, True
        return letters, len(letters) == _LETTERS_A_LOOK

    def _searched(self, bounds: Mapping[int, Bounds]) -> dict[int, range]:
        """Where a letter without headers is sought: in what was lately consumed, and ahead of the commit."""
        share, spans = _SEARCHED_RECORDS // len(bounds), {}
        for number, held in bounds.items():
            progress = self._partitions[number]
            start = max(progress.recent_from, held.first)
            if (progress.standing.offset or 0) - start > share:
                # A match in a part of them would not rule out the rest.
                return {}
            spans[number] = range(start, min(start + share, held.stable))
        return spans


def _mark(topic: str, partition: int) -> str:
    return f"dead letters {topic} {partition}"
