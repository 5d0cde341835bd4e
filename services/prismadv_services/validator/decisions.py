"""The decision on a batch, for the tasks that read the source themselves."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from prismadv.stream.decisions import BatchDecision, Ranges, Share
from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.validator.rulings import Judgement, Ruling

_EVERYTHING = Share()


def decision_texts(judgement: Judgement, rulings: Sequence[Ruling], max_bytes: int) -> list[bytes]:
    """One for all the tasks, unless that would be too large."""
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
