"""The validator's loop: follow the live suites, and keep a gate on each of their sources."""

import time
from collections import defaultdict
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import structlog

from prismadv.engines import create_engine
from prismadv.engines.base import Engine
from prismadv.errors import BrokerError
from prismadv.kafka import broker_errors
from prismadv.suite import Suite
from prismadv.tables import read_table
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.malformed import EventParser
from prismadv_services.runtime.process import Runtime, running
from prismadv_services.validator.gate import Gate
from prismadv_services.validator.judging import StockedEngine
from prismadv_services.validator.metrics import ValidatorMetrics
from prismadv_services.validator.settings import ValidatorSettings
from prismadv_services.validator.writer import Writer

log = structlog.get_logger(__name__)

_IDLE_SECONDS = 0.02
# Longer than any evaluation that Kafka's default poll interval would tolerate.
_STUCK_SECONDS = 600


def serve(config: Path | None) -> None:
    settings = ValidatorSettings.load(config)
    with running("validator", settings) as runtime:
        run(settings, runtime)


def run(settings: ValidatorSettings, runtime: Runtime, engine: Engine | None = None) -> None:
    """Gate every source until `runtime.stopping` is set. Unfinished batches are left to the next validator."""
    references = {name: read_table(file) for name, file in settings.references.items()}
    with ExitStack() as stack, broker_errors("the validator cannot go on"):
        parser = EventParser(runtime.registry)
        catalogue = stack.enter_context(closing(Catalogue(settings.cluster, settings.topics, parser)))
        writer = stack.enter_context(closing(Writer(settings)))
        engine = StockedEngine(engine or create_engine(settings.engine), references)
        gates = stack.enter_context(closing(_Gates(settings, engine, writer, ValidatorMetrics(runtime.registry))))
        writer.open()
        catalogue.catch_up()
        review_at = 0.0
        while not runtime.stopping.is_set():
            if catalogue.poll() or time.monotonic() >= review_at:
                try:
                    writer.open()
                    gates.review(catalogue)
                except BrokerError as error:
                    log.warning("waiting for Kafka", cause=str(error))
                    runtime.ready.clear()
                    runtime.beat(_STUCK_SECONDS)
                    runtime.stopping.wait(1)
                    # No batch may pass until the gates know of every task.
                    review_at = 0.0
                    continue
                runtime.ready.set()
                review_at = time.monotonic() + settings.retry_seconds
            runtime.beat(_STUCK_SECONDS)
            if not gates.step(runtime):
                runtime.stopping.wait(_IDLE_SECONDS)


class _Gates:
    def __init__(self, settings: ValidatorSettings, engine: Engine, writer: Writer, metrics: ValidatorMetrics) -> None:
        self._cluster = settings.cluster
        self._new_gate = partial(Gate, settings=settings, engine=engine, writer=writer, metrics=metrics)
        self._gates: dict[str, Gate] = {}

    def review(self, catalogue: Catalogue) -> None:
        counts = self._cluster.partition_counts()
        by_source: dict[str, dict[str, Suite | None]] = defaultdict(dict)
        for task, live in catalogue.live.items():
            by_source[live.source][task] = catalogue.live_suite(task)
        for source in self._gates.keys() - by_source.keys():
            self._gates.pop(source).close()
        for source, suites in by_source.items():
            if source not in self._gates:
                self._gates[source] = self._new_gate(source)
            self._gates[source].configure(suites, {task: catalogue.live[task].policy for task in suites}, counts)

    def step(self, runtime: Runtime) -> bool:
        busy = False
        for gate in self._gates.values():
            if not runtime.stopping.is_set():
                runtime.beat(_STUCK_SECONDS)
                busy |= gate.step()
        return busy

    def close(self) -> None:
        for gate in self._gates.values():
            gate.close()
