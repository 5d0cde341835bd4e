"""A compacted topic as the table that it stands for, in JSON Lines."""

from collections.abc import Collection, Iterator
from itertools import islice

import orjson

from prismadv.errors import InputError, or_none
from prismadv.stream import headers
from prismadv.stream.decoding import RegistryDecoder
from prismadv_services.adoption.sampling import TopicSample, fitting
from prismadv_services.kafka.logs import Logs
from prismadv_services.storage.location import MAX_INLINE_BYTES, MAX_SAMPLE_BYTES, StorageSettings

_RECORDS_A_CALL = 5_000
_MAX_TABLE_BYTES = 4 * MAX_SAMPLE_BYTES


def read_topic_table(logs: Logs, topic: str, settings: StorageSettings) -> dict[bytes, bytes]:
    """For each key, its latest record that is a JSON object."""
    decoder = RegistryDecoder(settings.schema_registry) if settings.schema_registry else None
    messages = logs.read(topic, {n: bounds.span() for n, bounds in logs.bounds(topic).items()})
    rows, size = dict[bytes, bytes](), 0
    while some := list(islice(messages, _RECORDS_A_CALL)):
        filled = [message for message in some if message.value() is not None]
        values = [message.value() or b"" for message in filled]
        texts = iter(decoder.to_json(topic, values, [headers.read(m) or [] for m in filled]) if decoder else values)
        for message in some:
            key = message.key() or f"\0{message.partition()}:{message.offset()}".encode()
            if message.value() is None:
                size -= len(rows.pop(key, b""))
            elif isinstance(text := next(texts), bytes) and isinstance(or_none(ValueError, orjson.loads, text), dict):
                size += len(text) - len(rows.get(key, b""))
                rows[key] = text
        if size > _MAX_TABLE_BYTES:
            raise InputError(f"{topic} holds over {_MAX_TABLE_BYTES // 2**20} MiB, which is too much to read here")
    return rows


def sample_table(logs: Logs, topic: str, settings: StorageSettings, sought: Collection[str]) -> TopicSample:
    """All of it if that fits a registration. Else first the rows whose key is `sought`, or the task would miss them."""
    if not (table := read_topic_table(logs, topic, settings)):
        raise InputError(f"cannot draw a sample from {topic}: it has no committed record that can be decoded")

    def rank(row: tuple[bytes, bytes]) -> tuple[bool, int]:
        # A key may be in any format. Its record's first field is then the best guess.
        first = next(scalars(orjson.loads(row[1])), None)
        return row[0].decode(errors="replace").strip('"') not in sought, first not in sought

    rows, content = fitting([text for _, text in sorted(table.items(), key=rank)], range(len(table)), MAX_INLINE_BYTES)
    return TopicSample(content, [f"sampled {len(rows):,} of the {len(table):,} rows of {topic}"])


def scalars(value: object) -> Iterator[str]:
    """As text, at any depth."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from scalars(part)
    elif value is not None:
        yield str(value)
