import base64
import gzip
import json
import random
from pathlib import Path

import pytest

from prismadv.stream.events import ChangeRequest
from prismadv.stream.parts import MAX_EVENT_BYTES, MAX_PLAIN_BYTES, Joiner, PartsError, split

NOISE = random.Random(0).randbytes(MAX_EVENT_BYTES)


def joined(records, joiner=None):
    joiner = joiner or Joiner()
    for offset, (key, value) in enumerate(records[:-1]):
        joiner.keep(key, value, offset)
    return joiner.whole(records[-1][1])


def changed(record, **fields):
    return record[0], json.dumps(json.loads(record[1]) | fields).encode()


def test_a_small_event_stays_as_it_is_and_a_large_plain_one_still_reads():
    assert split(b"k", NOISE[:MAX_PLAIN_BYTES]) == [(b"k", NOISE[:MAX_PLAIN_BYTES])]
    assert Joiner().whole(NOISE) is NOISE


@pytest.mark.parametrize("event", [b" " * (MAX_PLAIN_BYTES + 1), NOISE], ids=["compressible", "largest"])
def test_any_event_fits_records_of_under_a_million_bytes(event):
    records = split(b"k", event)
    assert max(len(key) + len(value) for key, value in records) < 990_000
    assert len({key for key, _ in records}) == len(records)
    assert (records[-1][0], joined(records)) == (b"k", event)


def test_format_1_is_joined():
    stored = (Path(__file__).parents[2] / "fixtures/formats/event-part.1.json").read_bytes()
    assert ChangeRequest.model_validate_json(Joiner().whole(stored)).format == 1


def test_damage_is_named():
    first, second, last = split(b"k", NOISE[:1_500_000])
    bomb = base64.b64encode(gzip.compress(bytes(MAX_EVENT_BYTES + 1), 1)).decode()
    for records, cause in (
        ([first, last], "1 of a large event's 3 parts are missing"),
        ([first, second, (second[0], None), last], "missing"),
        ([first, changed(second, data="?"), last], "not gzip in base64"),
        ([first, second, changed(last, sha256="0" * 64)], "checksum"),
        ([changed(last, index=0, count=1, data=bomb)], "over the limit"),
        ([changed(last, count=10**9)], "not valid"),
        ([changed(last, format=2)], "not valid"),
    ):
        with pytest.raises(PartsError, match=cause):
            joined(records)
    with pytest.raises(PartsError, match="over the limit"):
        split(b"k", NOISE + b" ")


def test_abandoned_parts_give_way_to_later_ones():
    joiner, events = Joiner(), [split(b"k", NOISE[:1_000_000]) for _ in range(60)]
    for offset, (first, _) in enumerate(events):
        joiner.keep(*first, offset)
    assert joiner.whole(events[-1][-1][1]) == NOISE[:1_000_000]
    with pytest.raises(PartsError, match="missing"):
        joiner.whole(events[0][-1][1])
