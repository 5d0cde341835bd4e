"""Looks at the consumers of the tasks that ask for it, in a thread of its own."""

import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import get_args

import structlog
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from prismadv.errors import PrismaDVError
from prismadv.stream.events import LiveSuite
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.decisions import Decisions
from prismadv_services.kafka.groups import standings
from prismadv_services.kafka.logs import Logs
from prismadv_services.optimizer.inference.consumer import WatchedConsumer
from prismadv_services.optimizer.inference.gated import Gated
from prismadv_services.optimizer.inference.progress import Look
from prismadv_services.optimizer.inference.shared import Shared
from prismadv_services.optimizer.runs import Loop, survive
from prismadv_services.optimizer.settings import OptimizerSettings
from prismadv_services.optimizer.store import Store
from prismadv_services.tasks.inferring import Inference, InferenceFiles, State, check_dead_letters, group_of

log = structlog.get_logger(__name__)


class Watcher(Collector):
    def __init__(self, settings: OptimizerSettings, store: Store) -> None:
        self._settings = settings
        self._store = store
        self._files = InferenceFiles(settings.storage, settings.topic_prefix) if settings.storage else None
        self._logs: Logs | None = None
        # By task, with the group, the dead-letter topic and the route that are watched.
        self._consumers: dict[str, tuple[tuple[str, ...], WatchedConsumer]] = {}
        self._found: dict[str, Inference] = {}
        self._written: dict[str, Inference] = {}
        self.loop = Loop("inference", partial(survive, "infer outcomes", self._watch), settings.discovery_seconds)

    def close(self) -> None:
        if self.loop.close() and self._logs:
            self._logs.close()

    def collect(self) -> Iterator[Metric]:
        states = GaugeMetricFamily(
            "prismadv_inference_state", "1 for what a watched consumer is seen to do.", labels=["task", "state"]
        )
        for task, found in self._found.items():
            for state in get_args(State):
                states.add_metric([task, state], state == found.state)
        yield states

    def _watch(self) -> None:
        # The schedule's catalogue counts what is malformed.
        with closing(Catalogue(self._settings.cluster, self._settings.topics)) as catalogue:
            catalogue.catch_up()
            while True:
                self.look(catalogue)
                survive("write what was inferred", self._write)
                if self.loop.stopping.wait(self._settings.discovery_seconds):
                    return
                catalogue.poll()

    def look(self, catalogue: Catalogue) -> None:
        tasks = {task: live for task, live in catalogue.live.items() if live.policy.infer_outcomes}
        for task, (watched, _) in list(self._consumers.items()):
            if task not in tasks or watched != self._watched(tasks[task]):
                self._forget(task)
        found = {}
        for task, live in tasks.items():
            if self.loop.stopping.is_set():
                return
            suite = catalogue.live_suite(task)
            found[task] = self._infer(live, Look(time.monotonic(), live.policy, suite.code_version if suite else None))
        self._found = found

    def _infer(self, live: LiveSuite, look: Look) -> Inference:
        group, untraced = group_of(live, self._settings.topics), 0
        try:
            consumer = self._see(live, group, look)
            (state, detail), untraced = consumer.state(look), consumer.untraced
        except Exception as error:
            # One task's trouble must not stop the others. What happens unseen must not be judged later.
            self._forget(live.task)
            is_known = isinstance(error, PrismaDVError)
            state, detail = "failing", str(error) if is_known else f"{type(error).__name__}; the log has the details"
            if live.task not in self._found or self._found[live.task].detail != detail:
                log.warning("cannot infer outcomes", task=live.task, cause=detail, exc_info=not is_known)
        failed, succeeded = self._store.inferred_counts(live.task)
        return Inference(
            group=group, state=state, detail=detail, succeeded=succeeded, failed=failed, untraced_letters=untraced
        )

    def _see(self, live: LiveSuite, group: str, look: Look) -> WatchedConsumer:
        settings, gated = self._settings, self._settings.topics.gated(live.task)
        # The operator may have taken the topic from the owner since the generator allowed it.
        check_dead_letters(settings, live.owner, live.source, live.policy)
        if self._logs is None:
            self._admin = settings.cluster.admin()
            self._logs = Logs(settings.cluster, f"{settings.topic_prefix}prismadv-optimizer")
        if live.task not in self._consumers:
            view = Gated(self._logs, gated)
            if live.policy.delivery == "shared":
                decisions = Decisions(self._logs, settings.topics.decisions(live.source), live.task)
                view = Shared(self._logs, live.source, decisions)
            self._consumers[live.task] = self._watched(live), WatchedConsumer(live.task, view, self._logs, self._store)
        consumer = self._consumers[live.task][1]
        if isinstance(consumer.gated, Shared):
            consumer.gated.is_diverted = self._has_unread(self._logs, group, gated)
        topic = consumer.gated.topic
        # The offsets first, so that none lies beyond the bounds.
        found = standings(self._admin, group, topic, self._logs.partitions(topic))
        bounds = self._logs.bounds(topic)
        consumer.see(found, {number: bounds[number] for number in found}, look)
        return consumer

    def _has_unread(self, logs: Logs, group: str, gated: str) -> bool:
        bounds = logs.bounds(gated)
        if not any(held.stable > held.first for held in bounds.values()):
            return False
        found = standings(self._admin, group, gated, len(bounds))
        return any(
            logs.first_offset(gated, n, held.span(found[n].offset or 0)) is not None for n, held in bounds.items()
        )

    def _watched(self, live: LiveSuite) -> tuple[str, ...]:
        return group_of(live, self._settings.topics), live.policy.dead_letters, live.policy.delivery, live.source

    def _forget(self, task: str) -> None:
        if task in self._consumers:
            self._consumers.pop(task)[1].abandon()

    def _write(self) -> None:
        if self._files is None:
            return
        for task in self._written.keys() - self._found.keys():
            self._files.delete(task)
            del self._written[task]
        for task, found in self._found.items():
            last = self._written.get(task)
            is_due = last is None or (found.time - last.time).total_seconds() >= self._settings.calibrate_seconds
            if is_due or (last and last.state != found.state):
                self._files.save(task, found)
                self._written[task] = found
