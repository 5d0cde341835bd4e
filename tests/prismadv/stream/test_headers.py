import json
from pathlib import Path

import pytest
from confluent_kafka import Message

from prismadv.errors import InputError
from prismadv.stream.client.assembler import Assembler
from prismadv.stream.headers import Place, place_of

STORED = json.loads((Path(__file__).parents[2] / "fixtures/formats/headers.1.json").read_text())


def record(offset, *layers):
    headers = [(name, value.encode()) for layer in layers for name, value in layer.items()]
    return Message(topic="gated.task", offset=offset, headers=headers)


def placed(offset, batch, index, count):
    return record(offset, {"prismadv.batch": batch, "prismadv.place": f"1 0 {index} {count}"})


@pytest.mark.parametrize("topic", STORED)
def test_format_1_opens_whatever_the_record_brought_along(topic):
    assert place_of(record(0, {"prismadv.place": "9"}, STORED[topic])) == Place("orders:1:3-5", 4, 1, 3)


def test_a_later_format_is_refused_and_the_reader_stays_on_it():
    seeks = []
    with pytest.raises(InputError, match=r"offset 7 of gated\.task has headers in format '2'"):
        Assembler(seeks.append, lambda: 0).add(record(7, {"prismadv.place": "2 x"}))
    assert seeks == [7]


def test_a_batch_that_expires_while_it_is_sought_does_not_hide_the_next(caplog):
    seeks = []
    assembler = Assembler(seeks.append, lambda: 0)
    assert assembler.add(placed(11, "expiring", 1, 2)) is None
    assert seeks == [10]
    following = placed(12, "next", 0, 1)
    assert assembler.add(following) == ("next", [following])
    assert "what is left of batch expiring" in caplog.text
