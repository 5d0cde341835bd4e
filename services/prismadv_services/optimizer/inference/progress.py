"""One partition of a task's topic: which batches its consumer has got through, and where it is stuck."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from prismadv.stream.events import Policy
from prismadv_services.kafka.groups import Standing
from prismadv_services.kafka.logs import Bounds
from prismadv_services.optimizer.inference.gated import Delivered, Gated, Whole
from prismadv_services.optimizer.outcomes import Sign

# Batches beyond these get no outcome, which bounds the memory and the reading.
_UNSETTLED, _BATCHES_A_LOOK = 1_000, 100
# So many members in turn, none of which commits, are a crash loop and not a deployment.
_CRASH_LOOP = 3

Move = Literal["none", "consumed", "set"]


class Look(NamedTuple):
    """The circumstances of one look at a task's group."""

    now: float
    policy: Policy
    code_version: str | None


@dataclass
class Wait:
    """Records lie beyond the committed offset, and it has not moved."""

    next: Delivered
    since: float
    code_version: str | None
    is_located: bool
    """The next record's batch is the one at fault. A consumer that commits seldom may fail further on."""
    tried_seconds: float = 0
    members: int = 0
    others_moved: tuple[float, float] | None = None
    """When other partitions were first and last seen to advance while this one had a member."""
    is_alone: bool = True
    is_blamed: bool = False

    def is_stall(self, policy: Policy) -> bool:
        """A consumer that is stopped does not stall, however long its records wait."""
        return self.tried_seconds >= policy.stall_seconds or self.members >= _CRASH_LOOP

    def points_at_data(self, look: Look) -> bool:
        """An outage stops every partition, and so does a crash, which leaves open where the bad record is."""
        if not (self.is_located and self.is_stall(look.policy)) or look.now - self.since < look.policy.stall_seconds:
            return False
        first, last = self.others_moved or (0, 0)
        return last - first >= look.policy.stall_seconds / 2 or (self.members >= _CRASH_LOOP and self.is_alone)


class Progress:
    """A success needs one member to hold the partition from before the batch's commit until it has settled.

    Offsets can be reset only in an empty group, and a consumer that crashes after committing ahead comes back as
    another member. So that one rule keeps both from passing for a success.
    """

    def __init__(self, gated: Gated, partition: int, conclude: Callable[[str, Sign], None]) -> None:
        self.standing = Standing(None, None)
        self.wait: Wait | None = None
        self.skipped: str | None = None
        """The batch that the offset was set past. It was at fault if the consumer then goes on."""
        self._gated = gated
        self._partition = partition
        self._conclude = conclude
        self._seen = 0.0
        self._cursor = 0
        self._empty_until = 0
        self._is_steady = False
        self._unsettled: deque[tuple[float, Whole]] = deque()
        # When the commit lately moved, and from where.
        self._moves: deque[tuple[float, int]] = deque()

    @property
    def recent_from(self) -> int:
        """Where the records begin for which a dead letter may still come."""
        starts = [self._unsettled[0][1].first] if self._unsettled else []
        return min([*starts, self._moves[0][1] if self._moves else self.standing.offset or 0])

    def see(self, standing: Standing, bounds: Bounds, look: Look) -> Move:
        before, self.standing = self.standing, standing
        elapsed, self._seen = look.now - self._seen, look.now
        is_same_member = standing.member is not None and standing.member == before.member
        if not is_same_member:
            self.distrust(before.offset or 0)
            # A new member may seek before its first commit.
            self._is_steady = False
        if standing.offset is None or before.offset is None or standing.offset < before.offset:
            self.abandon()
            self._cursor = self._empty_until = standing.offset or 0
            return "none"
        if standing.offset == before.offset:
            self._stand(standing.offset, bounds, look, elapsed if is_same_member else None)
            return "none"
        passed = range(before.offset, standing.offset)
        # Past records that have expired, the client jumps by itself.
        is_whole = bounds.first <= passed.start and passed.stop <= bounds.end
        if not is_whole or before.member is standing.member is None:
            self._set(passed if is_whole else range(0), look)
            return "set"
        if standing.member is None or before.member not in (None, standing.member):
            # The offset may have been set again between the two looks.
            self.skipped = None
        self._moves.append((look.now, passed.start))
        self._consume(passed, look)
        self._is_steady = is_same_member
        return "consumed"

    def blame(self, look: Look) -> None:
        if self.wait and not self.wait.is_blamed and self.wait.points_at_data(look):
            self.wait.is_blamed = True
            self._conclude(self.wait.next.place.batch, "stall")

    def settle(self, look: Look) -> None:
        """A consumer that has committed ahead may hang in the batch, so its partition must not be waiting."""
        while self._unsettled and not self.wait and look.now - self._unsettled[0][0] >= look.policy.settle_seconds:
            self._conclude(self._unsettled.popleft()[1].batch, "commit")
        while self._moves and look.now - self._moves[0][0] >= look.policy.settle_seconds:
            self._moves.popleft()

    def distrust(self, until: int) -> None:
        """No batch that begins before this offset will be called a success."""
        self._unsettled.clear()
        self._cursor = max(self._cursor, until)

    def abandon(self) -> None:
        self._end_wait()
        self._unsettled.clear()
        self.skipped = None

    def _stand(self, offset: int, bounds: Bounds, look: Look, tried_seconds: float | None) -> None:
        """`tried_seconds` is None unless the last look saw the same member."""
        is_new = self.wait is None
        if self.wait is None:
            unseen = bounds.span(max(offset, self._empty_until))
            if (found := self._gated.first(self._partition, unseen)) is None:
                self._empty_until = bounds.stable
                self._is_steady = self.standing.member is not None
                return
            # One offset more, for the transaction's marker.
            is_last = bounds.stable <= found.offset + found.place.size - found.place.position + 1
            self.wait = Wait(found, look.now, look.code_version, is_last or found.place.position > 0)
        if is_new or tried_seconds is None:
            self.wait.members += self.standing.member is not None
        else:
            self.wait.tried_seconds += tried_seconds

    def _set(self, passed: range, look: Look) -> None:
        was_stuck = self.skipped is not None or (self.wait is not None and self.wait.is_stall(look.policy))
        self.abandon()
        self.distrust(self.standing.offset or 0)
        self.skipped = self._gated.only_batch(self._partition, passed) if was_stuck else None

    def _consume(self, passed: range, look: Look) -> None:
        wait = self.wait
        is_stall = wait is not None and wait.is_stall(look.policy)
        if wait and is_stall:
            is_singled_out = wait.is_blamed or (wait.is_located and wait.is_alone)
            has_lasted = look.now - wait.since >= look.policy.stall_seconds
            if is_singled_out and has_lasted and wait.code_version != look.code_version:
                self._conclude(wait.next.place.batch, "new_code")
        elif self.skipped:
            self._conclude(self.skipped, "skip")
        self.skipped = None
        self._end_wait()
        if is_stall or not self._is_steady:
            self.distrust(passed.stop)
        elif self._cursor < passed.stop:
            room = min(_BATCHES_A_LOOK, _UNSETTLED - len(self._unsettled))
            found, self._cursor = self._gated.batches(self._partition, range(self._cursor, passed.stop), room)
            self._unsettled.extend((look.now, whole) for whole in found)

    def _end_wait(self) -> None:
        """The store keeps a failure that was confirmed."""
        if self.wait and self.wait.is_blamed:
            self._conclude(self.wait.next.place.batch, "doubt")
        self.wait = None
