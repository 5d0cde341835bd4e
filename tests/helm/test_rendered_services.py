import json
import os
import shlex
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest

from prismadv.model.settings import ModelSettings
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.optimizer.settings import OptimizerSettings
from tests.helm.chart import EVERYTHING, SERVICES, free_ports, pod, render
from tests.helm.container import Container
from tests.support.gate import rows
from tests.support.kafka import eventually
from tests.support.spark_cluster import standalone_cluster
from tests.support.tools import tool

_SECRETS = {
    "kafka-user": {"name": "gate", "password": "kafka-secret\n"},
    "kafka-ca": {"ca.crt": "a certificate"},
    "registry": {"user": "gate:registry-secret"},
    "model": {"key": "model-secret"},
    "proposer": {"key": "proposer-secret"},
}


def _container(values, service, folder, image):
    return Container(f"prismadv-gate-{service}-0", pod(render(values), service), folder, image, _SECRETS)


def _arguments_of_descendants(process):
    listing = subprocess.run([tool("ps"), "-A", "-ww", "-o", "pid=,ppid=,args="], capture_output=True, text=True).stdout
    rows = [line.split() for line in listing.splitlines()]

    def below(parent):
        return [word for pid, ppid, *words in rows if ppid == parent for word in (*words, *below(pid))]

    return below(str(process.pid))


def test_the_rendered_environment_gives_the_settings_that_the_values_ask_for(tmp_path, image):
    odd = 'it\'s "$(HOME)" $$'
    values = EVERYTHING | {
        "validator": {"settings": {"batch_bytes": 2**25, "keep_share": 0, "mask_values": True}},
        "optimizer": {"settings": {"sifta": {"rounds": 7}}},
        "spark": EVERYTHING["spark"] | {"conf": {"spark.note": odd}},
    }
    with mock.patch.dict(os.environ, _container(values, "validator", tmp_path, image).environment, clear=True):
        validator = ValidatorSettings.load()
        assert f"spark.note={odd}" in shlex.split(os.environ["PYSPARK_SUBMIT_ARGS"])
    assert (validator.batch_bytes, validator.keep_share, validator.mask_values) == (2**25, 0, True)
    assert (validator.cluster.replication_factor, validator.cluster.reach_seconds) == (3, 7.5)
    assert validator.instance.startswith("prismadv-gate-validator-0-")
    assert (validator.kafka["sasl.password"], validator.kafka["message.max.bytes"]) == ("kafka-secret", 20_000_000)
    assert Path(validator.kafka["ssl.ca.location"]).read_text() == "a certificate"
    assert validator.schema_registry["basic.auth.user.info"] == "gate:registry-secret"

    with mock.patch.dict(os.environ, _container(values, "optimizer", tmp_path, image).environment, clear=True):
        optimizer, model = OptimizerSettings.load(), ModelSettings.load()
    assert (optimizer.sifta.rounds, optimizer.storage) == (7, validator.storage)
    assert (model.read_key(), model.share_values) == ("model-secret", False)


@pytest.mark.kafka
@pytest.mark.spark
def test_each_service_runs_as_rendered_and_spark_rejects_a_record(scene, broker, topics, tmp_path, image):
    with ExitStack() as stack:
        # Starting calls no model, so this one need not answer.
        model_port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        values = {
            "owners": {"team": [scene.source]},
            "kafka": {
                "broker": broker,
                "topicPrefix": topics.prefix,
                "secretProperties": {"sasl.password": {"name": "kafka-user", "key": "password"}},
            },
            "storage": {"existingClaim": "shared"},
            "model": EVERYTHING["model"] | {"settings": {"api_base": f"http://127.0.0.1:{model_port}/v1"}},
            "validator": {"settings": {"batch_seconds": 0.1, "retry_seconds": 0.2}},
        }
        containers = {}
        for service, port in zip(SERVICES, free_ports(3), strict=True):
            container = _container(values | {"http": {"host": "127.0.0.1", "port": port}}, service, tmp_path, image)
            containers[service] = stack.enter_context(container.running())
        for container in containers.values():
            eventually(container.probes_answer, 180)
        assert json.loads(containers["optimizer"].get("/learning"))["sifta"] == "on"

        scene.register("report", "n > 0")
        scene.send(rows(-1))
        eventually(lambda: containers["validator"].get("/healthz") and scene.values(topics.verdicts))
        assert scene.values(topics.quarantine("report")) == rows(-1)
        assert "-Xmx1536m" in _arguments_of_descendants(containers["validator"].process)

        for container in containers.values():
            container.process.terminate()
        for container in containers.values():
            assert container.process.wait(60) == 0, container.log
            assert "-secret" not in container.log


@pytest.mark.kafka
@pytest.mark.spark
def test_the_validator_joins_an_existing_master_on_the_rendered_ports(scene, tmp_path, image):
    http, driver, blocks = free_ports(3)
    with standalone_cluster(tmp_path / "spark", workers=0) as cluster:
        spark = {"master": cluster.master, "driverPort": driver, "blockManagerPort": blocks}
        values = {
            "kafka": {"broker": scene.broker, "topicPrefix": scene.topics.prefix},
            "http": {"host": "127.0.0.1", "port": http},
            "spark": EVERYTHING["spark"] | spark,
        }

        def listens(port):
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with _container(values, "validator", tmp_path, image).running() as validator:
            eventually(lambda: validator.get("/healthz") and cluster.status()["activeapps"])
            eventually(lambda: listens(driver) and listens(blocks))
