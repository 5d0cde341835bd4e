"""Learn from batch files in time order, as the optimizer does from a topic."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from prismadv.assessment.history import Drift, History
from prismadv.assessment.history.revision import revise
from prismadv.assessment.history.summarising import counts_of, newest_time, path_of, summarise
from prismadv.errors import InputError
from prismadv.generation.keep_edits import original_id
from prismadv.suites.suite import InputOptions, Suite
from prismadv.tables import Table
from prismadv.tables.files import BatchReader, read_quietly
from prismadv.tables.views import Shredder

_DATED = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_]?(\d\d)[-_]?(\d\d)(?:[T_ -]?(\d\d)(?:[-_:]?(\d\d)(?:[-_:]?(\d\d))?)?)?(?!\d)"
)
# As seconds this is in the year 5138, and as milliseconds in 1973.
_MILLISECONDS = 1e11
# Time zones and clocks differ by less.
_AHEAD = timedelta(days=1)


class Batch(NamedTuple):
    file: Path
    at: datetime | None


class Learned(NamedTuple):
    suite: Suite
    history: History
    drifts: list[tuple[str, Drift]]
    """Each with its file, or the start of its window."""
    skipped: int


def in_time_order(files: Sequence[Path], options: InputOptions, time_field: str | None) -> list[Batch]:
    """By the field's newest value, else by the dates in the names if all have one, else as they are given."""
    files = list({file.resolve(): file for file in files}.values())
    if time_field is None:
        times = [_time_in_name(file) for file in files]
    else:
        times = [_time_in_field(read_quietly(file, options), time_field, file) for file in files]
    dated = [(at, place) for place, at in enumerate(times) if at is not None]
    if len(dated) < len(files):
        return [Batch(file, None) for file in files]
    for at, place in dated:
        if at > datetime.now(UTC) + _AHEAD:
            raise InputError(
                f"{files[place]} is dated {at:%Y-%m-%d}, which is in the future; leave it out or redate it"
            )
    return [Batch(files[place], at) for at, place in sorted(dated)]


def learn(
    suite: Suite, history: History, batches: Sequence[Batch], options: InputOptions, failed: Mapping[Path, bool]
) -> Learned:
    """Batches that are no later than the history's newest are skipped, so that none counts twice."""
    known = history.newest
    fresh = [batch for batch in batches if batch.at is None or known is None or batch.at > known]
    reader, drifts = BatchReader(options, suite.of_table().columns), []
    suite = revise(suite, history)
    for file, at in fresh:
        before, summary = history, summarise(reader.read(file), suite, at, str(file))
        history = history.add(summary, failed.get(file.resolve()))
        if history.closed > before.closed:
            place = f"the window from {before.pending.at:%Y-%m-%d %H:%M}" if before.pending else str(file)
            drifts += [(place, drift) for drift in history.latest]
        suite = revise(suite, history)
    return Learned(suite, history, drifts, len(batches) - len(fresh))


def describe_history(old: Suite, new: Suite) -> Iterator[str]:
    before = {constraint.id: constraint for constraint in old.constraints}
    by_origin = {original_id(constraint): constraint for constraint in old.constraints}
    remaining = dict(before)
    for constraint in new.constraints:
        was = before.get(constraint.id) or by_origin.get(original_id(constraint))
        if was is None:
            yield f"added: {constraint.label}"
            continue
        remaining.pop(was.id, None)
        support = constraint.support
        counts = f"{support.exceptions:,} exceptions in {support.records:,} records" if support else ""
        if was.id != constraint.id:
            yield f"widened: {constraint.label} (it was: {was.label})"
        elif was.severity != constraint.severity:
            yield f"refuted: {constraint.label} now only warns ({counts})"
        elif support and was.support and support != was.support:
            yield f"{'hardened' if support.rate <= was.support.rate else 'loosened'}: {constraint.label} ({counts})"
    yield from (f"removed: {constraint.label}" for constraint in remaining.values())


def _time_in_name(file: Path) -> datetime | None:
    """In the file's own name, or else in the nearest folder's."""
    for found in filter(None, map(_DATED.search, reversed(file.parts))):
        year, month, day, hour, minute, second = (int(part or 0) for part in found.groups())
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    return None


def _time_in_field(table: Table, field: str, file: Path) -> datetime:
    shredder = Shredder(table)
    path = path_of(field, table, shredder)
    if newest := newest_time(counts_of(shredder.view(path.view("text")))):
        return newest
    if isinstance(number := shredder.view(path.view("number")).max(), int | float):
        with suppress(ValueError, OverflowError, OSError):
            return datetime.fromtimestamp(number / 1000 if number > _MILLISECONDS else number, UTC)
    raise InputError(f"{field!r} in {file} holds no ISO times, and no seconds or milliseconds since 1970")
