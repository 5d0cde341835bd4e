import pytest

from tests.helm.api_server import api_server
from tests.helm.chart import CHART, EVERYTHING, SERVICES, helm, pod, render, succeeded

_OPTIONAL = [
    "/apis/autoscaling/v2/namespaces/data/horizontalpodautoscalers",
    "/apis/monitoring.coreos.com/v1/namespaces/data/servicemonitors",
    "/apis/monitoring.coreos.com/v1/namespaces/data/prometheusrules",
    "/api/v1/namespaces/data/configmaps",
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kubernetes")) as server:
        for kind in ("ServiceMonitor", "PrometheusRule"):
            server.define("monitoring.coreos.com", kind)
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        server.send("/api/v1/namespaces", {"metadata": {"name": "data", "labels": labels}})
        yield server


def test_the_chart_installs_upgrades_and_rolls_back(cluster):
    def run(*arguments, values=None):
        return succeeded(helm(*arguments, "--namespace", "data", values=values, kubeconfig=cluster.kubeconfig))

    def state():
        apps = "/apis/apps/v1/namespaces/data"
        validator = cluster.send(f"{apps}/statefulsets/prismadv-gate-validator")["spec"]
        generator = cluster.send(f"{apps}/deployments/prismadv-gate-generator")["spec"]
        optional = [len(cluster.send(path)["items"]) for path in _OPTIONAL]
        return validator["template"], generator["replicas"], optional

    assert "No task can be registered yet" in run("install", "gate", CHART)
    installed = state()
    assert installed[1:] == (0, [0, 0, 0, 0])

    assert "No task can be registered yet" not in run("upgrade", "gate", CHART, values=EVERYTHING)
    upgraded = state()
    assert upgraded[0]["spec"]["containers"][0]["image"].startswith("team/prismadv:")
    assert upgraded[1:] == (1, [1, 1, 1, 1])

    run("rollback", "gate", 1)
    assert state() == installed

    run("uninstall", "gate")
    assert cluster.send("/apis/apps/v1/namespaces/data/statefulsets")["items"] == []


def test_the_restricted_pod_security_level_admits_each_pod(cluster):
    cluster.send("/api/v1/namespaces/data/serviceaccounts", {"metadata": {"name": "own"}})
    cluster.send("/apis/scheduling.k8s.io/v1/priorityclasses", {"metadata": {"name": "high"}, "value": 1})
    objects = render(EVERYTHING | {"serviceAccount": {"existing": "own"}})
    pods = "/api/v1/namespaces/data/pods?fieldValidation=Strict"
    for service in SERVICES:
        cluster.send(pods, {"metadata": {"name": service}, "spec": pod(objects, service)})
    unhardened = pod(objects, "validator") | {"securityContext": {}}
    assert cluster.request(pods, {"metadata": {"name": "root"}, "spec": unhardened})[0] == 403
