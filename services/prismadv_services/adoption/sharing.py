"""A group that stays on its source, for shared delivery: where its task begins, and what the group would miss."""

from collections.abc import Iterator, Mapping

from prismadv.stream.events import LiveSuite
from prismadv.stream.topics import Topics
from prismadv_services.adoption.copies import Copies
from prismadv_services.adoption.groups import Group
from prismadv_services.kafka.decisions import Decisions
from prismadv_services.kafka.logs import Logs


class Sharing:
    def __init__(self, logs: Logs, topics: Topics, task: str, source: str) -> None:
        self._logs = logs
        self._source = source
        self._gated = topics.gated(task)
        self._decisions = Decisions(logs, topics.decisions(source), task)
        self._decisions.refresh()

    def first_offsets(self, standing: Mapping[int, int]) -> dict[int, int]:
        """Where a new task begins. Its decisions must ascend from those of an earlier task of its name."""
        partitions = range(self._logs.partitions(self._source))
        return {number: max(standing.get(number, 0), self._decisions.reach(number)) for number in partitions}

    def passed_over(self, live: LiveSuite, standing: Mapping[int, int], gate: Mapping[int, int]) -> Iterator[str]:
        """What a consumer that follows the decisions would never get. `gate` is where the validator stood before."""
        for number, held in self._logs.bounds(self._source).items():
            offset = standing.get(number, 0)
            begins = live.start.offsets.get(number, 0) if live.start else gate.get(number, 0)
            if covers := self._decisions.since(number, offset, 1):
                begins = covers[0].start
            elif self._decisions.reach(number):
                continue
            gap = held.span(offset, begins)
            if (unread := self._logs.first_offset(self._source, number, gap)) is not None:
                yield (
                    f"no decision covers the offsets {unread} to {gap.stop - 1} in partition {number} of "
                    f"{self._source}, which the group has not read. Let the consumer read past them, "
                    "or adopt it under a new --name"
                )

    def left_in_gated(self, group: Group, standing: Mapping[int, int]) -> Iterator[str]:
        """What a plain consumer of the source would lose or repeat of the task's copied and released records."""
        if not self._logs.partitions(self._gated):
            return
        bounds = self._logs.bounds(self._gated)
        read = group.offsets(self._gated, bounds)
        for number, held in bounds.items():
            copies, offset = Copies(self._logs, self._gated, number, held, self._source), read.get(number, 0)
            if self._logs.first_offset(self._gated, number, held.span(offset)) is not None:
                yield f"the group has not read partition {number} of {self._gated} to its end"
            elif (last := copies.last()) and last.origin >= standing.get(number, 0):
                yield f"in partition {number} of {self._source} it stands before records that it had from {self._gated}"
