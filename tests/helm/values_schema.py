"""The chart's values schema, with each service's settings taken from its class.

`python -m tests.helm.values_schema` writes it.
"""

import json
from pathlib import Path

from prismadv.documents import NAME_PATTERN
from prismadv.model.settings import ModelSettings
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.optimizer.settings import OptimizerSettings
from prismadv_services.storage.location import StorageSettings

FILE = Path(__file__).parents[2] / "helm" / "prismadv" / "values.schema.json"


def _record(*required, **properties):
    schema = {"type": "object", "additionalProperties": False, "properties": properties}
    return schema | ({"required": list(required)} if required else {})


def _whole(**properties):
    return _record(*properties, **properties)


def _mapping(values, names=None):
    return {"type": "object", "additionalProperties": values} | ({"propertyNames": names} if names else {})


def _list(items):
    return {"type": "array", "items": items}


def _text(pattern):
    return {"type": "string", "pattern": f"^({pattern})$"}


def _integer(minimum, maximum=None):
    return {"type": "integer", "minimum": minimum} | ({"maximum": maximum} if maximum else {})


def _settings(model, without):
    schema = model.model_json_schema()

    def inline(node):
        if not isinstance(node, dict):
            return [inline(item) for item in node] if isinstance(node, list) else node
        if "$ref" in node:
            return inline(schema["$defs"][node["$ref"].rpartition("/")[2]])
        if "anyOf" in node and len(options := [item for item in node["anyOf"] if item != {"type": "null"}]) == 1:
            return inline(options[0])
        kept = {key: inline(value) for key, value in node.items() if key not in ("title", "default", "format")}
        return kept | ({"additionalProperties": False} if "patternProperties" in node else {})

    return _record(**{name: inline(field) for name, field in schema["properties"].items() if name not in without})


_BOOLEAN, _STRING, _OBJECT = {"type": "boolean"}, {"type": "string"}, {"type": "object"}
_SCALAR = {"type": ["string", "number", "boolean"]}
_LABELS = _mapping(_STRING)
_PORT = _integer(1024, 65535)
_OBJECT_NAME = "[a-z0-9]([a-z0-9.-]*[a-z0-9])?"
_OPTIONAL_NAME = _text(f"|{_OBJECT_NAME}")
_SIZE = _text("[1-9][0-9]*(Mi|Gi)")
_SECRET = _whole(name=_text(_OBJECT_NAME), key=_text("[A-Za-z0-9._-]+"))
_PROPERTY = _text("[A-Za-z0-9][A-Za-z0-9._-]*")
# These would stand in the pod's environment for all to read.
_SECRET_PROPERTY = r"(password|secret|passphrase|key\.pem|user\.info|\.token)$"
_PEERS = _list(
    _record(podSelector=_OBJECT, namespaceSelector=_OBJECT, ipBlock=_OBJECT) | {"minProperties": 1},
)
_EGRESS = _list(_record(to=_PEERS, ports=_list(_OBJECT)))
_SECURITY = {"runAsNonRoot": _BOOLEAN, "runAsUser": _integer(0), "runAsGroup": _integer(0)} | dict.fromkeys(
    ["seccompProfile", "appArmorProfile", "seLinuxOptions"], _OBJECT
)
# The memory limit and the network policy depend on these, so each has a value of its own.
_OWN_SPARK_PROPERTIES = ["spark.driver.memory", "spark.driver.port", "spark.driver.blockManager.port", "spark.master"]
_CLIENT = {
    "properties": _mapping(_SCALAR, _PROPERTY | {"not": {"pattern": _SECRET_PROPERTY}}),
    "secretProperties": _mapping(_SECRET, _PROPERTY),
    "secretFiles": _mapping(_SECRET, _PROPERTY),
}


def _service(*required, **own):
    amounts = {"cpu": {"type": ["string", "number"], "pattern": r"^([0-9]+m|[0-9]+(\.[0-9]+)?)$"}, "memory": _SIZE}
    amounts["ephemeral-storage"] = _SIZE
    return _record(
        *("resources", "tmpSize", "terminationSeconds", "maxUnavailable", *required),
        **own,
        resources=_whole(requests=_record(**amounts), limits=_record("memory", **amounts)),
        tmpSize=_SIZE,
        terminationSeconds=_integer(1),
        maxUnavailable={"type": ["integer", "string"], "minimum": 0, "pattern": "^(100|[0-9]{1,2})%$"},
        kafka=_record(**_CLIENT),
        egress=_EGRESS,
        env=_list(_record("name", name=_STRING, value=_STRING, valueFrom=_OBJECT)),
        envFrom=_list(_record(prefix=_STRING, secretRef=_OBJECT, configMapRef=_OBJECT)),
        volumes=_list(_OBJECT),
        volumeMounts=_list(_OBJECT),
        podAnnotations=_LABELS,
        podLabels=_LABELS,
        nodeSelector=_LABELS,
        tolerations=_list(_OBJECT),
        affinity=_record(nodeAffinity=_OBJECT, podAffinity=_OBJECT, podAntiAffinity=_OBJECT),
        priorityClassName=_OPTIONAL_NAME,
    )


