"""A Faust app inside the services' runtime, which owns the signals, the log and the only HTTP port.

Faust's own Kafka client is never started: it would take only a few of librdkafka's properties. The agents read
channels, which confluent-kafka readers fill.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import faust
from faust.types import EventT, StreamT

from prismadv.errors import BrokerError
from prismadv_services.runtime.process import Runtime
from prismadv_services.settings import ServiceSettings

_HEALTHY_SECONDS = 60

Agent = Callable[[Any], None]
# Each item with the agent that is to take it. The next is asked for only once that agent is done.
Work = Iterator[tuple[Agent, object]]


class _App(faust.App):
    def _create_directories(self) -> None:
        """There are no tables, so nothing belongs on disk."""


def _create_app(name: str, settings: ServiceSettings) -> faust.App:
    """Call this inside the event loop."""
    if settings.log_level != "debug":
        for library in ("faust", "mode", "aiokafka", __name__):
            logging.getLogger(library).setLevel(logging.ERROR)
    app = _App(
        f"{settings.topic_prefix}prismadv-{name}",
        broker=[f"kafka://{address.strip()}" for address in settings.broker.split(",")],
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        stream_buffer_maxsize=64,
        stream_wait_empty=False,
    )
    app.boot_strategy.enable_kafka_producer = False
    app.boot_strategy.enable_kafka_consumer = False
    # Otherwise the end of a group's first rebalance does this.
    app.flow_control.resume()
    return app


async def run_app(
    name: str, settings: ServiceSettings, runtime: Runtime, agents: Sequence[Agent], work: Work, agent_seconds: float
) -> None:
    """Until the runtime stops. `work` and the agents run in threads. One that exceeds `agent_seconds` is unhealthy."""
    app, taken, due = _create_app(name, settings), asyncio.Semaphore(0), math.inf
    channels = {agent: app.channel() for agent in agents}
    for agent, channel in channels.items():

        async def take(stream: StreamT[Any], agent: Agent = agent) -> None:
            async for item in stream:
                await asyncio.to_thread(agent, item)
                taken.release()

        app.agent(channel, name=agent.__name__)(take)

    async def feed() -> None:
        nonlocal due
        await app.agents.wait_until_agents_started()
        while job := await asyncio.to_thread(lambda: next(work, None)):
            due = time.monotonic() + agent_seconds
            await channels[job[0]].put(cast("EventT[Any]", job[1]))  # A channel carries any object.
            await taken.acquire()
            due = math.inf

    app.task(feed)
    starting = asyncio.ensure_future(app.start())
    try:
        while not runtime.stopping.is_set():
            if cause := app.crash_reason or (starting.done() and starting.exception()):
                reason = str(cause) if isinstance(cause, BrokerError) else repr(cause)
                raise BrokerError(f"{app.conf.id} cannot go on: {reason}") from cause
            runtime.beat(min(_HEALTHY_SECONDS, due - time.monotonic()))
            await asyncio.sleep(0.1)
    finally:
        runtime.stopping.set()
        await app.stop()
        starting.cancel()
