"""The optimizer as a Faust app: one agent takes in verdicts, another outcomes."""

import asyncio
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import faust
from confluent_kafka import Message
from faust.types import EventT, StreamT
from pydantic import Field

from prismadv.events import Outcome, VerdictEvent
from prismadv_services.faust_app import create_app, run_app
from prismadv_services.kafka.admin import create_control_topics
from prismadv_services.kafka.malformed import EventParser
from prismadv_services.optimizer.feed import Feed
from prismadv_services.optimizer.report import PrecisionCollector, precision_report
from prismadv_services.optimizer.store import Position, Store
from prismadv_services.runtime.process import Runtime, running
from prismadv_services.settings import ServiceSettings


class OptimizerSettings(ServiceSettings):
    kept_batches: int = Field(5_000, ge=1)
    discovery_seconds: float = Field(5, gt=0)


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
        self._store = Store(settings.kept_batches)
        self._feed = Feed(settings.cluster, settings.topics, settings.discovery_seconds)
        self._parser = EventParser(runtime.registry)
        self._parser.watch(settings.topics.verdicts)
        runtime.registry.register(PrecisionCollector(self._store))
        runtime.reports["/precision"] = lambda: precision_report(self._store)

    def build_app(self) -> faust.App:
        app = create_app("optimizer", self._settings, joins_group=False)
        verdicts, outcomes = app.channel(), app.channel()

        @app.agent(verdicts)
        async def take_verdicts(stream: StreamT[Any]) -> None:
            async for message in stream:
                self._take_verdict(message)

        @app.agent(outcomes)
        async def take_outcomes(stream: StreamT[Any]) -> None:
            async for message in stream:
                self._take_outcome(message)

        async def feed_agents() -> None:
            await app.agents.wait_until_agents_started()
            while not self._runtime.stopping.is_set():
                for message in await asyncio.to_thread(self._feed.read):
                    channel = verdicts if message.topic() == self._settings.topics.verdicts else outcomes
                    await channel.put(cast("EventT[Any]", message))  # A channel carries any object.
                if self._feed.caught_up:
                    self._runtime.ready.set()

        app.task(feed_agents)
        return app

    def close(self) -> None:
        self._feed.close()

    def _take_verdict(self, message: Message) -> None:
        place = {"partition": message.partition(), "offset": message.offset()}
        if verdict := self._parser.parse(VerdictEvent, message.value(), self._settings.topics.verdicts, **place):
            self._store.add_verdict(verdict)

    def _take_outcome(self, message: Message) -> None:
        topic, partition, offset = message.topic() or "", message.partition() or 0, message.offset() or 0
        self._parser.watch(topic)
        task = self._feed.task_of(topic)
        outcome = self._parser.parse(Outcome, message.value(), topic, partition=partition, offset=offset)
        if task is None or outcome is None:
            return
        if outcome.task in (None, task):
            self._store.add_outcome(task, outcome, Position(partition, offset, message.timestamp()[1]))
        else:
            self._parser.skip(
                "the outcome names another task than its topic", topic, partition=partition, offset=offset
            )
