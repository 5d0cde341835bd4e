"""What each topic receives of a judged batch, given what it is known to refuse."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import structlog

from prismadv.stream import headers
from prismadv.stream.decisions import BatchDecision, Ranges, Share
from prismadv.stream.events import VerdictEvent
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.batching import Header, Record, SourceBatch
from prismadv_services.kafka.set_aside import SET_ASIDE, Stub, store
from prismadv_services.storage.location import StorageError
from prismadv_services.validator.findings import blocking_in
from prismadv_services.validator.rulings import CHECKS_NAMED, Judgement, Ruling
from prismadv_services.validator.sending import Parcel

log = structlog.get_logger(__name__)

# Before compression, so that it fits a broker that is capped at 1 MiB.
MAX_VERDICT_BYTES = 900_000

# For a topic, a partition and records: by source offset, why the topic would refuse one.
Obstacles = Callable[[str, int, Iterable[Record]], dict[int, str]]
_EVERYTHING = Share()


class Packer:
    """For one judgement, over all the tries of its transaction."""

    def __init__(self, judgement: Judgement, settings: ValidatorSettings, obstacles: Obstacles) -> None:
        # As they stand in the last parcels.
        self.rulings: list[Ruling] = []
        self._judgement, self._batch = judgement, judgement.batch
        self._topics, self._storage = settings.topics, settings.storage
        self._obstacles = obstacles
        self._stored = dict[int, str]()

    def parcels(self) -> list[Parcel]:
        self.rulings = []
        parked = [self._parked(self._topics.pending(task)) for task in self._judgement.parked]
        parcels = parked + [parcel for ruling in self._judgement.rulings for parcel in self._ruled(ruling)]
        verdicts: list[Record] = [(verdict_text(r.verdict), r.verdict.task.encode(), 0, [], 0) for r in self.rulings]
        if shared := [ruling for ruling in self.rulings if ruling.verdict.task in self._judgement.shared]:
            texts = decision_texts(self._judgement, shared, MAX_VERDICT_BYTES)
            decisions: list[Record] = [(text, None, 0, [], 0) for text in texts]
            parcels.append(Parcel(self._topics.decisions(self._batch.source), self._batch.partition, decisions))
        return [*parcels, Parcel(self._topics.verdicts, -1, verdicts)]

    def _parked(self, topic: str) -> Parcel:
        records = self._batch.records
        if refused := self._refused(topic, range(len(records))):
            return self._with_stubs(topic, dict.fromkeys(range(len(records)), ()), refused)
        return self._without(topic, ())

    def _ruled(self, ruling: Ruling) -> Iterator[Parcel]:
        verdict, reasons, records = ruling.verdict, ruling.quarantined, self._batch.records
        gated, quarantine = self._topics.gated(verdict.task), self._topics.quarantine(verdict.task)
        is_copied, undeliverable = verdict.task not in self._judgement.shared, {}
        if not is_copied and not reasons:
            self.rulings.append(ruling)
            return
        partition = self._judgement.shared.get(verdict.task)
        if is_copied:
            undeliverable = self._refused(gated, (at for at in range(len(records)) if at not in reasons))
        stubbed = self._refused(quarantine, reasons, partition) | undeliverable
        if undeliverable:
            reasons = {**reasons, **{at: f"{SET_ASIDE}: {cause}" for at, cause in undeliverable.items()}}
        if is_copied:
            yield self._without(gated, reasons, verdict.unvalidated)
        if reasons:
            failed = [result.id for result in blocking_in(verdict.results)]
            shared = [(headers.SUITE, verdict.suite_version), (headers.CHECKS, ",".join(failed[:CHECKS_NAMED]))]
            marks = {at: [*shared, (headers.REASON, reason)] for at, reason in sorted(reasons.items())}
            parcel = self._with_stubs(quarantine, marks, stubbed)
            yield parcel if partition is None else parcel._replace(partition=partition)
        # An outcome on what is left of a batch would say nothing of the verdict.
        changes: dict[str, object] = {"set_aside": len(stubbed)} if stubbed else {}
        if any(records[at][0] is not None or records[at][4] in self._batch.gone for at in undeliverable):
            changes["partial"] = True
        if verdict.audited and is_copied:
            audit, undecodable = self._topics.audit(verdict.task), self._judgement.undecodable
            if self._refused(audit, (at for at in range(len(records)) if at not in undecodable)):
                changes["audited"] = False
            else:
                yield self._without(audit, undecodable)
        verdict = verdict.model_copy(update=changes) if changes else verdict
        self.rulings.append(replace(ruling, verdict=verdict, quarantined=reasons))

    def _refused(self, topic: str, positions: Iterable[int], partition: int | None = None) -> dict[int, str]:
        """Which of these positions the topic cannot take, and why. It does not look while nothing is known."""
        batch, wanted = self._batch, list(positions) if self._batch.flaws else positions
        seen: dict[int, int] = {}

        def records() -> Iterator[Record]:
            for at in wanted:
                seen[batch.records[at][4]] = at
                yield batch.records[at]

        obstacles = self._obstacles(topic, batch.partition if partition is None else partition, records())
        found = {seen[offset]: cause for offset, cause in obstacles.items()}
        if batch.flaws:
            found |= {at: flaw for at in wanted if (flaw := batch.flaws.get(batch.records[at][4]))}
        return found

    def _without(self, topic: str, left_out: Iterable[int], unvalidated: str | None = None) -> Parcel:
        return Parcel(topic, self._batch.partition, *_copies(self._judgement, left_out, unvalidated))

    def _with_stubs(self, topic: str, marks: Mapping[int, Sequence[Header]], causes: Mapping[int, str]) -> Parcel:
        """The records at the positions in `marks`, with a stub for each that has a cause."""
        batch, name, records = self._batch, (headers.BATCH, self._batch.id.encode()), list[Record]()
        self._store([batch.records[at] for at in sorted(causes)])
        for index, (at, added) in enumerate(marks.items()):
            record, template = batch.records[at], headers.PLACE_TEMPLATE
            if at in causes:
                record, template = self._stub(record, causes[at]).record(), headers.STUB_TEMPLATE
            value, key, timestamp, own, offset = record
            place = (headers.PLACE, template % (offset, index, len(marks)))
            records.append((value, key, timestamp, [*own, *added, name, place], offset))
        return Parcel(topic, batch.partition, records, [None if at in causes else batch.records[at] for at in marks])

    def _stub(self, record: Record, cause: str) -> Stub:
        if gone := self._batch.gone.get(record[4]):
            return Stub.model_validate_json(gone)
        return Stub.of(self._batch, record, cause, self._stored.get(record[4]))

    def _store(self, records: Sequence[Record]) -> None:
        """The source still holds them, so they are set aside even if the storage is out of order."""
        new = [record for record in records if record[4] not in self._stored and record[4] not in self._batch.gone]
        if self._storage is None or not new:
            return
        try:
            self._stored |= dict.fromkeys((record[4] for record in new), store(self._storage, self._batch, new))
        except StorageError as error:
            log.warning("records set aside without a copy", batch=self._batch.id, cause=str(error))
            self._storage = None


def prepare(judgement: Judgement) -> None:
    """Do ahead what most transactions need, while the gate would only wait for the broker."""
    if any(not r.quarantined and r.verdict.task not in judgement.shared for r in judgement.rulings):
        _copies(judgement, ())


def verdict_text(verdict: VerdictEvent) -> bytes:
    """Within `MAX_VERDICT_BYTES`. Examples go first, then the summary, then words, and last of all results."""
    if len(text := verdict.model_dump_json().encode()) > MAX_VERDICT_BYTES:
        texts = (smaller.model_dump_json().encode() for smaller in _shrinking(verdict))
        return next(text for text in texts if len(text) <= MAX_VERDICT_BYTES)
    return text


def _shrinking(verdict: VerdictEvent) -> Iterator[VerdictEvent]:
    results = [result.model_copy(update={"offending_rows": ()}) for result in verdict.results]
    yield verdict.model_copy(update={"results": tuple(results)})
    yield verdict.model_copy(update={"results": tuple(results), "summary": None})
    bare = {"detail": None, "assumption": None, "lines": ()}
    results = [r.model_copy(update=bare | {"label": r.label[:200], "expected": r.expected[:200]}) for r in results]
    # Those that blocked stay longest.
    results.sort(key=lambda result: (result.status, result.severity) != ("violated", "error"))
    while True:
        yield verdict.model_copy(update={"results": tuple(results), "summary": None})
        results = results[: len(results) * 3 // 4]


def _copies(
    judgement: Judgement, left_out: Iterable[int], unvalidated: str | None = None
) -> tuple[list[Record], Sequence[Record]]:
    """With their originals. The last `headers.STAMPED` headers of each are the gate's own."""
    if (wish := (frozenset(left_out), unvalidated)) not in judgement.copies:
        batch = judgement.batch
        kept = [r for at, r in enumerate(batch.records) if at not in wish[0]] if wish[0] else batch.records
        marks: list[Header] = [(headers.UNVALIDATED, unvalidated)] if unvalidated else []
        shared, count = [*marks, (headers.BATCH, batch.id.encode())], len(kept)
        stamped = [
            (value, key, time, [*own, *shared, (headers.PLACE, headers.PLACE_TEMPLATE % (at, index, count))], at)
            for index, (value, key, time, own, at) in enumerate(kept)
        ]
        judgement.copies[wish] = stamped, kept
    return judgement.copies[wish]


