import json
import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml

from prismadv_services.runtime.process import serve_http
from tests.monitoring.shipped import RULES
from tests.support.gate import rows
from tests.support.kafka import eventually
from tests.support.tools import tool

pytestmark = pytest.mark.kafka


@contextmanager
def prometheus(folder, port):
    """Scrapes that port with the shipped rules; gives a function that lists the labels of a query's result."""
    job = {"job_name": "prismadv-validator", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    intervals = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config, log = folder / "prometheus.yaml", folder / "prometheus.log"
    config.write_text(yaml.safe_dump({"global": intervals, "rule_files": [str(RULES)], "scrape_configs": [job]}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [tool("prometheus"), f"--config.file={config}", f"--web.listen-address={address}"]

    def query(text):
        with urlopen(f"http://{address}/api/v1/query?{urlencode({'query': text})}") as answer:
            return [series["metric"] for series in json.load(answer)["data"]["result"]]

    with log.open("w") as output, subprocess.Popen(command, cwd=folder, stderr=output) as process:
        try:
            eventually(lambda: "Server is ready" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield query
        finally:
            process.kill()


def test_the_first_rejection_fires_and_a_shadow_rejection_does_not(scene, tmp_path):
    scene.register("billing", "n < 100")
    scene.register("trial", "n < 10", mode="shadow")
    with (
        scene.validator() as runtime,
        serve_http("127.0.0.1", 0, runtime) as port,
        prometheus(tmp_path, port) as query,
    ):
        eventually(lambda: query('prismadv_batches_total{task="trial", decision="shadow_reject"} == 0'))
        scene.send(rows(1, 2, 50))
        eventually(lambda: query('prismadv_batches_total{task="trial", decision="shadow_reject"} == 1'))
        assert not query('ALERTS{alertstate="firing"}')

        scene.send(rows(1, 2, 500))
        firing = eventually(lambda: query('ALERTS{alertstate="firing"}'))

        assert [(alert["alertname"], alert["task"]) for alert in firing] == [("PrismaDVBatchRejected", "billing")]
        assert query('prismadv_batches_total{task="billing", decision="reject"} == 1')
