"""A broker on loopback for one consumer process. Each topic has one partition, and a group is joined at once.

librdkafka's mock cluster shows neither fetches nor commits, delays each join, and cannot take a record back. This one
has no thread: it serves only while `serve` is called, so what it has seen never changes under its owner.
"""

import selectors
import socket
import struct
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import IO

from prismadv.evidence.probing.kafka.batches import Written, build_batch, read_batch, split_batches
from prismadv.evidence.probing.kafka.wire import APIS, Message, Request, read_request

HOST = "127.0.0.1"
_NO_SHARE = struct.pack(">hii", 0, 0, 0)
_EARLIEST = -2
_MAX_REQUEST_BYTES = 2**27
_SEND_SECONDS = 10


@dataclass
class _Batch:
    end: int
    content: bytes
    served: int = 0


@dataclass
class _Log:
    batches: list[_Batch] = field(default_factory=list)
    end: int = 0

    def append(self, batch: bytes, count: int) -> None:
        self.batches.append(_Batch(self.end + count, struct.pack(">q", self.end) + batch[8:]))
        self.end += count

    def at(self, offset: int) -> _Batch | None:
        return next((batch for batch in self.batches if batch.end > offset), None) if offset < self.end else None


@dataclass(eq=False)
class _Client:
    link: socket.socket
    unread: bytearray = field(default_factory=bytearray)
    waiting: tuple[Request, float] | None = None  # A fetch, and when it is due.


