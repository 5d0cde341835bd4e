"""Choosing each record's reader by its schema id."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from prismadv.decoding.errors import RegistryError, Undecodable

Reader = Callable[[bytes], bytes]

MAX_UNKNOWN_IDS = 20
_FRAME_BYTES = 5
_CACHED_SCHEMAS = 1000
_CACHED_REFUSALS = 10_000
# A schema may yet arrive, as on a replica of the registry.
_REFUSAL_SECONDS = 30


def is_framed(value: bytes) -> bool:
    """No JSON text begins with the format's zero byte."""
    return value[:1] == b"\0"


class RegistryDecoder:
    """`properties` are those of confluent-kafka's `SchemaRegistryClient`. Not for use by several threads at once."""

    def __init__(self, properties: Mapping[str, str | int | float | bool]) -> None:
        try:
            from cachetools import LRUCache, TTLCache

            from prismadv.decoding import avro, json_schema, protobuf, registry
        except ImportError as error:
            raise RegistryError("a schema registry needs an extra: pip install 'prismadv[registry]'") from error
        self._registry = registry.Registry(properties)
        self._formats: dict[str | None, Callable[[registry.Bundle], Reader]] = {
            "AVRO": avro.AvroReader,
            "JSON": json_schema.JsonReader,
            "PROTOBUF": protobuf.ProtobufReader,
        }
        self._readers = LRUCache[int, Reader](_CACHED_SCHEMAS)
        self._refusals: TTLCache[int, str] = TTLCache(_CACHED_REFUSALS, _REFUSAL_SECONDS)

    def to_json(self, topic: str, values: Sequence[bytes]) -> list[bytes | str]:
        """For each value its JSON text, or why it cannot be decoded. Ids are the registry's, whatever the topic."""
        ids = [int.from_bytes(value[1:5]) if is_framed(value) and len(value) >= _FRAME_BYTES else 0 for value in values]
        readers = self._find(Counter(filter(None, ids)))
        readers[0] = "the record has no schema id"
        return [
            _read(readers[number], number, value) if is_framed(value) else value
            for number, value in zip(ids, values, strict=True)
        ]

    def _find(self, uses: Counter[int]) -> dict[int, Reader | str]:
        found: dict[int, Reader | str] = {}
        misses = 0
        # Garbage gives ids that are rare and large, so it is garbage that is left when the look-ups run out.
        for number in sorted(uses, key=lambda number: (-uses[number], number)):
            if known := self._readers.get(number) or self._refusals.get(number):
                found[number] = known
            elif misses >= MAX_UNKNOWN_IDS:
                found[number] = f"schema {number} was not looked up, after {misses} unusable ids in the same batch"
            else:
                try:
                    found[number] = self._readers[number] = self._load(number)
                except Undecodable as error:
                    found[number] = self._refusals[number] = f"schema {number} {error}"
                    misses += 1
        return found

    def _load(self, number: int) -> Reader:
        bundle = self._registry.fetch(number)
        if bundle.root.schema_type not in self._formats:
            raise Undecodable("is not Avro, Protobuf or JSON Schema")
        try:
            return self._formats[bundle.root.schema_type](bundle)
        except Exception as error:
            raise Undecodable(f"cannot be used ({type(error).__name__})") from error


def _read(reader: Reader | str, number: int, value: bytes) -> bytes | str:
    from prismadv.tables.records import MAX_RECORD_BYTES, TOO_LARGE

    if isinstance(reader, str):
        return reader
    if len(value) > MAX_RECORD_BYTES:
        return TOO_LARGE
    try:
        text = reader(value)
    except Undecodable as error:
        return str(error)
    except MemoryError:
        raise
    except Exception as error:
        # Readers use no network, so the fault is the record's. The libraries' own messages may quote it.
        return f"not a valid record of schema {number} ({type(error).__name__})"
    return text if len(text) <= MAX_RECORD_BYTES else TOO_LARGE
