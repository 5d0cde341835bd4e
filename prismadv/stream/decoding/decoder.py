"""Choosing each record's reader by its schema id."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from prismadv.tables.json_values import MAX_RECORD_BYTES, TOO_LARGE
from prismadv.tables.wire.errors import RegistryError, Undecodable, UnusableSchema
from prismadv.tables.wire.framing import Headers, SchemaId, unframe
from prismadv.tables.wire.schemas import Bundle

Reader = Callable[[bytes], bytes]
# One number may mean another schema on another topic, if their subjects are in different contexts.
_Key = tuple[str, SchemaId]

MAX_UNKNOWN_IDS = 20
_VALIDATE_JSON = "json.fail.invalid.schema"
_CACHED_SCHEMAS = 1000
_CACHED_REFUSALS = 10_000
# A schema may yet arrive, as on a replica of the registry.
_REFUSAL_SECONDS = 30


class RegistryDecoder:
    """`properties` are those of confluent-kafka's `SchemaRegistryClient`, and Java's `json.fail.invalid.schema`.

    Not for use by several threads at once.
    """

    def __init__(self, properties: Mapping[str, str | int | float | bool]) -> None:
        try:
            from cachetools import LRUCache, TTLCache

            from prismadv.stream.decoding import registry
            from prismadv.tables.wire import avro, json_schema, protobuf
        except ImportError as error:
            raise RegistryError("a schema registry needs an extra: pip install 'prismadv[registry]'") from error
        for_client = dict(properties)
        validate = {"true": True, "false": False}.get(str(for_client.pop(_VALIDATE_JSON, False)).lower())
        if validate is None:
            raise RegistryError(f"the schema registry's properties are not valid: {_VALIDATE_JSON} is true or false")
        self._registry = registry.Registry(for_client)
        self._unread = () if validate else ("JSON",)
        self._formats: dict[str, Callable[[Bundle], Reader]] = {
            "AVRO": avro.AvroReader,
            "JSON": json_schema.ValidatingReader if validate else lambda _: json_schema.read_json,
            "PROTOBUF": protobuf.ProtobufReader,
        }
        self._readers = LRUCache[_Key, Reader](_CACHED_SCHEMAS)
        self._refusals: TTLCache[_Key, str] = TTLCache(_CACHED_REFUSALS, _REFUSAL_SECONDS)
        self._unusable: TTLCache[_Key, str] = TTLCache(_CACHED_SCHEMAS, _REFUSAL_SECONDS)

    def to_json(
        self, topic: str, values: Sequence[bytes], headers: Sequence[Headers] | None = None
    ) -> list[bytes | str]:
        """For each value of the source `topic` its JSON text, or why it cannot be decoded. `headers` are each record's.

        Raises `UnusableSchema` if a record's schema is beyond us, and `RegistryError` in an outage.
        """
        records = [unframe(*record) for record in zip(values, headers or [None] * len(values), strict=True)]
        readers = self._find(topic, Counter(record[0] for record in records if isinstance(record, tuple)))
        return [_read(readers[record[0]], *record) if isinstance(record, tuple) else record for record in records]

    def _find(self, topic: str, uses: Counter[SchemaId]) -> dict[SchemaId, Reader | str]:
        found: dict[SchemaId, Reader | str] = {}
        misses = 0
        # Garbage gives ids that are rare and large, so it is garbage that is left when the look-ups run out.
        for name in sorted(uses, key=lambda name: (-uses[name], name if isinstance(name, int) else math.inf)):
            key = (topic, name)
            if problem := self._unusable.get(key):
                raise UnusableSchema(problem)
            if known := self._readers.get(key) or self._refusals.get(key):
                found[name] = known
            elif misses >= MAX_UNKNOWN_IDS:
                found[name] = f"schema {name} was not looked up, after {misses} unknown ids in the same batch"
            else:
                try:
                    found[name] = self._readers[key] = self._load(topic, name)
                except Undecodable as error:
                    found[name] = self._refusals[key] = f"schema {name} {error}"
                    misses += 1
                except UnusableSchema as error:
                    problem = self._unusable[key] = f"schema {name} {error}"
                    raise UnusableSchema(problem) from None
        return found

    def _load(self, topic: str, name: SchemaId) -> Reader:
        try:
            bundle = self._registry.fetch(name, f"{topic}-value", root_only=self._unread)
            if bundle.kind not in self._formats:
                raise UnusableSchema("is not Avro, Protobuf or JSON Schema")
            return self._formats[bundle.kind](bundle)
        except (RegistryError, Undecodable):
            raise
        except Exception as error:
            raise UnusableSchema(f"cannot be used ({type(error).__name__})") from error


def _read(reader: Reader | str, name: SchemaId, payload: bytes) -> bytes | str:
    if isinstance(reader, str):
        return reader
    if len(payload) > MAX_RECORD_BYTES:
        return TOO_LARGE
    try:
        text = reader(payload)
    except Undecodable as error:
        return str(error)
    except UnusableSchema as error:
        raise UnusableSchema(f"schema {name} {error}") from None
    except MemoryError:
        raise
    except Exception as error:
        # Readers use no network, so the fault is the record's. The libraries' own messages may quote it.
        return f"not a valid record of schema {name} ({type(error).__name__})"
    return text if len(text) <= MAX_RECORD_BYTES else TOO_LARGE
