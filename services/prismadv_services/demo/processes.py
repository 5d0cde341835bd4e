"""A service as a child process on loopback."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Self

import orjson
from prometheus_client.parser import text_string_to_metric_families

from prismadv.errors import PrismaDVError
from prismadv_services.timing import ticks

_START_SECONDS = 300  # The first start with Spark downloads Deequ.
_STOP_SECONDS = 20


class DemoError(PrismaDVError):
    """The demo cannot go on."""


class ServiceProcess:
    """Runs `prismadv serve NAME` for as long as its block lasts. `settings` override the environment's."""

    def __init__(self, name: str, settings: Mapping[str, object], folder: Path) -> None:
        self.name = name
        self.log = folder / f"{name}.log"
        fixed = {"http_host": "127.0.0.1", "http_port": 0, "log_format": "json", "log_level": "info"}
        self._environment = os.environ | {
            f"PRISMADV_{key.upper()}": value if isinstance(value, str) else orjson.dumps(value).decode()
            for key, value in {**settings, **fixed}.items()
        }
        self._port: int | None = None

    def __enter__(self) -> Self:
        with self.log.open("wb") as log:
            # -P keeps the working directory's modules from shadowing ours.
            command = [sys.executable, "-P", "-m", "prismadv", "serve", self.name]
            self._process = subprocess.Popen(
                command, env=self._environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._process.pid

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def stop(self) -> int:
        """Send SIGTERM, and SIGKILL if that does not do; gives the exit status."""
        try:
            self.ask_to_stop()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_SECONDS)
        finally:
            self._process.kill()
        return self._process.wait()

    def check(self) -> None:
        if self._process.poll() is not None:
            last_words = (self._log_lines() or ["it wrote no log"])[-1]
            raise DemoError(f"the {self.name} stopped: {last_words.removeprefix('prismadv: ')}")

    def wait_until_ready(self) -> None:
        for _ in ticks(_START_SECONDS, 0.1):
            self.check()
            self._port = self._port or self._announced_port()
            with suppress(OSError):
                if self._port and self.get("/readyz")[0] == 200:
                    return
        raise DemoError(f"the {self.name} was not ready within {_START_SECONDS} s")

    def get(self, path: str) -> tuple[int, str]:
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=10)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name: str, **labels: str) -> list[float]:
        """The values of the samples that have these labels."""
        return [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def _announced_port(self) -> int | None:
        for line in self._log_lines():
            with suppress(orjson.JSONDecodeError, KeyError, TypeError):
                return int(orjson.loads(line)["http_port"])
        return None

    def _log_lines(self) -> list[str]:
        return self.log.read_text(errors="replace").splitlines()
