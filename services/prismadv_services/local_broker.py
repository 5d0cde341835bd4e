"""A real one-node Apache Kafka on loopback, for tests and first steps: `python -m prismadv_services.local_broker`."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import click

from prismadv.errors import BrokerError, PrismaDVError, os_errors
from prismadv.stream.kafka import Cluster
from prismadv.validation.engines.spark.jars import resolve_jars
from prismadv_services.timing import ticks

KAFKA = "org.apache.kafka:kafka_2.13:4.1.1"

_START_SECONDS = 120
_CLUSTER_ID = "cHJpc21hZHYtbG9jYWwtMQ"
_JVM_OPTIONS = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "log.cleaner.dedupe.buffer.size": str(8 * 2**20),
    "log.cleaner.backoff.ms": "500",
    "log.index.size.max.bytes": str(2**20),
}


class LocalBroker:
    """Keeps its data in `folder`, so it can stop and start again. `properties` override the broker's settings.

    Each of `protocols`, such as SASL_SSL, gets a listener beside the plain one, at `addresses[protocol]`.
    `plugins` are added to the broker's class path.
    """

    def __init__(
        self,
        folder: Path,
        port: int = 0,
        properties: Mapping[str, str] | None = None,
        protocols: Sequence[str] = (),
        plugins: Sequence[Path] = (),
    ) -> None:
        self._folder = folder.resolve()
        self._plugins = plugins
        self._port, controller_port, *others = _claim_ports(port, 0, *(0 for _ in protocols))
        self.address = f"127.0.0.1:{self._port}"
        self.addresses = {name: f"127.0.0.1:{other}" for name, other in zip(protocols, others, strict=True)}
        listeners = {"PLAINTEXT": self.address, "CONTROLLER": f"127.0.0.1:{controller_port}", **self.addresses}
        self._properties = {
            **_PROPERTIES,
            "listeners": ",".join(f"{name}://{address}" for name, address in listeners.items()),
            "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
            "log.dirs": (self._folder / "data").as_posix(),
            **(properties or {}),
        }
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Returns once the broker answers."""
        if (java := shutil.which("java")) is None:
            raise BrokerError("a local broker needs Java 17 or later, and `java` is not on the PATH")
        classes = [resolve_jars([KAFKA], transitive=True) / "*", *self._plugins]
        jvm = [java, *_JVM_OPTIONS, "-cp", os.pathsep.join(map(str, classes))]
        self._folder.mkdir(parents=True, exist_ok=True)
        config = self._folder / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in self._properties.items()))
        with (self._folder / "broker.log").open("wb") as log:
            if not (self._folder / "data" / "meta.properties").exists():
                command = [*jvm, "kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", str(config)]
                if subprocess.run(command, stdout=log, stderr=log, check=False).returncode:
                    raise BrokerError(f"cannot format the local broker's storage: {self._last_words()}")
            self._process = subprocess.Popen([*jvm, "kafka.Kafka", str(config)], stdout=log, stderr=log)
        try:
            self._await_answer(self._process)
        except BaseException:
            self.stop(kill=True)
            raise

    def stop(self, *, kill: bool = False) -> None:
        if self._process is None:
            return
        if not kill:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(30)
        self._process.kill()
        self._process.wait()
        self._process = None

    def wait(self) -> None:
        """Block for as long as the broker runs."""
        if self._process is not None and self._process.wait():
            raise BrokerError(f"the local broker stopped: {self._last_words()}")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _await_answer(self, process: subprocess.Popen[bytes]) -> None:
        for _ in ticks(_START_SECONDS, 0.1):
            if process.poll() is not None:
                break
            with suppress(OSError, BrokerError):
                socket.create_connection(("127.0.0.1", self._port), timeout=1).close()
                return Cluster(self.address).check()
        raise BrokerError(f"the local broker did not start: {self._last_words()}")

    def _last_words(self) -> str:
        lines = (self._folder / "broker.log").read_text(errors="replace").splitlines()
        return next((line for line in reversed(lines) if line and not line[0].isspace()), "it wrote no log")


def _claim_ports(*wanted: int) -> list[int]:
    """Check that the ports are free; 0 stands for any."""
    with ExitStack() as sockets, os_errors(f"cannot listen on port {wanted[0]}", BrokerError):
        return [sockets.enter_context(socket.create_server(("127.0.0.1", port))).getsockname()[1] for port in wanted]


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=9092, show_default=True, help="0 picks a free one.")
@click.option("--data", type=click.Path(file_okay=False, path_type=Path), help="Keep the topics in this folder.")
def main(port: int, data: Path | None) -> None:
    """Run a one-node Kafka on loopback until interrupted."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            suppress(KeyboardInterrupt),
            tempfile.TemporaryDirectory(prefix="prismadv-kafka-") as scratch,
            LocalBroker(data or Path(scratch), port) as broker,
        ):
            click.echo(f"Kafka is listening on {broker.address}; Ctrl-C stops it")
            broker.wait()
    except PrismaDVError as error:
        click.echo(f"prismadv: {error}", err=True)
        sys.exit(2)


if __name__ == "__main__":
    main()
