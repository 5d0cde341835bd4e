"""The optimizer as a Faust app: one agent takes in verdicts, another outcomes, and the schedule learns from both."""

import asyncio
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, cast

import faust
import structlog
from faust.types import EventT, StreamT
from prometheus_client import Gauge

from prismadv.stream.events import Outcome, VerdictEvent
from prismadv_services.kafka.admin import create_control_topics
from prismadv_services.kafka.malformed import EventParser
from prismadv_services.optimizer.feed import Feed, Record
from prismadv_services.optimizer.history import Position
from prismadv_services.optimizer.inference.watcher import Watcher
from prismadv_services.optimizer.removals import Removals
from prismadv_services.optimizer.report import DriftCollector, OutcomeCollector, PrecisionCollector, precision_report
from prismadv_services.optimizer.runs import Runs
from prismadv_services.optimizer.schedule import Schedule
from prismadv_services.optimizer.settings import OptimizerSettings
from prismadv_services.optimizer.snapshots import SnapshotFile
from prismadv_services.optimizer.store import Store
from prismadv_services.runtime.faust_app import create_app, run_app
from prismadv_services.runtime.model import configured_models
from prismadv_services.runtime.process import Runtime, running

log = structlog.get_logger(__name__)

# How long a window waits for verdicts that are still being committed.
_GRACE = timedelta(seconds=60)


def serve(config: Path | None) -> None:
    settings = OptimizerSettings.load(config)
    with running("optimizer", settings) as runtime:
        create_control_topics(settings.cluster, settings.topics)
        with closing(Optimizer(settings, runtime)) as optimizer:
            run_app(optimizer.build_app, runtime)


class Optimizer:
    def __init__(self, settings: OptimizerSettings, runtime: Runtime) -> None:
        self._settings = settings
        self._runtime = runtime
        snapshots = SnapshotFile(settings.storage, settings.topic_prefix) if settings.storage else None
        snapshot = snapshots.load() if snapshots else None
        self._store = Store(settings.kept_batches, settings.max_tasks, snapshot, settings.blank_history)
        self._next_finishing = 0.0
        self._parser = EventParser(runtime.registry)
        self._parser.watch(settings.topics.verdicts)
        self._removals = Removals(settings.cluster, settings.topics, self._parser, self._store)
        self._removals.catch_up()
        runs, (model, proposer) = Runs(runtime.registry), configured_models(runtime.registry)
        self._schedule = None
        if settings.storage and snapshots:
            models = None if model is None else (model, proposer)
            self._schedule = Schedule(settings, settings.storage, self._store, snapshots, self._parser, runs, models)
        self._feed = Feed(settings.cluster, settings.topics, settings.discovery_seconds, self._store.offsets())
        self._watcher = Watcher(settings, self._store)
        runtime.registry.register(self._watcher)
        states = self._announce(has_model=model is not None)
        runtime.registry.register(PrecisionCollector(self._store))
        runtime.registry.register(OutcomeCollector(self._store))
        runtime.registry.register(DriftCollector(self._store))
        runtime.reports["/precision"] = lambda: precision_report(self._store)
        runtime.reports["/learning"] = lambda: {"format": 1, **states, "runs": runs.latest()}

    def build_app(self) -> faust.App:
        app = create_app("optimizer", self._settings)
        verdicts, outcomes = app.channel(), app.channel()

        @app.agent(verdicts)
        async def take_verdicts(stream: StreamT[Any]) -> None:
            async for records in stream:
                for record in records:
                    self._take_verdict(record)
                taken.release()

        @app.agent(outcomes)
        async def take_outcomes(stream: StreamT[Any]) -> None:
            async for records in stream:
                for record in records:
                    self._take_outcome(record)
                taken.release()

        async def feed_agents() -> None:
            await app.agents.wait_until_agents_started()
            while not self._runtime.stopping.is_set():
                records = await asyncio.to_thread(self._feed.read)
                self._removals.poll()
                judged = [record for record in records if record.message.topic() == self._settings.topics.verdicts]
                reported = [record for record in records if record.message.topic() != self._settings.topics.verdicts]
                for channel, part in ((verdicts, judged), (outcomes, reported)):
                    if part:
                        await channel.put(cast("EventT[Any]", part))  # A channel carries any object.
                        await taken.acquire()
                for task in self._feed.tasks:
                    self._store.expect(task)
                # Learning or pruning on part of the store would lose batches that have outcomes.
                if self._feed.caught_up and not self._runtime.ready.is_set():
                    if self._schedule:
                        self._schedule.start()
                    self._watcher.start()
                    self._runtime.ready.set()
                if self._feed.caught_up and not judged:
                    self._finish_windows()

        taken = asyncio.Semaphore(0)
        app.task(feed_agents)
        return app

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

    def _finish_windows(self) -> None:
        if time.monotonic() >= self._next_finishing:
            self._next_finishing = time.monotonic() + self._settings.discovery_seconds
            self._store.finish_windows(datetime.now(UTC) - _GRACE)

    def _take_verdict(self, record: Record) -> None:
        message, topic = record.message, self._settings.topics.verdicts
        partition, offset = message.partition() or 0, message.offset() or 0
        verdict = self._parser.parse(VerdictEvent, message.value(), topic, partition=partition, offset=offset)
        if verdict:
            self._store.add_verdict(verdict, record.is_new)
        self._store.advance(topic, partition, offset + 1)

    def _take_outcome(self, record: Record) -> None:
        message = record.message
        topic, partition, offset = message.topic() or "", message.partition() or 0, message.offset() or 0
        self._parser.watch(topic)
        task = self._feed.task_of(topic)
        outcome = self._parser.parse(Outcome, message.value(), topic, partition=partition, offset=offset)
        if task and outcome and outcome.task in (None, task):
            self._store.add_outcome(task, outcome, Position(partition, offset, message.timestamp()[1]), record.is_new)
        elif outcome:
            cause = "the outcome names another task than its topic"
            self._parser.skip(cause, topic, partition=partition, offset=offset)
        self._store.advance(topic, partition, offset + 1)
