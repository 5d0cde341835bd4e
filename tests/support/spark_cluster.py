"""A standalone Spark cluster on loopback: one master process and its worker processes."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

_HOST = "127.0.0.1"
_START_SECONDS = 120


@dataclass(frozen=True)
class Cluster:
    master: str
    status_port: int
    folder: Path

    @property
    def environment(self):
        """For a process that has not started Spark yet."""
        return {"PRISMADV_SPARK_MASTER": self.master, "PRISMADV_SPARK_SCRATCH": str(self.folder / "scratch")}

    def status(self):
        connection = HTTPConnection(_HOST, self.status_port, timeout=10)
        try:
            connection.request("GET", "/json/")
            return json.load(connection.getresponse())
        finally:
            connection.close()


@contextmanager
def standalone_cluster(folder, workers=2, cores=1):
    """Logs and the workers' folders go into `folder`."""
    folder = Path(folder)
    (folder / "scratch").mkdir(parents=True)
    port, status_port = _free_ports(2)
    cluster = Cluster(f"spark://{_HOST}:{port}", status_port, folder)
    with ExitStack() as stack:
        ports = ["--port", str(port), "--webui-port", str(status_port)]
        processes = [stack.enter_context(_daemon("master.Master", ports, folder / "master.log"))]
        # A worker that finds no master waits several seconds before it tries again.
        _wait_for_workers(cluster, 0, processes)
        for number in range(workers):
            options = ["--webui-port", "0", "--cores", str(cores), "--memory", "1g"]
            options += ["--work-dir", str(folder / f"worker-{number}"), cluster.master]
            processes.append(stack.enter_context(_daemon("worker.Worker", options, folder / f"worker-{number}.log")))
        _wait_for_workers(cluster, workers, processes)
        yield cluster


@contextmanager
def _daemon(name, options, log):
    import pyspark

    home = Path(pyspark.__file__).parent
    environment = os.environ | {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": _HOST, "SPARK_SCALA_VERSION": "2.12"}
    command = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-cp", str(home / "jars" / "*")]
    command += [f"org.apache.spark.deploy.{name}", "--host", _HOST, *options]
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)
    try:
        yield process
    finally:
        # A worker ends its executors on the way out.
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _wait_for_workers(cluster, count, processes):
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline and all(process.poll() is None for process in processes):
        with suppress(OSError, ValueError):
            status = cluster.status()
            if status["status"] == "ALIVE" and status["aliveworkers"] >= count:
                return
        time.sleep(0.2)
    raise RuntimeError(f"the Spark cluster did not start; see the logs in {cluster.folder}")


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((_HOST, 0))).getsockname()[1] for _ in range(count)]