def decision_texts(judgement: Judgement, rulings: Sequence[Ruling], max_bytes: int) -> list[bytes]:
    """The decision for the tasks that read the source themselves: one for all, unless that would be too large."""
    batch, is_audited = judgement.batch, any(ruling.verdict.audited for ruling in rulings)
    decision = BatchDecision(
        source=batch.source,
        partition=batch.partition,
        start=batch.start,
        first_offset=batch.first_offset,
        last_offset=batch.last_offset,
        undecodable=_ranges(batch, judgement.undecodable) if is_audited else (),
        tasks={ruling.verdict.task: _share(batch, ruling) for ruling in rulings},
    )
    text, half = decision.model_dump_json().encode(), len(rulings) // 2
    if len(text) <= max_bytes or not half:
        return [text]
    return decision_texts(judgement, rulings[:half], max_bytes) + decision_texts(judgement, rulings[half:], max_bytes)


def _share(batch: SourceBatch, ruling: Ruling) -> Share:
    verdict = ruling.verdict
    if not ruling.quarantined and verdict.unvalidated is None:
        return _EVERYTHING
    return Share(withheld=_ranges(batch, ruling.quarantined), unvalidated=verdict.unvalidated, audited=verdict.audited)


def _ranges(batch: SourceBatch, positions: Iterable[int]) -> Ranges:
    """Neighbours in the batch share a range, even where their offsets leave a gap."""
    runs = ([at for _, at in run] for _, run in groupby(enumerate(sorted(positions)), lambda pair: pair[1] - pair[0]))
    return tuple((batch.records[run[0]][4], batch.records[run[-1]][4]) for run in runs)
