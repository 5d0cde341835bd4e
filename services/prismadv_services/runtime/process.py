"""A service's life as a process, with its one HTTP server."""

import signal
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import product
from threading import Event, Thread
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import orjson
import structlog
from prometheus_client import CollectorRegistry, Counter, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from prismadv_services.runtime.logs import configure_logging
from prismadv_services.settings import ConfigError, ServiceSettings

log = structlog.get_logger(__name__)


@dataclass
class Runtime:
    """What a service's loop shares with the process around it. A bare `Runtime()` runs one in a thread."""

    registry: CollectorRegistry = field(default_factory=CollectorRegistry)
    ready: Event = field(default_factory=Event)
    stopping: Event = field(default_factory=Event)
    reports: dict[str, Callable[[], object]] = field(default_factory=dict)
    """What the service serves as JSON, by path. These are called from other threads."""
    http_port: int | None = None
    _healthy_until: float = float("inf")

    def beat(self, within: float) -> None:
        """Promise to beat again within so many seconds; a broken promise fails /healthz."""
        self._healthy_until = time.monotonic() + within

    def is_healthy(self) -> bool:
        return time.monotonic() < self._healthy_until

    def is_ready(self) -> bool:
        return self.ready.is_set() and not self.stopping.is_set()


def counter(registry: CollectorRegistry, name: str, description: str, **labels: Iterable[str]) -> Counter:
    """Each combination of the labels' values starts at zero, so that its first event shows as an increase."""
    family = Counter(name, description, list(labels), registry=registry)
    for values in product(*labels.values()):
        family.labels(*values)
    return family


@contextmanager
def running(service: str, settings: ServiceSettings) -> Iterator[Runtime]:
    """Check the broker, set up logs and HTTP, and turn SIGTERM and SIGINT into `Runtime.stopping`."""
    runtime = Runtime()
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGINT):
            earlier = signal.signal(number, lambda *_: runtime.stopping.set())
            stack.callback(signal.signal, number, earlier)
        settings.cluster.check()
        configure_logging(settings, service)
        ProcessCollector(registry=runtime.registry)
        runtime.http_port = stack.enter_context(serve_http(settings.http_host, settings.http_port, runtime))
        log.info("started", broker=settings.broker, http_port=runtime.http_port)
        yield runtime
        log.info("stopped")


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: object) -> None:
        """Probes and scrapes would drown the log."""


@contextmanager
def serve_http(host: str, port: int, runtime: Runtime) -> Iterator[int]:
    """Serve /metrics, /healthz, /readyz and the service's own reports until the block ends; gives the port."""
    checks = {"/healthz": runtime.is_healthy, "/readyz": runtime.is_ready}
    metrics = make_wsgi_app(runtime.registry)

    def route(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            body: Iterable[bytes] = metrics(environ, respond)
            return body
        if path in runtime.reports:
            report = orjson.dumps(runtime.reports[path](), option=orjson.OPT_APPEND_NEWLINE)
            respond("200 OK", [("Content-Type", "application/json")])
            return [report]
        status = "404 Not Found" if path not in checks else "200 OK" if checks[path]() else "503 Service Unavailable"
        respond(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    class Server(ThreadingWSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = make_server(host, port, route, Server, _Handler)
    except OSError as error:
        raise ConfigError(f"cannot listen on {host}:{port}: {error.strerror}; set PRISMADV_HTTP_PORT") from error
    with server:
        Thread(target=server.serve_forever, args=(0.1,), name="http", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
