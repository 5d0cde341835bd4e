"""A sample of a topic, as JSON Lines."""

import gzip
import re
import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from prismadv.errors import InputError, PrismaDVError
from prismadv.stream import headers
from prismadv_services.adoption.choosing import choose
from prismadv_services.adoption.drawing import DEFAULT_SECONDS, Drawer
from prismadv_services.kafka.logs import open_logs
from prismadv_services.quarantine.reading import Quarantine
from prismadv_services.settings import ServiceSettings

DEFAULT_RECORDS = 2_000
MAX_BYTES = 16 * 2**20
_CAUSES_NAMED = 5
_MAX_HELD = 200_000
# In valid JSON a line break can only lie between two tokens.
_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")


class TopicSample(NamedTuple):
    content: bytes
    # What was read, kept and skipped.
    report: list[str]


def held_records(settings: ServiceSettings, owner: str, task: str, source: str) -> tuple[set[tuple[int, int]], str]:
    """The partition and offset of each record that the task's quarantine still holds, and why some may be missing."""
    quarantine, doubt = Quarantine(settings.cluster, settings.topics, task), ""
    held: dict[str, set[int]] = defaultdict(set)
    try:
        with open_logs(settings, owner) as logs:
            bounds = logs.bounds(quarantine.topic) if logs.partitions(quarantine.topic) else {}
            newest = {number: at.span(at.stable - _MAX_HELD // len(bounds)) for number, at in bounds.items()}
            is_partial = any(newest[number].start > at.first for number, at in bounds.items())
            deadline, of_source = time.monotonic() + DEFAULT_SECONDS, rf"{re.escape(source)}:[0-9]{{1,9}}:"
            for message in logs.read(quarantine.topic, newest):
                if (place := headers.place_of(message)) and re.match(of_source, place.batch):
                    held[place.batch].add(place.offset)
                if time.monotonic() > deadline:
                    is_partial = True
                    break
        doubt = f"the sample may have held records, as {quarantine.topic} is too long to read whole" * is_partial
        held = quarantine.unreleased(held)
    except PrismaDVError as error:
        doubt = f"{'released records may be left out' if held else 'the sample may have held records'}: {error}"
    return {(int(batch.split(":")[1]), offset) for batch, offsets in held.items() for offset in offsets}, doubt


def sample_topic(
    drawer: Drawer,
    wanted: int = DEFAULT_RECORDS,
    before: Mapping[int, int] | None = None,
    packed: int | None = None,
    held: Collection[tuple[int, int]] = (),
) -> TopicSample:
    """Of the records below the offsets `before` and not `held`, if any are. `packed` limits its compressed size."""
    pool = drawer.spread(before)
    if before is not None and all((record.partition, record.offset) in held for record in pool.records):
        pool, before = drawer.spread(), None
    if not pool.records:
        cause = "it has no committed records" if not pool.skipped else f"skipped {tally(pool.skipped)}"
        cause = "none came in the time allowed" if pool.is_cut_short and not pool.skipped else cause
        raise InputError(f"cannot draw a sample from {drawer.topic}: {cause}")
    read, remarks = len(pool.records) + pool.skipped.total(), []
    if not (free := [record for record in pool.records if (record.partition, record.offset) not in held]):
        remarks.append("warning: the quarantine holds every record that was read, so the sample has held records")
    elif left_out := len(pool.records) - len(free):
        remarks.append(f"left out as held in quarantine: {left_out:,}")
        pool.records = free
    choice = choose([record.content for record in pool.records], wanted)
    if not choice.order:
        raise InputError(f"cannot draw a sample from {drawer.topic}: no two of its records are alike")
    rows, content = fitting([record.text for record in pool.records], choice.order, packed)
    partitions = len({pool.records[row].partition for row in rows})
    report = [
        f"sampled {len(rows):,} of {read:,} records read from {drawer.topic}, in {partitions} "
        + ("partition" if partitions == 1 else "partitions")
        + ("" if before is None else ", among those that the group has consumed")
        + "; the time ran out" * pool.is_cut_short,
        *remarks,
    ]
    found = {"rare kinds kept": Counter(choice.rare), "left out as odd": choice.odd, "skipped": pool.skipped}
    return TopicSample(content, report + [f"{title}: {tally(counts)}" for title, counts in found.items() if counts])


def fitting(texts: Sequence[bytes], rows: Sequence[int], packed: int | None) -> tuple[Sequence[int], bytes]:
    """As many of the first rows as a sample can take, and their lines. `packed` limits its compressed size."""
    rows = rows[: max(bisect_right(list(accumulate(len(texts[row]) + 1 for row in rows)), MAX_BYTES), 1)]
    while True:
        content = b"".join(texts[row].translate(_ONE_LINE) + b"\n" for row in sorted(rows))
        if packed is None or len(rows) == 1 or (size := len(gzip.compress(content, compresslevel=6))) <= packed:
            return rows, content
        rows = rows[: max(int(0.9 * len(rows) * packed / size), 1)]


def tally(causes: Counter[str]) -> str:
    named = causes.most_common(_CAUSES_NAMED)
    others = causes.total() - sum(count for _, count in named)
    return ", ".join([*(f"{count:,} ({cause})" for cause, count in named), *[f"{others:,} more"] * bool(others)])
