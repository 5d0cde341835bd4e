"""A Faust app inside the services' runtime, which owns the signals, the log and the only HTTP port.

Faust's own Kafka client is never started: it would take only a few of librdkafka's properties. The agents read
channels, which confluent-kafka readers fill.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import Any, cast

import faust
import structlog
from faust.types import EventT, StreamT

from prismadv.errors import BrokerError
from prismadv_services.runtime.group import GroupReader, Message
from prismadv_services.runtime.process import Runtime
from prismadv_services.settings import ServiceSettings

log = structlog.get_logger(__name__)

_HEALTHY_SECONDS = 60


class _App(faust.App):
    def _create_directories(self) -> None:
        """There are no tables, so nothing belongs on disk."""


def create_app(name: str, settings: ServiceSettings) -> faust.App:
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


def add_agent(app: faust.App, reader: GroupReader, handle: Callable[[Message], bool], runtime: Runtime) -> None:
    """Hand each record to `handle` in a thread, and commit it unless that says false because the service stops."""
    records, taken = app.channel(), asyncio.Semaphore(0)

    def settle(message: Message) -> None:
        try:
            if not handle(message):
                return
        except Exception:
            # Trying again would fail again, and hold up every later record.
            log.exception("skipped a record", topic=message.topic, offset=message.offset)
        reader.commit(message)

    @app.agent(records)
    async def take(stream: StreamT[Any]) -> None:
        async for message in stream:
            await asyncio.to_thread(settle, message)
            taken.release()

    async def feed() -> None:
        await app.agents.wait_until_agents_started()
        while not runtime.stopping.is_set():
            if message := await asyncio.to_thread(reader.read):
                await records.put(cast("EventT[Any]", message))  # A channel carries any object.
                await taken.acquire()

    app.task(feed)


def run_app(build: Callable[[], faust.App], runtime: Runtime) -> None:
    """Run the app that `build` makes until the runtime stops."""
    asyncio.run(_run(build, runtime))


async def _run(build: Callable[[], faust.App], runtime: Runtime) -> None:
    app = build()
    starting = asyncio.ensure_future(app.start())
    try:
        while not runtime.stopping.is_set():
            if cause := app.crash_reason or (starting.done() and starting.exception()):
                reason = str(cause) if isinstance(cause, BrokerError) else repr(cause)
                raise BrokerError(f"{app.conf.id} cannot go on: {reason}") from cause
            runtime.beat(_HEALTHY_SECONDS)
            await asyncio.sleep(0.1)
    finally:
        runtime.stopping.set()
        await app.stop()
        starting.cancel()
