"""Deciding where a batch's records go. Nothing here touches Kafka."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from prismadv.engines.base import Engine, Measure, Scan
from prismadv.events import Policy, VerdictEvent
from prismadv.suite import Suite
from prismadv.tables import Table, decode_records
from prismadv.validator import Validator
from prismadv.verdict import Decision, Verdict
from prismadv_services.validator.batching import SourceBatch


@dataclass(frozen=True)
class Judgement:
    """One verdict for each task. Records are named by their position in the batch."""

    batch: SourceBatch
    verdicts: Sequence[VerdictEvent]
    judged: Sequence[int]
    undecodable: Mapping[int, str]

    def quarantined(self, verdict: VerdictEvent) -> dict[int, str]:
        """Why each of these records is held back from the task. The others, tombstones always, are delivered."""
        if verdict.mode != "enforce":
            return {}
        reasons = dict.fromkeys(self.judged, "rejected") if verdict.decision == "reject" else {}
        return reasons | {position: f"undecodable: {cause[:200]}" for position, cause in self.undecodable.items()}


@dataclass(frozen=True)
class StockedEngine:
    """An engine, with the reference tables that every judge who uses it may look values up in."""

    engine: Engine
    references: Mapping[str, Table]

    def prepare(self, measures: Sequence[Measure]) -> Scan:
        return self.engine.prepare(measures)


class Judge:
    """Evaluates all the tasks of a source in one scan."""

    def __init__(self, suites: Sequence[Suite], engine: Engine, policies: Mapping[str, Policy]) -> None:
        self.suites = tuple(suites)
        self.policies = policies
        checked = [s.revised(constraints=()) if policies[s.task].mode == "off" else s for s in suites]
        references = engine.references if isinstance(engine, StockedEngine) else {}
        self._validator = Validator(checked, engine, references)

    def judge(self, batch: SourceBatch) -> Judgement:
        values = {at: value for at, message in enumerate(batch.messages) if (value := message.value()) is not None}
        positions = list(values)
        table, causes = decode_records(list(values.values()), self._validator.columns)
        undecodable = {positions[index]: cause for index, cause in causes.items()}
        judged = [at for at in positions if at not in undecodable] if undecodable else positions
        verdicts = (
            self._validator.validate(table)
            if judged
            else [_without_rows(suite, bool(undecodable)) for suite in self.suites]
        )
        events = [
            VerdictEvent(
                task=suite.task,
                batch=batch.id,
                source=batch.source,
                partition=batch.partition,
                first_offset=batch.first_offset,
                last_offset=batch.last_offset,
                rows=len(judged),
                undecodable=len(undecodable),
                suite_version=suite.version,
                code_version=suite.code_version,
                decision=verdict.decision,
                checks=len(verdict.results),
                results=tuple(result for result in verdict.results if result.status in ("violated", "error")),
                mode=(policy := self.policies[suite.task]).mode,
                audited=verdict.decision == "reject"
                and policy.mode == "enforce"
                and bool(judged)
                and is_drawn(f"{suite.task} {batch.id}", policy.audit_share),
            )
            for suite, verdict in zip(self.suites, verdicts, strict=True)
        ]
        return Judgement(batch, events, judged, undecodable)


def is_drawn(name: str, share: float) -> bool:
    """By the name's hash, so that a batch which is judged twice is drawn alike."""
    return zlib.crc32(name.encode()) < share * 2**32


def _without_rows(suite: Suite, undecodable: bool) -> Verdict:
    """With no row to look at, every column would seem to be missing."""
    decision: Decision = "reject" if undecodable else "pass"
    return Verdict(task=suite.task, suite_version=suite.version, decision=decision, rows=0, results=())
