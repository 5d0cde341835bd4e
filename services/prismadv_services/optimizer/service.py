"""The optimizer as a Faust app: one agent takes in verdicts, another outcomes, and the schedule learns from both."""

import asyncio
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import structlog
from prometheus_client import Gauge

from prismadv.stream.events import Outcome, VerdictEvent
from prismadv_services.kafka.admin import create_control_topics
from prismadv_services.kafka.events import EventParser
from prismadv_services.optimizer.feed import Feed, Record, Removals
from prismadv_services.optimizer.inference.watcher import Watcher
from prismadv_services.optimizer.outcomes import Position
from prismadv_services.optimizer.report import StoreCollector, precision_report
from prismadv_services.optimizer.runs import Runs
from prismadv_services.optimizer.schedule import Schedule
from prismadv_services.optimizer.settings import OptimizerSettings
from prismadv_services.optimizer.store import SnapshotFile, Store
from prismadv_services.runtime.faust_app import Work, run_app
from prismadv_services.runtime.model import configured_models
from prismadv_services.runtime.process import Runtime, running
from prismadv_services.timing import Every

log = structlog.get_logger(__name__)

# How long a window waits for verdicts that are still being committed.
_GRACE = timedelta(seconds=60)


def serve(config: Path | None) -> None:
    settings = OptimizerSettings.load(config)
    with running("optimizer", settings) as runtime:
        create_control_topics(settings.cluster, settings.topics)
        with closing(Optimizer(settings, runtime)) as optimizer:
            agents = [optimizer.take_verdicts, optimizer.take_outcomes]
            asyncio.run(run_app("optimizer", settings, runtime, agents, optimizer.work(), agent_seconds=120))


class Optimizer:
    def __init__(self, settings: OptimizerSettings, runtime: Runtime) -> None:
        self._settings = settings
        self._runtime = runtime
        snapshot = SnapshotFile(settings.storage, settings.topic_prefix).load() if settings.storage else None
        self._store = Store(settings.kept_batches, settings.max_tasks, snapshot, settings.blank_history)
        self._parser = EventParser(runtime.registry)
        self._parser.watch(settings.topics.verdicts)
        self._removals = Removals(settings.cluster, settings.topics, self._parser, self._store)
        self._removals.catch_up()
        runs, models = Runs(runtime.registry), configured_models(runtime.registry)
        self._schedule = Schedule(settings, self._store, self._parser, runs, models) if settings.storage else None
        self._feed = Feed(settings.cluster, settings.topics, settings.discovery_seconds, self._store.offsets())
        self._watcher = Watcher(settings, self._store)
        states = self._announce(has_model=models is not None)
        runtime.registry.register(self._watcher)
        runtime.registry.register(StoreCollector(self._store))
        runtime.reports["/precision"] = lambda: precision_report(self._store)
        runtime.reports["/learning"] = lambda: {"format": 1, **states, "runs": runs.latest()}

    def work(self) -> Work:
        verdicts, seconds = self._settings.topics.verdicts, self._settings.discovery_seconds
        finish_windows = Every(seconds, lambda: self._store.finish_windows(datetime.now(UTC) - _GRACE))
        while not self._runtime.stopping.is_set():
            records = self._feed.read()
            self._removals.poll()
            if judged := [record for record in records if record.message.topic() == verdicts]:
                yield self.take_verdicts, judged
            if reported := [record for record in records if record.message.topic() != verdicts]:
                yield self.take_outcomes, reported
            for task in self._feed.tasks:
                self._store.expect(task)
            # Learning or pruning on part of the store would lose batches that have outcomes.
            if self._feed.caught_up and not self._runtime.ready.is_set():
                if self._schedule:
                    self._schedule.loop.start()
                self._watcher.loop.start()
                self._runtime.ready.set()
            if self._feed.caught_up and not judged:
                finish_windows()

    def take_verdicts(self, records: Iterable[Record]) -> None:
        for message, is_new in records:
            if verdict := self._parser.parse(VerdictEvent, message):
                self._store.add_verdict(verdict, is_new)
            self._store.advance(message.topic() or "", message.partition() or 0, (message.offset() or 0) + 1)

    def take_outcomes(self, records: Iterable[Record]) -> None:
        for message, is_new in records:
            topic, partition, offset = message.topic() or "", message.partition() or 0, message.offset() or 0
            self._parser.watch(topic)
            task, outcome = self._feed.task_of(topic), self._parser.parse(Outcome, message)
            if task and outcome and outcome.task in (None, task):
                self._store.add_outcome(task, outcome, Position(partition, offset, message.timestamp()[1]), is_new)
            elif outcome:
                self._parser.skip("the outcome names another task than its topic", message)
            self._store.advance(topic, partition, offset + 1)

    def close(self) -> None:
        self._watcher.close()
        if self._schedule:
            self._schedule.close()
        self._feed.close()
        self._removals.close()

    def _announce(self, has_model: bool) -> dict[str, str]:
        states = {"calibration": "on", "sifta": "on" if has_model else "idle: PRISMADV_MODEL_NAME names no model"}
        if self._schedule is None:
            states = dict.fromkeys(states, "off: PRISMADV_STORAGE is not set, so no batch is kept")
            log.warning("learning is off", cause="PRISMADV_STORAGE is not set")
        elif not has_model:
            log.info("SIFTA is idle", cause="PRISMADV_MODEL_NAME names no model")
        registry = self._runtime.registry
        active = Gauge("prismadv_learning_active", "1 if this kind of learning can run.", ["kind"], registry=registry)
        for kind, state in states.items():
            active.labels(kind).set(state == "on")
        return states
