"""What a batch is judged for, and what comes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from prismadv.stream.events import Policy, Start, VerdictEvent
from prismadv.suites.suite import Suite
from prismadv_services.kafka.batching import Record, SourceBatch
from prismadv_services.validator.reference_topics import Need, needs_of
from prismadv_services.validator.waiting import Wait

# How many of the failed checks a quarantined record names.
CHECKS_NAMED = 20


@dataclass(frozen=True)
class GatedTask:
    name: str
    policy: Policy
    suite: Suite | None
    # Why its suite is not to be tried now.
    trouble: str | None = None
    start: Start | None = None
    # The topic of each of its reference tables.
    references: Mapping[str, str] = field(default_factory=dict)

    @property
    def needs(self) -> frozenset[tuple[str, Need]]:
        return needs_of(self.suite if self.policy.mode != "off" else None, self.references)

    @property
    def key_wait_seconds(self) -> int:
        return self.policy.key_wait_seconds if self.policy.mode == "enforce" and self.needs else 0

    @property
    def waits_for_a_verdict(self) -> bool:
        return self.policy.mode == "enforce" and self.policy.on_failure == "hold"

    @property
    def is_shared(self) -> bool:
        return self.policy.delivery == "shared"

    @property
    def is_split(self) -> bool:
        return self.policy.mode == "enforce" and self.policy.quarantine == "rows"


class Case(NamedTuple):
    batch: SourceBatch
    tasks: Sequence[GatedTask]


@dataclass(frozen=True)
class Ruling:
    verdict: VerdictEvent
    # Why each of these records is held back from the task. The others, tombstones always, are delivered.
    quarantined: Mapping[int, str]


@dataclass
class Judgement:
    """Records are named by their position in the batch."""

    batch: SourceBatch
    judged: Sequence[int] = ()
    undecodable: Mapping[int, str] = field(default_factory=dict)
    rulings: list[Ruling] = field(default_factory=list)
    # The tasks that get no ruling yet, and for each task whose evaluation failed just now the cause.
    parked: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    # Of the parked tasks, those that wait for a reference topic, which is no failure.
    waits: dict[str, Wait] = field(default_factory=dict)
    # The tasks that get a decision in place of a copy, each with the partition of its quarantine to use.
    shared: dict[str, int] = field(default_factory=dict)
    # Most tasks receive the same records, so `packing` makes those once.
    copies: dict[object, tuple[list[Record], Sequence[Record]]] = field(default_factory=dict)
