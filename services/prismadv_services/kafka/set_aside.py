"""Records that a topic cannot take: the stub that stands in for one, and the way back to the original."""

import hashlib
import io
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Literal, NamedTuple

import orjson
from confluent_kafka import Message
from pydantic import Field

from prismadv.documents import Document
from prismadv.errors import validation_errors
from prismadv.stream.events import Source
from prismadv.stream.kafka import Cluster
from prismadv_services.kafka.batching import Record, SourceBatch, as_record
from prismadv_services.kafka.scan import open_reader, read_spans
from prismadv_services.storage.location import StorageError, read_stored, write_stored

# How the reason begins for a record that is in quarantine only because it could not be delivered.
SET_ASIDE = "set aside"

# A stub supplies the name, so it must not be able to point anywhere else.
_FILE = re.compile(r"aside/[A-Za-z0-9._-]+@[0-9]+-[0-9]+-[0-9a-f]{16}\.jsonl")


class Stub(Document):
    """The value of a record that stands in for another."""

    format: Literal[1] = 1
    source: Source
    partition: int = Field(ge=0)
    offset: int = Field(ge=0)
    timestamp: int
    size: int = Field(description="Of the key and the value, in bytes.")
    sha256: str = Field(description="Of the key and the value: a topic that was made anew reuses its offsets.")
    cause: str
    stored: str | None = Field(None, description="The file under the storage location that holds a copy.")

    @classmethod
    def of(cls, batch: SourceBatch, record: Record, cause: str, stored: str | None) -> "Stub":
        value, key, timestamp, _, offset = record
        position = {"source": batch.source, "partition": batch.partition, "offset": offset, "timestamp": timestamp}
        content = {"size": len(value or b"") + len(key or b""), "sha256": _digest(record)}
        return cls.model_validate(position | content | {"cause": cause, "stored": stored})

    @classmethod
    def read(cls, message: Message) -> "Stub":
        where = f"offset {message.offset()} of {message.topic()}"
        with validation_errors(f"{where} is not a stub that this release can read"):
            return cls.model_validate_json(message.value() or b"")

    def record(self) -> Record:
        """With a key and the present time, which any topic takes."""
        key = f"{self.source}:{self.partition}:{self.offset}".encode()
        return self.model_dump_json(exclude_none=True).encode(), key, 0, [], self.offset


class Original(NamedTuple):
    record: Record
    # Why this is not the whole record, if it is not.
    flaw: str | None = None
    # Then `record` has no value, key or headers.
    is_gone: bool = False


def store(storage: str, batch: SourceBatch, records: Sequence[Record]) -> str:
    """Returns the file's name. One file takes them all, as a transaction may set thousands aside."""
    lines = (
        {"format": 1, "offset": offset, "timestamp": timestamp, "key": _text(key), "value": _text(value)}
        | {"headers": [[name, _text(content)] for name, content in own], "flaw": batch.flaws.get(offset)}
        for value, key, timestamp, own, offset in records
    )
    content = b"".join(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE) for line in lines)
    name = f"aside/{batch.source}@{batch.partition}-{records[0][4]}-{hashlib.sha256(content).hexdigest()[:16]}.jsonl"
    write_stored(storage, name, content)
    return name


def fetch(stubs: Sequence[Stub], storage: str | None, cluster: Cluster, group: str) -> dict[int, Original]:
    """By offset, for the stubs of one batch. An outage raises, as it does not say that a record is gone."""
    wanted, found = {stub.offset: stub for stub in stubs}, dict[int, Original]()

    def take(originals: Iterator[Original]) -> None:
        for original in originals:
            if (stub := wanted.get(original.record[4])) and stub.sha256 == _digest(original.record):
                found[wanted.pop(stub.offset).offset] = original

    outage: StorageError | None = None
    for name in {stub.stored for stub in stubs}:
        try:
            if storage and name and _FILE.fullmatch(name):
                take(_stored(storage, name))
        except StorageError as error:
            outage = error
    if wanted and stubs[0].partition < cluster.partition_counts().get(stubs[0].source, 0):
        spans = {(stubs[0].source, stubs[0].partition): range(min(wanted), max(wanted) + 1)}
        with closing(open_reader(cluster, group, rewinds=True)) as reader:
            take(Original(*as_record(message)) for message in read_spans(reader, spans))
    if wanted and outage:
        raise outage
    return found | {offset: _gone(stub, storage) for offset, stub in wanted.items()}


def _gone(stub: Stub, storage: str | None) -> Original:
    if stub.stored is None:
        copy = "no copy was saved"
    else:
        copy = f"its copy {stub.stored} " + ("is missing or damaged" if storage else "needs PRISMADV_STORAGE")
    return Original((None, None, stub.timestamp, [], stub.offset), f"it is gone from {stub.source}, and {copy}", True)


def _stored(storage: str, name: str) -> Iterator[Original]:
    content = read_stored(storage, name, "records that were set aside")
    if content is None or hashlib.sha256(content).hexdigest()[:16] not in name:
        return
    for line in map(orjson.loads, io.BytesIO(content)):
        if line["format"] != 1:
            raise StorageError(f"{name} is in a format that this release cannot read")
        own = [(header, _bytes(text)) for header, text in line["headers"]]
        record = (_bytes(line["value"]), _bytes(line["key"]), line["timestamp"], own, line["offset"])
        yield Original(record, line["flaw"])


def _digest(record: Record) -> str:
    digest = hashlib.sha256()
    for part in (record[1], record[0]):
        digest.update(b"-" if part is None else b"%d:%b" % (len(part), part))
    return digest.hexdigest()


def _text(content: bytes | None) -> str | None:
    return None if content is None else b64encode(content).decode()


def _bytes(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text)
