"""Every request to the schema registry."""

import json
from collections.abc import Container, Mapping
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from uuid import UUID

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from prismadv.tables.wire.errors import RegistryError, Undecodable, UnusableSchema
from prismadv.tables.wire.framing import GlobalId, SchemaId
from prismadv.tables.wire.schemas import Bundle

MAX_REFERENCES = 1000
# The caller retries, and has other work in the meantime.
_DEFAULTS = {"timeout": 2, "max.retries": 0}
# No such subject, version or schema. Any other 404 comes from a wrong address or from a proxy.
_NOT_FOUND = {40401, 40402, 40403}
# What a registry may say to a route or a parameter that it lacks.
_NOT_OFFERED = {400, 404, 405, 422, 501}
_LARGEST_ID = 2**31 - 1


class _Refusal(RegistryError):
    def __init__(self, status: int, code: object) -> None:
        hints = {401: ": check the credentials", 403: ": check the permissions", 404: ": check its url"}
        super().__init__(f"the schema registry answered HTTP {status}{hints.get(status, '')}")
        self.status, self.code = status, code


class Registry:
    """Its errors never chain or quote the client's, which may hold an address with a password, or a token."""

    def __init__(self, properties: Mapping[str, object]) -> None:
        try:
            self._client = SchemaRegistryClient(_DEFAULTS | _with_separate_credentials(properties))
        except Exception as error:
            names_only = str(error).startswith(("Unrecognized properties", "Missing required"))
            problem = str(error) if names_only else f"check the url, credentials and files ({type(error).__name__})"
            raise RegistryError(f"the schema registry's properties are not valid: {problem}") from None
        self._is_apicurio = "/apis/ccompat/" in str(properties["url"])

    def fetch(self, schema_id: SchemaId, subject: str, *, root_only: Container[str] = ()) -> Bundle:
        """Schemas of the kinds in `root_only` come without their references."""
        if isinstance(schema_id, GlobalId):
            return self._by_global_id(schema_id.number)
        root = self._by_guid(schema_id) if isinstance(schema_id, UUID) else self._by_number(schema_id, subject)
        if root is None:
            raise Undecodable("is not in the registry")
        kind = root.get("schemaType") or "AVRO"
        return Bundle(kind, root["schema"], {} if kind in root_only else self._referred_to(root))

    def _by_number(self, number: int, subject: str) -> Any:
        """Each context counts from 1, and the subject tells the registry which is meant."""
        if not 0 < number <= _LARGEST_ID:
            return None
        path = f"schemas/ids/{number}"
        # A producer need not name its subjects after the topic, and ours may then be unknown or forbidden.
        return self._schema(path, {"subject": subject}, _NOT_OFFERED | {403}) or self._schema(path, {})

    def _by_guid(self, guid: UUID) -> Any:
        found = self._schema(f"schemas/guids/{guid}", {}, _NOT_OFFERED)
        if found is None:
            # Raises if the url is wrong. A registry that merely has no GUIDs must not let garbage stop a source.
            self._schema(f"schemas/ids/{_LARGEST_ID}", {})
        return found

    def _by_global_id(self, number: int) -> Bundle:
        """From Apicurio's own API, which stands beside the compatible one."""
        if not self._is_apicurio:
            raise UnusableSchema("needs Apicurio's url, which ends in /apis/ccompat/ and a version")
        path = f"ids/globalIds/{number}"
        if not 0 < number < 2**63 or (root := self._from_apicurio(path)) is None:
            raise Undecodable("is not in the registry")
        named: dict[str, str] = {}
        waiting = self._from_apicurio(f"{path}/references") or []
        for reference in waiting:
            if _is_new(reference["name"], named):
                parts = (reference.get("groupId") or "default", reference["artifactId"], reference["version"])
                path = "groups/{}/artifacts/{}/versions/{}".format(*(quote(part, safe="") for part in parts))
                named[reference["name"]] = json.dumps(_required(self._from_apicurio(path)))
                waiting.extend(self._from_apicurio(f"{path}/references") or ())
        return Bundle("AVRO", json.dumps(root), named)

    def _from_apicurio(self, path: str) -> Any:
        try:
            return self._get(f"../../registry/v2/{path}", {})
        except _Refusal as refusal:
            if refusal.status == refusal.code == 404:
                return None
            if refusal.status in _NOT_OFFERED:
                raise UnusableSchema(f"is not served by Apicurio's v2 API (HTTP {refusal.status})") from None
            raise

    def _referred_to(self, root: Any) -> dict[str, str]:
        named: dict[str, str] = {}
        waiting = [(root, reference) for reference in root.get("references") or ()]
        for parent, reference in waiting:
            if _is_new(reference["name"], named):
                subject = quote(_in_context_of(parent.get("subject") or "", reference["subject"]), safe="")
                path = f"subjects/{subject}/versions/{int(reference['version'])}"
                found = _required(self._schema(path, {"deleted": "true"}))
                named[reference["name"]] = found["schema"]
                waiting.extend((found, further) for further in found.get("references") or ())
        return named

    def _schema(self, path: str, query: dict[str, str], absent_if: Container[int] = ()) -> Any:
        try:
            found = self._get(path, query)
        except _Refusal as refusal:
            if refusal.status in absent_if or (refusal.status == 404 and refusal.code in _NOT_FOUND):
                return None
            raise
        if not isinstance(found, dict) or not isinstance(found.get("schema"), str):
            raise RegistryError("the schema registry's answer holds no schema: check its url")
        if found.get("schemaType") == "PROTOBUF" and "format" not in query:
            # The registry's own descriptor is the best, since it takes texts that protoc refuses.
            return self._schema(path, query | {"format": "serialized"}, _NOT_OFFERED) or found
        return found

    def _get(self, path: str, query: dict[str, str]) -> Any:
        """The client's own methods drop the answer's subject, and cache without bound and whatever the format."""
        try:
            return self._client._rest_client.get(path, query)
        except SchemaRegistryError as error:
            raise _Refusal(error.http_status_code, error.error_code) from None
        except Exception as error:
            raise RegistryError(f"no usable answer from the schema registry ({type(error).__name__})") from None


def _is_new(name: str, named: Mapping[str, str]) -> bool:
    if name not in named and len(named) == MAX_REFERENCES:
        raise UnusableSchema(f"has more than {MAX_REFERENCES} references")
    return name not in named


def _required(referred_to: Any) -> Any:
    if referred_to is None:
        raise UnusableSchema("refers to one that is not in the registry")
    return referred_to


def _in_context_of(parent: str, subject: str) -> str:
    """A subject in a context is written `:.context:name`. A reference that names none stays in its parent's."""
    if parent.startswith(":.") and not subject.startswith(":."):
        return f":{parent.split(':')[1]}:{subject}"
    return subject


def _with_separate_credentials(properties: Mapping[str, object]) -> dict[str, Any]:
    """The HTTP library logs each address that it requests."""
    result: dict[str, Any] = dict(properties)
    if isinstance(urls := result.get("url"), str):
        addresses = [urlsplit(url.strip()) for url in urls.split(",")]
        if (first := addresses[0]).username:
            result.setdefault("basic.auth.user.info", f"{unquote(first.username)}:{unquote(first.password or '')}")
        result["url"] = ",".join(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl() for url in addresses)
    return result
