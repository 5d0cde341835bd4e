import json
import re
import shlex

import pytest
import yaml

from tests.helm.chart import CHART, EVERYTHING, SERVICES, helm, pod, render, succeeded, variables
from tests.helm.values_schema import FILE, values_schema


@pytest.fixture(scope="module")
def defaults():
    return render()


@pytest.fixture(scope="module")
def everything():
    return render(EVERYTHING)


@pytest.mark.parametrize("values", [None, EVERYTHING], ids=["defaults", "everything"])
def test_strict_lint_passes(values):
    succeeded(helm("lint", "--strict", CHART, values=values))


def test_the_schema_follows_the_services_settings():
    assert json.loads(FILE.read_text()) == values_schema(), "run: python -m tests.helm.values_schema"


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ("{replicas: 2}", "replicas"),
        ("validator: {settings: {batch_row: 5}}", "batch_row"),
        ("validator: {settings: {batch_rows: 0}}", "batch_rows"),
        ("validator: {settings: {engine: flink}}", "engine"),
        ("validator: {settings: {instance: same}}", "instance"),
        ("validator: {resources: {limits: {memory: 1Gi}}}", "Spark needs a heap"),
        ("validator: {autoscaling: {enabled: true, minReplicas: 9}}", "minReplicas"),
        ("optimizer: {replicas: 2}", "replicas"),
        ("optimizer: {settings: {sifta: {round: 1}}}", "round"),
        ("securityContext: {readOnlyRootFileSystem: true}", "readOnlyRootFileSystem"),
        ("http: {port: 70000}", "port"),
        ("owners: {a.b: [orders]}", "a.b"),
        ("kafka: {properties: {sasl.password: plain}}", "sasl.password"),
        ("model: {name: m, apiKey: plain}", "apiKey"),
        ("model: {name: m, settings: {api_key: plain}}", "api_key"),
        ("storage: {existingClaim: shared, url: 's3://bucket'}", "storage"),
        ("spark: {conf: {spark.driver.memory: 9g}}", "spark.driver.memory"),
        ("spark: {master: 'spark://m:7077', peers: [podSelector: {}]}", "scratch.existingClaim"),
        ("spark: {master: 'spark://m:7077', scratch: {existingClaim: s}}", "spark.peers"),
    ],
)
def test_bad_values_are_refused_by_name(values, named):
    run = helm("template", CHART, values=yaml.safe_load(values))
    assert run.returncode != 0
    assert named in run.stderr


@pytest.mark.parametrize("service", SERVICES)
def test_pods_are_hardened_by_default(defaults, service):
    spec = pod(defaults, service)
    assert spec["securityContext"]["runAsNonRoot"]
    assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    assert spec["enableServiceLinks"] is spec["automountServiceAccountToken"] is False
    assert {("NetworkPolicy", service), ("PodDisruptionBudget", service)} <= defaults.keys()


def test_one_generator_and_one_optimizer_run_and_no_generator_without_owners(defaults, everything):
    for service in ("generator", "optimizer"):
        spec = everything["Deployment", service]["spec"]
        assert (spec["replicas"], spec["strategy"]) == (1, {"type": "Recreate"})
    assert defaults["Deployment", "generator"]["spec"]["replicas"] == 0


def test_each_service_gets_only_its_own_secrets(everything):
    def secrets(service):
        (volume,) = (volume for volume in pod(everything, service)["volumes"] if volume["name"] == "secrets")
        return {source["secret"]["name"] for source in volume["projected"]["sources"]} - {"kafka-ca"}

    assert secrets("validator") == {"kafka-user", "registry"}
    assert secrets("generator") == {"generator-user", "model"}
    assert secrets("optimizer") == {"kafka-user", "model", "proposer"}
    assert not [name for name in variables(everything, "validator") if "MODEL" in name or "PROPOSER" in name]


def test_the_heap_follows_the_limit_and_the_embedded_engine_needs_none():
    values = {"validator": {"resources": {"limits": {"memory": "8Gi"}}}, "spark": {"heapPercent": 75}}
    assert variables(render(values), "validator")["PYSPARK_SUBMIT_ARGS"].startswith("--driver-memory 6144m ")
    small = {"settings": {"engine": "embedded"}, "resources": {"limits": {"memory": "512Mi"}}}
    assert not [name for name in variables(render({"validator": small}), "validator") if "SPARK" in name]


def test_spark_workers_may_reach_the_drivers_ports(everything):
    arguments = shlex.split(variables(everything, "validator")["PYSPARK_SUBMIT_ARGS"])
    ports = {int(argument.partition("=")[2]) for argument in arguments if ".port=" in argument}
    policy, peers = everything["NetworkPolicy", "validator"]["spec"], EVERYTHING["spark"]["peers"]
    (rule,) = (rule for rule in policy["ingress"] if rule["from"] == peers)
    assert {port["port"] for port in rule["ports"]} == ports == {7078, 7079}
    assert {"to": peers} in policy["egress"]
    assert len(everything["NetworkPolicy", "generator"]["spec"]["ingress"]) == 1


def test_with_no_metrics_peers_nobody_is_admitted():
    assert "ingress" not in render({"networkPolicy": {"metricsFrom": []}})["NetworkPolicy", "validator"]["spec"]


def test_validators_in_two_namespaces_have_different_instances(defaults):
    instances = {variables(objects, "validator")["PRISMADV_INSTANCE"] for objects in (defaults, render(namespace="b"))}
    assert len(instances) == 2


def test_monitoring_carries_the_files_unchanged(everything):
    assert everything["PrometheusRule", None]["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert everything["ConfigMap", None]["data"]["prismadv.json"] == (CHART / "files/dashboard.json").read_text()


@pytest.mark.parametrize("release", ["gate", "prismadv", "1.a", "x" * 53])
def test_the_alerts_find_the_validators_job_whatever_the_release_is_called(release):
    objects = render({"serviceMonitor": {"enabled": True}}, release)
    monitor, service = objects["ServiceMonitor", None]["spec"], objects["Service", "validator"]["metadata"]
    assert monitor["selector"]["matchLabels"].items() <= service["labels"].items()
    assert "jobLabel" not in monitor
    assert re.fullmatch("[a-z][a-z0-9-]{1,51}", service["name"])
    patterns = re.findall(r'job=~"([^"]+)"', (CHART / "files/alerts.yaml").read_text())
    assert patterns
    assert all(re.fullmatch(pattern, service["name"]) for pattern in patterns if "optimizer" not in pattern)
