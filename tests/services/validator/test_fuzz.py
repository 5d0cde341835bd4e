"""Seeded odd records end in exactly one place for each task. `FUZZ_RECORDS=100000` makes the long trial."""

import json
import os
import random
from collections import Counter

import pytest

from prismadv.stream import headers
from prismadv.stream.events import VerdictEvent
from prismadv_services.kafka.set_aside import Stub, fetch
from tests.services.kafka.test_set_aside import HOUR, NOW, lenient_source, padded, strict_task, without_a_suite
from tests.support.gate import suite
from tests.support.kafka import eventually, publish_suite, read_all
from tests.support.wire import CODECS, produce_raw

COUNT = int(os.environ.get("FUZZ_RECORDS", "1500"))
ODD_VALUES = [
    None,
    b"",
    b"\xff\x00",
    b"[]",
    b"{",
    b'{"n":"\\ud800"}',
    b"[" * 5000,
    b'{"n":1e999,"m":NaN}',
    b"\0\0\0\0\1x",
]
ODD_VALUES += [b'{"n":1%b,"y":NaN}' % (b"0" * digits) for digits in (30, 5000)] + [b'{"n":{"n":[null]}}', b'{"":1}']
ODD_TIMES = [0, 1, -1, -5, NOW + 2 * HOUR, NOW + 10**12, 2**62 - 1, NOW - 1000 * HOUR]
NAMES = [b"trace", b"", "é".encode(), b"n" * 300, b"caf\xe9", b"\xed\xa0\x80"]
NAMES += [b"prismadv." + name for name in (b"place", b"batch", b"released", b"unvalidated", b"reason")]


def ordinary(draw):
    value = draw.choice(ODD_VALUES) if draw.random() < 0.05 else b'{"n":%d}' % draw.randint(-1, 99)
    if draw.random() < 0.002:
        value = padded(draw.randint(1, 99), draw.randint(1, 200_000))
    key = draw.choice([None, b"", b"k", draw.randbytes(draw.randint(1, 40))])
    own = [
        (draw.choice(NAMES), draw.choice([None, b"", b"1s 0 0 1", b"9", draw.randbytes(9)]))
        for _ in range(draw.choice([0] * 15 + [1, 2, 5]))
    ]
    if draw.random() < 0.0003:
        own.append((b"prismadv.reference", None))
    return value, key, draw.choice(ODD_TIMES) if draw.random() < 0.03 else NOW, own


def large(draw):
    size = draw.choice([2**20 - draw.randint(0, 400), 1_400_000, 2_400_000])
    repeated = json.dumps({"n": 1, "pad": draw.randbytes(100_000).hex() * 12}).encode()
    content = draw.choice([padded(1, size), padded(-1, size), draw.randbytes(size), bytes(size), repeated])
    return draw.choice(
        [
            (content, b"k", NOW, []),
            (content, None, NOW, []),
            (b'{"n":1}', content, NOW, []),
            (b'{"n":1}', None, NOW, [(b"big", content)]),
        ]
    )


def fill(scene, draw):
    sent = {}
    while len(sent) < COUNT:
        records = [ordinary(draw) for _ in range(min(draw.randint(1, 400), COUNT - len(sent)))]
        if draw.random() < 0.2 or not sent:
            records[draw.randrange(len(records))] = large(draw)
        partition, codec = draw.randrange(2), draw.choice(list(CODECS))
        first = produce_raw(scene.broker, scene.source, records, partition, codec)
        sent |= {(partition, first + at): record for at, record in enumerate(records)}
    return sent


def is_copy(copy, sent):
    value, key, timestamp, own = sent
    found = [(name.encode(), content) for name, content in copy[3][: len(own)]]
    return (*copy[:3], found) == (value, key, timestamp or 1, own)


def check(scene, topic, sent, storage):
    """The positions that the topic holds, each a faithful copy or a stub that leads to one, in whole batches."""
    found, batches, stubs = [], {}, {}
    for message in read_all(scene.broker, topic):
        place = headers.place_of(message)
        found.append(position := (message.partition(), place.offset))
        batches.setdefault(place.batch, []).append((place.position, place.size))
        if headers.is_stub(message):
            stubs.setdefault(place.batch, []).append(Stub.read(message))
        else:
            assert is_copy(
                (message.value(), message.key(), message.timestamp()[1], headers.read(message)), sent[position]
            )
    assert all(places == [(at, len(places)) for at in range(len(places))] for places in batches.values())
    assert sorted(found, key=lambda position: position[0]) == sorted(found)
    for together in stubs.values():
        for offset, original in fetch(together, storage, scene.cluster, "fuzz").items():
            record = sent[together[0].partition, offset]
            assert is_copy(original.record, (*record[:3], []) if original.flaw else record)
    return found, sum(map(len, stubs.values()))


@pytest.mark.kafka
def test_each_record_ends_in_exactly_one_place(scene, topics, tmp_path):
    lenient_source(scene)
    for task in ("rows", "shadow", "late"):
        strict_task(scene, task)
    scene.register("rows", "n > 0", quarantine="rows")
    scene.register("shadow", "n > 0", mode="shadow")
    scene.register("whole", "n > 0", audit_share=1)
    without_a_suite(scene, "late")
    sent = fill(scene, random.Random(12))

    def tally(count):
        totals = Counter()
        for verdict in map(VerdictEvent.model_validate_json, scene.values(topics.verdicts)):
            totals[verdict.task] += count(verdict)
        return totals

    def has_all(*tasks):
        judged = tally(lambda verdict: verdict.last_offset - verdict.first_offset + 1)
        return all(judged[task] >= COUNT for task in tasks)

    with scene.validator(batch_rows=5_000, batch_seconds=0.5, storage=str(tmp_path)):
        eventually(lambda: has_all("rows", "shadow", "whole"), 90 + COUNT / 100)
        publish_suite(scene.broker, topics, suite("late", "n > 0"), scene.source, quarantine="rows")
        eventually(lambda: has_all("late"), 90 + COUNT / 100)
    for task, set_aside in tally(lambda verdict: verdict.set_aside).items():
        delivered, gated_stubs = check(scene, topics.gated(task), sent, str(tmp_path))
        held, stubs = check(scene, topics.quarantine(task), sent, str(tmp_path))
        print(f"{task}: {len(delivered)} delivered, {len(held)} quarantined, {stubs} of them by reference")
        assert sorted(delivered + held) == sorted(sent)
        assert (gated_stubs, stubs) == (0, set_aside)
        if task == "shadow":
            # Nothing is held back that a strict topic would take.
            assert [at for at in held if is_plainly_fit(sent[at])] == []


def is_plainly_fit(record):
    value, key, timestamp, own = record
    size = len(value or b"") + len(key or b"") + sum(len(content or b"") for _, content in own)
    return size < 10**6 and timestamp <= NOW and all(name in NAMES[:4] + NAMES[6:] for name, _ in own)
