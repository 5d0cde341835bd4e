"""A real Apicurio Registry on loopback, which keeps its schemas in memory."""

import socket
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

from confluent_kafka.schema_registry import SchemaRegistryClient

from prismadv.validation.engines.spark.jars import resolve_jars
from tests.support.kafka import eventually

APICURIO = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"


@contextmanager
def run_apicurio(folder):
    [archive] = resolve_jars([APICURIO], transitive=False).iterdir()
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dquarkus.oidc.tenant-enabled=false"]
    address = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    [runner], log = folder.glob("*-runner.jar"), folder / "log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            ["java", *options, *address, "-jar", runner], cwd=folder, stdout=output, stderr=output
        )
    try:
        eventually(lambda: server.poll() is not None or "Listening on" in log.read_text())
        assert server.poll() is None, log.read_text()
        url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
        yield SimpleNamespace(url=url, client=SchemaRegistryClient({"url": url}))
    finally:
        server.kill()
        server.wait()
