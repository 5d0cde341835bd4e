"""Moving a stopped group between a task's source and its gated topic."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Literal

from prismadv.stream.events import LiveSuite
from prismadv_services.adoption.groups import CAME, LEFT, AdoptionError, Committed, Group, NotYet
from prismadv_services.adoption.positions import Position, Survey
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.logs import Logs
from prismadv_services.quarantine.reading import Quarantine

Reset = Literal["earliest", "latest"]

_PAUSE_SECONDS = 0.5
_MAX_COUNTED = 100_000


@dataclass(frozen=True)
class Route:
    """A group, and the topics from which and to which it goes."""

    logs: Logs
    group: Group
    origin: str
    destination: str
    # The consumer's `auto.offset.reset`, which Kafka does not know.
    reset: Reset | None = None
    force: bool = False

    def committed(self, topic: str) -> dict[int, Committed]:
        return self.group.committed(topic, range(self.logs.partitions(topic)))

    def is_done(self) -> bool:
        """Raises if it is unclear which of the two topics the group reads."""
        here, there = ({at.mark for at in self.committed(topic).values()} for topic in (self.origin, self.destination))
        if not here - {LEFT} and there - {LEFT}:
            return True
        if here == {LEFT} and not self.force:
            raise AdoptionError(
                f"the group {self.group.name} was moved from {self.origin} to another task's topic: "
                "move it --back first, or add --force to go on from where it left"
            )
        if there - {LEFT, CAME} and not self.force:
            raise AdoptionError(
                f"the group {self.group.name} has offsets of its own on both {self.origin} and {self.destination}: "
                f"add --force if those on {self.origin} are the ones that count"
            )
        return False

    def standing(self, committed: Mapping[int, Committed] | None = None) -> dict[int, int]:
        """Where the group would read on in each partition of the origin, by default from its present offsets."""
        committed = self.committed(self.origin) if committed is None else committed
        bounds = self.logs.bounds(self.origin)
        spans = {number: at.span() for number, at in bounds.items() if number not in committed}
        unknown = [
            number for number, span in spans.items() if self.logs.first_offset(self.origin, number, span) is not None
        ]
        if unknown and self.reset is None:
            which = f"partition {', '.join(map(str, unknown[:10]))} of " if committed else ""
            raise AdoptionError(
                f"the group {self.group.name} has committed nothing on {which}{self.origin}: "
                + ("" if committed else "check its name, or ")
                + "give the consumer's auto.offset.reset as --uncommitted earliest or --uncommitted latest"
            )
        resets = {number: at.stable if self.reset == "latest" else at.first for number, at in bounds.items()}
        return resets | {number: at.offset for number, at in committed.items()}


class Mover:
    def __init__(self, settings: ValidatorSettings, live: LiveSuite, route: Route, say: Callable[[str], None]) -> None:
        self._settings = settings
        self._live = live
        self._route = route
        self._say = say
        self._is_back = route.destination == live.source

    def plan(self, standing: Mapping[int, int]) -> dict[int, Position]:
        """Raises rather than lose or repeat a record, unless the route is forced."""
        route, live = self._route, self._live
        if self._is_back:
            left = {number: at.offset for number, at in route.committed(live.source).items() if at.mark in (LEFT, CAME)}
            survey = self._survey()
            # Nothing was gated of a partition that the source has only just gained.
            standing = {number: standing.get(number, 0) for number in survey.bounds[live.source]}
            found = {number: survey.in_source(live, number, at, left.get(number)) for number, at in standing.items()}
        else:
            validator = Group(self._settings.cluster, self._settings.group_of(live.source))
            gate = {} if live.start else validator.offsets(live.source, standing)
            survey = self._survey()
            found = {number: survey.in_gated(live, number, at, gate) for number, at in standing.items()}
        if not route.force and (harm := next((harm for at in found.values() for harm in at.harms), None)):
            raise AdoptionError(f"the group {route.group.name} was not moved: {harm}; --force moves it all the same")
        return found

    def move(self, seconds: float) -> dict[int, Position] | None:
        """Waits for the gate, and then for the group to stop. None if another run has moved it meanwhile."""
        route, deadline = self._route, time.monotonic() + seconds
        if route.group.members():
            if not self._is_back:
                # The consumer need not be down while the gate catches up, nor be stopped for a refusal.
                standing = route.standing()
                _retrying(lambda: self.plan(standing), deadline)
            if seconds:
                self._say(f"Stop the consumers of the group {route.group.name} now. Waiting for that...")
        return _retrying(self._move, deadline)

    def left_behind(self, positions: Mapping[int, Position]) -> tuple[int, int]:
        """After the way back: the quarantined records that the group does not get, and the parked ones that it does."""
        survey, parked = self._survey(), 0
        held: defaultdict[str, set[int]] = defaultdict(set)
        for number, position in positions.items():
            copies = islice(survey.copies(survey.quarantine, number).read(), _MAX_COUNTED)
            for copy in takewhile(lambda copy: copy.origin < position.offset, copies):  # noqa: B023
                held[copy.place.batch].add(copy.origin)
            waiting = survey.copies(survey.pending, number).since(survey.taken(number, parked=False))
            parked += sum(1 for _ in islice(waiting, _MAX_COUNTED))
        quarantine = Quarantine(self._settings.cluster, self._settings.topics, self._live.task)
        return sum(map(len, quarantine.unreleased(held).values())), parked

    def _move(self) -> dict[int, Position] | None:
        route = self._route
        if members := route.group.members():
            raise NotYet(f"the group {route.group.name} still has {members} running consumer{'s' * (members > 1)}")
        if route.is_done():
            return None
        committed = route.committed(route.origin)
        standing = route.standing(committed)
        positions = self.plan(standing)
        # A consumer that assigns itself its partitions is no member.
        if route.committed(route.origin) != committed:
            raise NotYet(f"the group {route.group.name} is still committing offsets")
        # In this order, a run that dies between the two can be repeated.
        route.group.commit(route.destination, {number: at.offset for number, at in positions.items()}, CAME)
        route.group.commit(route.origin, standing, LEFT)
        return positions

    def _survey(self) -> Survey:
        return Survey(self._route.logs, self._settings.topics, self._live.task, self._live.source)


def _retrying(attempt: Callable[[], dict[int, Position] | None], deadline: float) -> dict[int, Position] | None:
    while time.monotonic() < deadline:
        with suppress(NotYet):
            return attempt()
        time.sleep(_PAUSE_SECONDS)
    return attempt()


def first_offsets(
    logs: Logs, settings: ValidatorSettings, task: str, source: str, standing: Mapping[int, int]
) -> dict[int, int]:
    """Where a new task begins for this group. Topics that an earlier task of its name left must get no record twice."""
    topics = settings.topics
    if not all(map(logs.partitions, (topics.gated(task), topics.quarantine(task), topics.pending(task)))):
        return dict(standing)
    survey = Survey(logs, topics, task, source)
    return {number: max(standing.get(number, 0), survey.taken(number)) for number in survey.bounds[source]}