def values_schema():
    shared = StorageSettings.model_json_schema()["properties"]
    model = _whole(
        name=_text(r"\S*"),
        apiKey={"anyOf": [_SECRET, _record()]},
        settings=_settings(ModelSettings, {"name", "api_key", "api_key_file"}),
    )
    values = _whole(
        image=_whole(
            repository=_text(r"[^\s@]+"),
            tag=_text("[A-Za-z0-9_.-]*"),
            digest=_text("|sha256:[0-9a-f]{64}"),
            pullPolicy={"enum": ["Always", "IfNotPresent", "Never"]},
            pullSecrets=_list(_text(_OBJECT_NAME)),
        ),
        owners=_mapping(_list(_text("[A-Za-z0-9._-]{1,249}")) | {"minItems": 1}, {"pattern": NAME_PATTERN}),
        kafka=_whole(
            broker=_text(r"\S+"),
            topicPrefix=_text(shared["topic_prefix"]["pattern"][1:-1]),
            replicationFactor=_integer(0, 32767),
            reachSeconds={"type": "number", "exclusiveMinimum": 0, "maximum": 60},
            **_CLIENT,
        ),
        schemaRegistry=_whole(**_CLIENT),
        storage=_whole(existingClaim=_OPTIONAL_NAME, url=_text(r"|[a-z0-9]+://\S+"))
        | {"anyOf": [{"properties": {name: {"const": ""}}} for name in ("existingClaim", "url")]},
        model=model,
        proposer=model,
        spark=_whole(
            heapPercent=_integer(10, 90),
            cores=_integer(1),
            conf=_mapping(_SCALAR, _text(r"spark\.[A-Za-z0-9._-]+") | {"not": {"enum": _OWN_SPARK_PROPERTIES}}),
            master=_text(r"|spark://\S+:[0-9]+"),
            scratch=_whole(existingClaim=_OPTIONAL_NAME, path=_text(r"/\S+")),
            peers=_PEERS,
            driverPort=_PORT,
            blockManagerPort=_PORT,
        ),
        validator=_service(
            *("replicas", "autoscaling"),
            replicas=_integer(0),
            autoscaling=_whole(
                enabled=_BOOLEAN, minReplicas=_integer(1), maxReplicas=_integer(1), cpuPercent=_integer(1)
            ),
            settings=_settings(ValidatorSettings, {*shared, "instance"}),
        ),
        generator=_service(),
        optimizer=_service(settings=_settings(OptimizerSettings, shared)),
        log=_whole(level={"enum": shared["log_level"]["enum"]}, format={"enum": shared["log_format"]["enum"]}),
        http=_whole(host=_text("[0-9a-fA-F.:]+"), port=_PORT),
        serviceAccount=_whole(existing=_OPTIONAL_NAME, annotations=_LABELS),
        podSecurityContext=_record(
            **_SECURITY,
            fsGroup=_integer(0),
            fsGroupChangePolicy={"enum": ["Always", "OnRootMismatch"]},
            supplementalGroups=_list(_integer(0)),
            sysctls=_list(_OBJECT),
        ),
        securityContext=_record(
            **_SECURITY,
            readOnlyRootFilesystem=_BOOLEAN,
            allowPrivilegeEscalation=_BOOLEAN,
            privileged=_BOOLEAN,
            capabilities=_record(add=_list(_STRING), drop=_list(_STRING)),
        ),
        disruptionBudgets=_whole(enabled=_BOOLEAN),
        networkPolicy=_whole(enabled=_BOOLEAN, metricsFrom=_PEERS, egress=_EGRESS),
        serviceMonitor=_whole(enabled=_BOOLEAN, labels=_LABELS, interval=_text("[1-9][0-9]*[sm]")),
        prometheusRule=_whole(enabled=_BOOLEAN, labels=_LABELS),
        dashboard=_whole(enabled=_BOOLEAN, labels=_LABELS),
    )
    # Helm adds this to a chart that is another's dependency.
    values["properties"]["global"] = _OBJECT
    return {"$schema": "http://json-schema.org/draft-07/schema#", **values}


if __name__ == "__main__":
    FILE.write_text(json.dumps(values_schema(), indent=2) + "\n")
