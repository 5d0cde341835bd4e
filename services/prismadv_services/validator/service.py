"""The validator's main thread: follow the live suites, and keep a gate running on each of their sources."""

import gc
import time
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import wait
from contextlib import ExitStack, closing
from pathlib import Path

import structlog

from prismadv.errors import BrokerError
from prismadv.stream.kafka import broker_errors
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.events import EventParser
from prismadv_services.runtime.process import Runtime, running
from prismadv_services.validator.lane import Configuration, Lane
from prismadv_services.validator.metrics import ValidatorMetrics
from prismadv_services.validator.reference_topics import ReferenceTopics
from prismadv_services.validator.rulings import GatedTask
from prismadv_services.validator.workers import Workers
from prismadv_services.validator.writer import Writer

log = structlog.get_logger(__name__)

_POLL_SECONDS = 0.02
_STUCK_SECONDS = 600
# How long a source's batch waits for a reference topic's end, before only the tasks that need it do.
_REFERENCE_SECONDS = 1.0


def serve(config: Path | None) -> None:
    settings = ValidatorSettings.load(config)
    # A batch is many thousand containers with no cycle among them, which the collector would walk again and again.
    gc.set_threshold(200_000)
    with running("validator", settings) as runtime:
        run(settings, runtime)


def run(settings: ValidatorSettings, runtime: Runtime) -> None:
    """Gate every source until `runtime.stopping` is set. Unfinished batches are left to the next validator."""
    with ExitStack() as stack, broker_errors("the validator cannot go on"):
        workers = stack.enter_context(closing(Workers(settings)))
        parser, cluster = EventParser(runtime.registry), settings.cluster
        while settings.topics.suites not in cluster.partition_counts():
            log.warning("waiting for the generator or `prismadv topics` to create the topics")
            if runtime.stopping.wait(settings.retry_seconds):
                return
        catalogue = stack.enter_context(closing(Catalogue(cluster, settings.topics, parser)))
        # Shows that we may use transactions, and ends one left open by a release that had one id for all sources.
        with closing(Writer(settings)) as writer:
            writer.open()
        workers.wait_until_ready()
        metrics = ValidatorMetrics(runtime.registry)
        lanes = stack.enter_context(closing(_Lanes(settings, metrics, workers)))
        as_of, review_at = time.monotonic(), 0.0
        catalogue.catch_up()
        while not runtime.stopping.is_set():
            runtime.beat(_STUCK_SECONDS - lanes.longest_silence())
            workers.reap()
            if has_news := catalogue.poll(_POLL_SECONDS):
                # No batch may pass until the gates know of every task.
                lanes.pause()
            is_behind = lanes.last_assignment() >= as_of
            if lanes.clear_away() or has_news or is_behind or time.monotonic() >= review_at:
                try:
                    if is_behind:
                        asked_at = time.monotonic()
                        catalogue.catch_up()
                        as_of = asked_at
                    lanes.review(catalogue, cluster.partition_counts(), as_of)
                except BrokerError as error:
                    log.warning("waiting for Kafka", cause=str(error))
                    runtime.ready.clear()
                    lanes.pause()
                    runtime.stopping.wait(1)
                    review_at = 0.0
                    continue
                review_at = time.monotonic() + settings.retry_seconds
            if lanes.have_started():
                runtime.ready.set()


class _Lanes:
    def __init__(self, settings: ValidatorSettings, metrics: ValidatorMetrics, workers: Workers) -> None:
        self._references = ReferenceTopics(settings, _REFERENCE_SECONDS, metrics.skip_references)
        self._settings, self._workers = settings, workers
        self._metrics = metrics
        # A lane that is stopping keeps its place, since its successor will have the same transactional id.
        self._lanes: dict[str, Lane] = {}

    def review(self, catalogue: Catalogue, counts: Mapping[str, int], as_of: float) -> None:
        by_source: dict[str, list[GatedTask]] = defaultdict(list)
        for task, live in catalogue.live.items():
            suite = catalogue.live_suite(task)
            by_source[live.source].append(
                GatedTask(task, live.policy, suite, start=live.start, references=live.references)
            )
            self._metrics.suite_age.labels(task).set(time.time() - live.time.timestamp())
        self._references.follow({need for tasks in by_source.values() for task in tasks for _, need in task.needs})
        self._metrics.measure_references(self._references.sizes())
        for source in self._lanes.keys() - by_source.keys():
            self._lanes[source].stop()
        for source, tasks in by_source.items():
            if source not in self._lanes:
                self._lanes[source] = Lane(source, self._settings, self._metrics, self._workers, self._references)
            self._lanes[source].configure(Configuration(tasks, counts, as_of))

    def pause(self) -> None:
        for lane in self._lanes.values():
            lane.configure(None)

    def clear_away(self) -> bool:
        """True if a lane has ended. Raises what ended it, unless it was told to."""
        ended = [source for source, lane in self._lanes.items() if lane.ended.done()]
        for source in ended:
            self._lanes.pop(source).ended.result()
        return bool(ended)

    def have_started(self) -> bool:
        return all(lane.has_started for lane in self._lanes.values())

    def last_assignment(self) -> float:
        return max((lane.assigned_at for lane in self._lanes.values()), default=float("-inf"))

    def longest_silence(self) -> float:
        return max((time.monotonic() - lane.seen_at for lane in self._lanes.values()), default=0)

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.stop()
        wait([lane.ended for lane in self._lanes.values()])
        self._references.close()
        self.clear_away()
