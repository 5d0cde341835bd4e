"""A service's life as a process."""

import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from threading import Event

import structlog
from prometheus_client import CollectorRegistry, Counter, ProcessCollector

from prismadv_services.runtime.http import serve_http
from prismadv_services.runtime.logs import configure_logging
from prismadv_services.settings import ServiceSettings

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
    handlers = {
        number: signal.signal(number, lambda *_: runtime.stopping.set()) for number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        settings.cluster.check()
        configure_logging(settings, service)
        ProcessCollector(registry=runtime.registry)
        checks = {"/healthz": runtime.is_healthy, "/readyz": runtime.is_ready}
        server = serve_http(settings.http_host, settings.http_port, runtime.registry, checks, runtime.reports)
        with server as runtime.http_port:
            log.info("started", broker=settings.broker, http_port=runtime.http_port)
            yield runtime
            log.info("stopped")
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
