"""Running Helm on the chart, and reading what it renders."""

import json
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import yaml

from tests.support.tools import tool

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "prismadv"
EVERYTHING = yaml.safe_load(Path(__file__).with_name("everything.yaml").read_text())
SERVICES = ("generator", "validator", "optimizer")


def helm(*arguments, values=None, kubeconfig=os.devnull):
    """Helm sees none of the user's own clusters and settings."""
    with tempfile.TemporaryDirectory() as home:
        command = [tool("helm"), *map(str, arguments), *([] if values is None else ["--values", "-"])]
        environment = {"HOME": home, "KUBECONFIG": str(kubeconfig)}
        return subprocess.run(command, input=json.dumps(values), env=environment, capture_output=True, text=True)


def succeeded(run):
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def render(values=None, release="gate", namespace="data"):
    """The objects by kind and service; the service is None for those of the whole release."""
    text = succeeded(helm("template", release, CHART, "--namespace", namespace, values=values))
    objects = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    return {(item["kind"], item["metadata"]["labels"].get("app.kubernetes.io/component")): item for item in objects}


def pod(objects, service):
    return objects["StatefulSet" if service == "validator" else "Deployment", service]["spec"]["template"]["spec"]


def variables(objects, service):
    return {variable["name"]: variable.get("value") for variable in pod(objects, service)["containers"][0]["env"]}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
