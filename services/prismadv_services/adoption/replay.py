"""What a suite would have held back of a topic's recent past."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from prismadv.suites.suite import Suite
from prismadv.tables import decode_records, read_table
from prismadv.validation.splitting import SplitVerdict
from prismadv.validation.validator import Validator
from prismadv_services.adoption.drawing import REFERENCE, TOMBSTONE, Drawer, Drawn
from prismadv_services.adoption.sampling import tally
from prismadv_services.gate_settings import ValidatorSettings

_RECORDS, _SECONDS = 20_000, 10


def replay(
    drawer: Drawer, suite: Suite, settings: ValidatorSettings, by_rows: bool, tables: Mapping[str, Collection[bytes]]
) -> list[str]:
    """In words. The newest batches are judged first, for as long as the time lasts.

    `tables` has the present records of each reference topic.
    """
    pool = drawer.recent(_RECORDS)
    references = {name: read_table(file) for name, file in settings.references.items()}
    references |= {name: decode_records(list(texts))[0] for name, texts in tables.items()}
    suite = suite.of_table()
    validator = Validator([suite], references=references, splitting=[suite.task] * by_rows)
    held, judged, deadline = Counter[str](), 0, time.monotonic() + _SECONDS
    for batch in sorted(_batches(pool.records, settings), key=lambda batch: -batch[-1].time):
        [verdict] = validator.validate(decode_records([record.text for record in batch], suite.columns)[0])
        judged += len(batch)
        if verdict.decision == "reject":
            checks = "; ".join(result.label for result in verdict.violations if result.severity == "error")
            held[f"expected {checks[:200]}"] += len(verdict.held) if isinstance(verdict, SplitVerdict) else len(batch)
        if time.monotonic() > deadline:
            break
    unreadable = Counter({cause: n for cause, n in pool.skipped.items() if cause not in (TOMBSTONE, REFERENCE)})
    total, stopped = judged + unreadable.total(), held.total() + unreadable.total()
    causes = [f"{title}: {tally(found)}" for title, found in (("held", held), ("unreadable", unreadable)) if found]
    return [f"replayed {total:,} recent records: enforcing would have held {stopped:,}", *causes]


def _batches(records: Sequence[Drawn], settings: ValidatorSettings) -> Iterator[list[Drawn]]:
    """As a validator would have cut them that kept up with the source."""
    batch: list[Drawn] = []
    for record in sorted(records, key=lambda record: (record.partition, record.offset)):
        if batch and (
            record.partition != batch[0].partition
            or len(batch) >= settings.batch_rows
            or record.time - batch[0].time >= settings.batch_seconds * 1000
        ):
            yield batch
            batch = []
        batch.append(record)
    if batch:
        yield batch