class Broker:
    def __init__(self, source: str, others: Sequence[str] = (), decode: Callable[[bytes], bytes] = bytes) -> None:
        """`decode` is applied to the value of each record that is `written`."""
        self._source, self._decode = source, decode
        self._logs: dict[str, _Log] = defaultdict(_Log, {name: _Log() for name in (source, *others)})
        self._listener = socket.create_server((HOST, 0))
        self._node = {"host": HOST, "port": self._listener.getsockname()[1]}
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ, self._accept)
        self._clients: list[_Client] = []
        self._commits: dict[tuple[str, str], int] = {}
        self._owners: dict[tuple[str, bool], tuple[str, _Client]] = {}
        self._members = 0
        self.address = f"{HOST}:{self._node['port']}"
        self.was_reached = False
        self.refused = ""  # The last request that could not be served.
        self.fetched: dict[str, int] = {}  # By topic, the offset that was last asked for.
        self.committed, self.committed_at = 0, time.monotonic()
        self.written: list[Written] = []

    @property
    def end(self) -> int:
        return self._logs[self._source].end

    @property
    def rereads(self) -> int:
        """How often the consumer has come back for a batch that it was given."""
        return max((batch.served - 1 for batch in self._logs[self._source].batches), default=0)

    def offer(self, records: Sequence[tuple[bytes, bytes]]) -> None:
        """These come in a fetch of their own."""
        self._logs[self._source].append(build_batch(records), len(records))

    def withdraw(self, end: int) -> None:
        """As compaction would: a consumer that comes back for these records gets the next ones."""
        log = self._logs[self._source]
        log.batches = [batch for batch in log.batches if batch.end > end or not batch.served]

    def watch(self, file: IO[bytes], read: Callable[[], bool]) -> None:
        """`serve` also calls `read` when the file has content, until that gives False."""
        self._selector.register(file, selectors.EVENT_READ, lambda: read() or self._selector.unregister(file))

    def serve(self, seconds: float) -> None:
        """Returns as soon as anything has happened."""
        for client in list(self._clients):
            if client.waiting and (client.waiting[1] <= time.monotonic() or self._has_news(client.waiting[0].body)):
                self._release(client)
        for key, _ in self._selector.select(seconds):
            key.data()

    def close(self) -> None:
        for client in self._clients:
            client.link.close()
        self._listener.close()
        self._selector.close()

    def _accept(self) -> None:
        client = _Client(self._listener.accept()[0])
        client.link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.link.settimeout(_SEND_SECONDS)
        self._clients.append(client)
        self._selector.register(client.link, selectors.EVENT_READ, lambda: self._receive(client))
        self.was_reached = True

    def _receive(self, client: _Client) -> None:
        try:
            if not (content := client.link.recv(2**18)):
                raise ConnectionResetError
            client.unread += content
            while len(client.unread) >= 4:
                if (end := 4 + int.from_bytes(client.unread[:4])) > _MAX_REQUEST_BYTES:
                    raise ValueError("TLS, or another protocol")
                if len(client.unread) < end:
                    break
                request = read_request(bytes(client.unread[4:end]))
                del client.unread[:end]
                self._handle(client, request)
        except ValueError as error:
            self.refused = str(error)
            self._drop(client)
        except OSError:
            self._drop(client)

    def _drop(self, client: _Client) -> None:
        if client in self._clients:
            self._clients.remove(client)
            self._leave({}, client)
            self._selector.unregister(client.link)
            client.link.close()

    def _handle(self, client: _Client, request: Request) -> None:
        self._release(client)  # Answers keep the order of their requests.
        if request.api.name == "fetch":
            self.fetched |= {t["name"]: part["offset"] for t in request.body["topics"] for part in t["partitions"]}
            client.waiting = request, time.monotonic() + request.body["wait"] / 1000 / 2
            return
        answer = getattr(self, f"_{request.api.name}")(request.body, client)
        if request.body.get("acks") != 0:
            client.link.sendall(request.answer(answer))

    def _has_news(self, fetch: Message) -> bool:
        return any(self._logs[t["name"]].at(part["offset"]) for t in fetch["topics"] for part in t["partitions"])

    def _release(self, client: _Client) -> None:
        def part(topic: str, asked: Message) -> Message:
            log = self._logs[topic]
            if batch := log.at(asked["offset"]):
                batch.served += 1
            return {"end": log.end, "stable": log.end, "records": batch and batch.content}

        if client.waiting:
            request, client.waiting = client.waiting[0], None
            try:
                client.link.sendall(request.answer(_each_partition(request.body, part)))
            except OSError:
                self._drop(client)

    def _agree(self, _: Message, __: _Client) -> Message:
        return {}

    def _versions(self, _: Message, __: _Client) -> Message:
        return {"apis": [{"key": key, "first": api.versions[0], "last": api.versions[-1]} for key, api in APIS.items()]}

    def _coordinator(self, _: Message, __: _Client) -> Message:
        return self._node

    def _metadata(self, request: Message, client: _Client) -> Message:
        names = [topic["name"] for topic in self._create(request, client)["topics"]] or list(self._logs)
        topics = [{"name": name, "partitions": [{"replicas": [0], "in_sync": [0]}]} for name in names]
        return {"brokers": [self._node], "cluster": "prismadv-probes", "topics": topics}

    def _create(self, request: Message, _: _Client) -> Message:
        for topic in request["topics"]:
            self._logs.setdefault(topic["name"], _Log())
        return request

    def _produce(self, request: Message, _: _Client) -> Message:
        def part(topic: str, given: Message) -> Message:
            offset = self._logs[topic].end
            for batch in split_batches(given["records"]):
                records = read_batch(topic, batch)
                self.written += [record._replace(value=self._decode(record.value)) for record in records]
                # A record that is put back for another try would come round for ever.
                if topic != self._source:
                    self._logs[topic].append(batch, len(records))
            return {"offset": offset}

        return _each_partition(request, part)

    def _list_offsets(self, request: Message, _: _Client) -> Message:
        return _each_partition(request, lambda t, p: {"offset": 0 if p["time"] == _EARLIEST else self._logs[t].end})

    def _commit(self, request: Message, _: _Client) -> Message:
        def part(topic: str, given: Message) -> Message:
            self._commits[request["group"], topic] = given["offset"]
            if topic == self._source and given["offset"] > self.committed:
                self.committed, self.committed_at = given["offset"], time.monotonic()
            return {}

        return _each_partition(request, part)

    def _committed(self, request: Message, _: _Client) -> Message:
        return _each_partition(request, lambda topic, _: {"offset": self._commits.get((request["group"], topic), 0)})

    def _enlist(self, request: Message, _: _Client) -> Message:
        return _each_partition(request, lambda *_: {})

    def _join(self, request: Message, client: _Client) -> Message:
        """Each member leads a group of its own. Of those that want the source, the first keeps its share."""
        self._members += 1
        member, protocol = request["member"] or f"member-{self._members}", request["protocols"][0]
        self._owners.setdefault((request["group"], self._source.encode() in protocol["wish"]), (member, client))
        members = [{"member": member, "wish": protocol["wish"]}]
        return request | {"generation": self._members, "protocol": protocol["name"], "leader": member} | {
            "member": member, "members": members
        }  # fmt: skip

    def _sync(self, request: Message, _: _Client) -> Message:
        share = next((given["share"] for given in request["shares"]), _NO_SHARE)
        owner = self._owners.get((request["group"], True))
        is_taken = owner and owner[0] != request["member"] and self._source.encode() in share
        return request | {"share": _NO_SHARE if is_taken else share}

    def _leave(self, _: Message, client: _Client) -> Message:
        self._owners = {group: owner for group, owner in self._owners.items() if owner[1] is not client}
        return {}


def _each_partition(request: Message, answer: Callable[[str, Message], Message]) -> Message:
    def parts(topic: Message) -> list[Message]:
        asked = topic.get("partitions") or [{"index": index} for index in topic.get("indexes", ())]
        return [{"index": part["index"], **answer(topic["name"], part)} for part in asked]

    return {"topics": [{"name": topic["name"], "partitions": parts(topic)} for topic in request["topics"]]}
