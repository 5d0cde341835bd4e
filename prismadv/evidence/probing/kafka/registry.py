"""A throwaway schema registry on loopback. It holds the writer's schema, and those that the consumer registers."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from prismadv.errors import InputError
from prismadv.evidence.probing.kafka.broker import HOST
from prismadv.evidence.probing.kafka.habits import Record
from prismadv.evidence.probing.kafka.session import SOURCE
from prismadv.tables.wire.encoder import Codec
from prismadv.tables.wire.errors import RegistryError, Undecodable
from prismadv.tables.wire.schemas import Bundle

_ID = re.compile(r"/schemas/ids/(\d{1,9})")
_SUBJECT = re.compile(r"/subjects/([^/]+)(/versions(/\w+)?)?")
_NOT_FOUND = {"error_code": 40401, "message": "Not found."}


class Registry:
    def __init__(self, schema: Path) -> None:
        try:
            text = schema.read_text(encoding="utf-8")
            self._writer = Codec(Bundle(_kind_of(schema, text), text))
        except Exception as error:  # Each format's parser has errors of its own.
            raise InputError(f"cannot use the schema {schema}: {error}") from error
        self._codecs = [self._writer]
        self._subjects = {f"{SOURCE}-value": 1}
        self._lock = Lock()

    def as_read(self, record: Record, number: int) -> Record:
        try:
            return dict(self._writer.as_read(record))
        except ValueError as error:
            raise InputError(f"record {number} of the sample does not fit the schema: {error}") from error

    def encode(self, record: Record) -> bytes:
        """Raises `ValueError` for what the format cannot carry."""
        return b"\0" + (1).to_bytes(4) + self._writer.write(record)

    def decode(self, value: bytes) -> bytes:
        """An output as JSON, if it is in a schema that is known here."""
        if value[:1] == b"\0" and 0 < (number := int.from_bytes(value[1:5])) <= len(self._codecs):
            with suppress(Undecodable, RegistryError, ValueError, LookupError):
                return self._codecs[number - 1].read(value[5:])
        return value

    @contextmanager
    def serving(self) -> Iterator[str]:
        """Gives its address."""
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                try:
                    found = answer(self.path, json.loads(body) if body else None)
                    status, content = 404 if found is None else 200, found or _NOT_FOUND
                except Exception as error:
                    status, content = 422, {"error_code": 42201, "message": f"Invalid schema: {error}"}
                self.send_response(status)
                self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
                self.end_headers()
                self.wfile.write(json.dumps(content).encode())

            do_POST = do_PUT = do_GET

            def log_message(self, *_: object) -> None:
                pass

        with ThreadingHTTPServer((HOST, 0), Handler) as server:
            Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield f"http://{HOST}:{server.server_port}"
            finally:
                server.shutdown()

    def _answer(self, address: str, body: Any) -> object:
        path, _, query = address.partition("?")
        path = path.rstrip("/")
        if found := _ID.fullmatch(path):
            return self._schema(int(found[1]), query)
        if path.startswith("/config"):
            return {"compatibilityLevel": "NONE", "compatibility": "NONE"}
        if path.startswith("/compatibility"):
            return {"is_compatible": True}
        if not (found := _SUBJECT.fullmatch(path)):
            return list(self._subjects) if path == "/subjects" else None
        subject = found[1]
        if body is not None:
            self._subjects[subject] = self._register(Bundle(body.get("schemaType") or "AVRO", body["schema"]))
        if subject not in self._subjects:
            return None
        if body is None and found[2] and not found[3]:
            return [1]
        number = self._subjects[subject]
        return {"subject": subject, "version": 1, "id": number, **(self._schema(number, query) or {})}

    def _register(self, bundle: Bundle) -> int:
        with self._lock:
            if bundle not in [codec.bundle for codec in self._codecs]:
                self._codecs.append(Codec(bundle))
            return [codec.bundle for codec in self._codecs].index(bundle) + 1

    def _schema(self, number: int, query: str) -> dict[str, str] | None:
        if not 0 < number <= len(self._codecs):
            return None
        codec = self._codecs[number - 1]
        text = (codec.descriptor if "format=serialized" in query else "") or codec.bundle.root
        return {"schema": text} | ({} if codec.bundle.kind == "AVRO" else {"schemaType": codec.bundle.kind})


def _kind_of(file: Path, text: str) -> str:
    if file.suffix == ".proto":
        return "PROTOBUF"
    root = json.loads(text)
    return "AVRO" if file.suffix == ".avsc" or isinstance(root, list) or "fields" in root else "JSON"
