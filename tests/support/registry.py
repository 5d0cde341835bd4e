"""A schema registry on loopback, with the part of the REST API that confluent-kafka's serializers use."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from prismadv.stream.decoding import RegistryDecoder

CONTEXT = SerializationContext("source", MessageField.VALUE)
CONF = {"subject.name.strategy": topic_subject_name_strategy}


def frame(number, payload=b"\2"):
    return b"\0" + number.to_bytes(4) + payload


def decode(registry, *values, headers=None, **properties):
    texts = RegistryDecoder({"url": registry.url} | properties).to_json("source", values, headers)
    return [json.loads(text) if isinstance(text, bytes) else text for text in texts]


def record_of(name="Row", **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.reads.append(self.path)
        self.server.authorization = self.headers["Authorization"]
        self.server.answering.wait()
        self.reply(*self.server.answer(self.path))

    def do_POST(self):
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.reply(200, self.server.register(unquote(urlsplit(self.path).path.split("/")[2]), schema))

    def reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class LocalRegistry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.client = SchemaRegistryClient({"url": self.url})
        self.schemas, self.subjects, self.reads, self.failure = [], {}, [], None
        self.answering = threading.Event()
        self.answering.set()

    def handle_error(self, *_):
        """A client that timed out has hung up."""

    def register(self, subject, schema):
        if schema not in self.schemas:
            self.schemas.append(schema)
        number, versions = self.schemas.index(schema) + 1, self.subjects.setdefault(subject, [])
        if number not in versions:
            versions.append(number)
        names = {"id": number, "guid": str(UUID(int=number)), "subject": subject}
        return {**schema, **names, "version": versions.index(number) + 1}

    def framed(self, kind, text, payload, subject="source-value", **more):
        """A record whose schema or payload Python's serializers would not write."""
        return frame(self.register(subject, {"schemaType": kind, "schema": text, **more})["id"], payload)

    def answer(self, address):
        if self.failure:
            return self.failure, {"error_code": self.failure, "message": f"refused {self.authorization}"}
        url = urlsplit(address)
        match [unquote(part) for part in url.path.split("/")[1:]]:
            case ["schemas", "ids", number] if 0 < int(number) <= len(self.schemas):
                found = dict(self.schemas[int(number) - 1])
            case ["schemas", "guids", guid] if 0 < UUID(guid).int <= len(self.schemas):
                found = dict(self.schemas[UUID(guid).int - 1])
            case ["schemas", "ids" | "guids", _]:
                return 404, {"error_code": 40403, "message": "Schema not found"}
            case ["subjects", subject, "versions", version] if subject in self.subjects:
                found = self.register(subject, self.schemas[self.subjects[subject][int(version) - 1] - 1])
            case ["subjects", *_]:
                return 404, {"error_code": 40401, "message": "Subject not found"}
            case _:
                return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        if found.get("schemaType") == "AVRO":
            del found["schemaType"]
        elif found.get("schemaType") == "PROTOBUF" and parse_qs(url.query).get("format") != ["serialized"]:
            # Python's serializer registers a descriptor, and only this format gives it back.
            found["schema"] = found["schema"] if " " in found["schema"] else 'syntax = "proto3";'
        return 200, found

    def avro(self, schema, record, references=()):
        schema = Schema(json.dumps(schema), "AVRO", list(references))
        return AvroSerializer(self.client, schema, conf=CONF)(record, CONTEXT)

    def json(self, schema, record, references=()):
        schema = Schema(json.dumps(schema), "JSON", list(references))
        return JSONSerializer(schema, self.client, conf=CONF | {"validate": False})(record, CONTEXT)

    def protobuf(self, message):
        return ProtobufSerializer(type(message), self.client, CONF)(message, CONTEXT)


def serve_registry():
    with LocalRegistry() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()
