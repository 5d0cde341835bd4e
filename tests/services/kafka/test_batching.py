from unittest.mock import Mock

from confluent_kafka import KafkaError, Message, TopicPartition

from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.batching import Batcher
from prismadv_services.validator import reader


def records(partition, *sizes):
    return [
        Message(partition=partition, offset=at, value=b"x" * size, timestamp=(1, 5)) for at, size in enumerate(sizes)
    ]


def batcher(**limits):
    return Batcher("source", ValidatorSettings(**limits))


def ids(batches):
    return [batch.id for batch in batches]


def test_rows_cut_each_partition_on_its_own():
    assert ids(batcher(batch_rows=2).add(records(0, 1) + records(1, *[1] * 5), 0)) == ["source:1:0-1", "source:1:2-3"]


def test_bytes_cut_and_a_large_record_still_passes():
    assert ids(batcher(batch_bytes=10).add(records(0, 6, 4, 50, 1), 0)) == ["source:0:0-1", "source:0:2-2"]


def test_records_with_keys_and_headers_are_cut_alike_beside_an_odd_one_or_not():
    def message(offset, **parts):
        return Message(**{"partition": 0, "offset": offset, "value": b"xx", "timestamp": (1, 5)} | parts)

    plain = [message(0, key=b"kk"), message(1, headers=[("ab", b"cd"), ("e", None)]), message(2, value=None)]
    plain += [message(3), message(4, value=b"x" * 9)]
    alone = batcher(batch_bytes=11).add(plain, 0)
    beside = batcher(batch_bytes=11).add([*plain, message(5, timestamp=(1, 0))], 0)
    assert alone == beside[:2] and [(batch.id, batch.size) for batch in alone] == [
        ("source:0:0-1", 11),
        ("source:0:2-4", 11),
    ]


def test_time_counts_from_the_first_record():
    cutter = batcher(batch_seconds=5)
    first, second = records(0, 1, 1)
    cutter.add([first], 100)
    cutter.add([second], 104)
    assert ids(cutter.overdue(104.9)) == []
    assert ids(cutter.overdue(105)) == ["source:0:0-1"]


def test_a_full_buffer_cuts_the_largest_batch():
    assert ids(batcher(buffer_bytes=10).add(records(0, 4) + records(1, 5) + records(2, 3), 0)) == ["source:1:0-0"]


def test_the_reader_passes_over_an_error_among_the_records(monkeypatch):
    fetched = [*records(0, 1), Message(error=KafkaError(KafkaError._TRANSPORT))]
    consumer = Mock(**{"consume.return_value": fetched})
    monkeypatch.setattr(reader, "Consumer", lambda _: consumer)
    source = reader.SourceReader("source", ValidatorSettings(batch_rows=1))
    consumer.subscribe.call_args.kwargs["on_assign"](consumer, [TopicPartition("source", 0)])
    assert ids(source.read()) == ["source:0:0-0"]
