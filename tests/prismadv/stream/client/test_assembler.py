import random

import pytest
from confluent_kafka import Message

from prismadv.stream.client.assembler import Assembler


def batch(name, size, released=False):
    marks = [("prismadv.released", b"now")] * released + [("prismadv.batch", name.encode())]
    return [[*marks, ("prismadv.place", b"1 0 %d %d" % (index, size))] for index in range(size)]


class Reader:
    """Commits and retries as the client does."""

    def __init__(self, records):
        self.log = [None if marks is None else Message(offset=at, headers=marks) for at, marks in enumerate(records)]
        self.committed = self.seeks = 0
        self.restart()

    def restart(self):
        self.position, self.assembler = self.committed, Assembler(self.seek, lambda: 0)

    def seek(self, offset):
        self.position, self.seeks = offset, self.seeks + 1

    def take(self):
        while self.position < len(self.log):
            message, self.position = self.log[self.position], self.position + 1
            if message is not None and (whole := self.assembler.add(message)):
                return whole[0], [record.offset() for record in whole[1]]
        return None


@pytest.mark.parametrize("seed", range(40))
def test_interleaved_batches_come_whole_and_once_through_restarts_and_retries(seed):
    chance = random.Random(seed)
    writers = [
        [marks for n in range(8) for marks in batch(f"{writer}{n}", chance.randint(1, 6), writer == "r")]
        for writer in "vr"
    ]
    writers.append([None] * 10)
    records = [writers[at].pop(0) for at in chance.sample(range(3), sum(map(len, writers)), counts=map(len, writers))]
    expected = {}
    for offset, marks in enumerate(records):
        if marks:
            expected.setdefault(marks[-2][1].decode(), []).append(offset)
    reader, settled = Reader(records), []
    while whole := reader.take():
        if chance.random() < 0.3:
            reader.seek(whole[1][0])
        else:
            settled.append(whole)
            reader.committed = whole[1][-1] + 1
        if chance.random() < 0.4:
            reader.restart()
    assert settled == sorted(expected.items(), key=lambda item: item[1][-1])


def test_a_distant_beginning_takes_few_steps_and_is_not_mistaken_for_the_tombstones_of_its_batch():
    first, last = batch("a", 2, released=True)
    reader = Reader([*batch("a", 2), first, *batch("b", 1000), last])
    reader.committed = 1003
    reader.restart()
    assert (reader.take(), reader.take()) == (("a", [2, 1003]), None)
    assert reader.seeks < 15


def test_a_topic_that_begins_anew_is_read():
    reader = Reader([*batch("a", 1), *batch("b", 1)])
    assert reader.take() and reader.take()
    reader.log, reader.position = Reader(batch("c", 1)).log, 0
    assert reader.take() == ("c", [0])
