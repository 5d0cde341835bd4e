"""Records that a topic cannot take: the stub that stands in for one, and the way back to the original."""

import hashlib
import io
import re
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, Literal, NamedTuple

import fsspec
import orjson
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from pydantic import Field, ValidationError

from prismadv.documents import Document
from prismadv.errors import BrokerError, InputError, first_problem
from prismadv.stream.events import Source
from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors
from prismadv_services.kafka.batching import Record, SourceBatch, as_record
from prismadv_services.storage.location import StorageError, replace_file, storage_errors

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
        try:
            return cls.model_validate_json(message.value() or b"")
        except ValidationError as error:
            where = f"offset {message.offset()} of {message.topic()}"
            raise InputError(f"{where} is not a stub that this release can read: {first_problem(error)}") from error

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
    with storage_errors("cannot save records that are set aside"):
        files, root = fsspec.url_to_fs(storage.rstrip("/"))
        replace_file(files, f"{root}/{name}", content)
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
    if wanted:
        take(_in_source(cluster, group, stubs[0], min(wanted), max(wanted)))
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
    with storage_errors("cannot read records that were set aside"):
        try:
            with fsspec.open(f"{storage.rstrip('/')}/{name}") as file:
                content = file.read()
        except FileNotFoundError:
            return
    if hashlib.sha256(content).hexdigest()[:16] not in name:
        return
    for line in map(orjson.loads, io.BytesIO(content)):
        if line["format"] != 1:
            raise StorageError(f"{name} is in a format that this release cannot read")
        own = [(header, _bytes(text)) for header, text in line["headers"]]
        record = (_bytes(line["value"]), _bytes(line["key"]), line["timestamp"], own, line["offset"])
        yield Original(record, line["flaw"])


def _in_source(cluster: Cluster, group: str, stub: Stub, first: int, last: int) -> Iterator[Original]:
    if stub.partition >= cluster.partition_counts().get(stub.source, 0):
        return
    fixed: dict[str, Any] = {"enable.partition.eof": True, "auto.offset.reset": "earliest"}
    with (
        broker_errors(f"cannot read {stub.source}"),
        closing(Consumer(cluster.consumer_config(group, {"queued.max.messages.kbytes": 16_384}) | fixed)) as consumer,
    ):
        consumer.assign([TopicPartition(stub.source, stub.partition, first)])
        deadline = time.monotonic() + REQUEST_SECONDS
        while (message := consumer.poll(max(deadline - time.monotonic(), 0))) is not None:
            if (error := message.error()) is not None:
                if error.code() == KafkaError._PARTITION_EOF:
                    return
                raise KafkaException(error)
            yield Original(*as_record(message))
            if (message.offset() or 0) >= last:
                return
    raise BrokerError(f"cannot read {stub.source}: nothing came for {REQUEST_SECONDS:.0f} s")


def _digest(record: Record) -> str:
    digest = hashlib.sha256()
    for part in (record[1], record[0]):
        digest.update(b"-" if part is None else b"%d:%b" % (len(part), part))
    return digest.hexdigest()


def _text(content: bytes | None) -> str | None:
    return None if content is None else b64encode(content).decode()


def _bytes(text: str | None) -> bytes | None:
    return None if text is None else b64decode(text)
