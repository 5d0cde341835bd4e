"""The one HTTP server of a service: /metrics, /healthz, /readyz and its own reports."""

import socket
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from threading import Thread
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import orjson
from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from prismadv_services.settings import ConfigError


class _Handler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: object) -> None:
        """Probes and scrapes would drown the log."""


@contextmanager
def serve_http(
    host: str,
    port: int,
    registry: CollectorRegistry,
    checks: Mapping[str, Callable[[], bool]],
    reports: Mapping[str, Callable[[], object]],
) -> Iterator[int]:
    """Serve in a thread until the block ends; gives the port. Paths map to health checks and to JSON reports."""
    metrics = make_wsgi_app(registry)

    def route(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            body: Iterable[bytes] = metrics(environ, respond)
            return body
        if path in reports:
            report = orjson.dumps(reports[path](), option=orjson.OPT_APPEND_NEWLINE)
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
