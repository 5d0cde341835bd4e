"""A Faust app inside the services' runtime, which owns the signals, the log and the only HTTP port."""

import asyncio
import logging
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer
from faust.transport.drivers import aiokafka as driver

from prismadv.errors import BrokerError
from prismadv.kafka import ClientProperties
from prismadv_services.runtime.process import Runtime
from prismadv_services.settings import ConfigError, ServiceSettings

_HEALTHY_SECONDS = 60


class _CommittedThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        # Faust has no setting for this short of `exactly_once`. aiokafka reads the level when it starts.
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        consumer._retry_backoff_ms = 1000  # Every try during an outage is logged.
        return consumer

    async def on_thread_stop(self) -> None:
        # With the broker down, aiokafka lets its own cancellation escape, and Faust would never finish stopping.
        with suppress(asyncio.CancelledError):
            await super().on_thread_stop()


class _CommittedConsumer(driver.Consumer):
    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _CommittedThread(self, loop=self.loop, beacon=self.beacon)


class _CommittedTransport(driver.Transport):
    Consumer = _CommittedConsumer


class _App(faust.App):
    def _new_transport(self) -> driver.Transport:
        return _CommittedTransport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables, so nothing belongs on disk."""


def create_app(name: str, settings: ServiceSettings, *, joins_group: bool) -> faust.App:
    """Call this inside the event loop. An app that joins no consumer group has only channels to read."""
    if settings.log_level != "debug":
        for library in ("faust", "mode", "aiokafka", __name__):
            logging.getLogger(library).setLevel(logging.ERROR)
    app = _App(
        f"{settings.topic_prefix}prismadv-{name}",
        broker=[f"kafka://{address.strip()}" for address in settings.broker.split(",")],
        broker_credentials=_credentials(settings.kafka) if joins_group else None,
        broker_session_timeout=15,
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        stream_buffer_maxsize=64,
        stream_wait_empty=False,
    )
    app.boot_strategy.enable_kafka_producer = False
    app.boot_strategy.enable_kafka_consumer = joins_group
    if not joins_group:
        # Otherwise the end of the group's first rebalance does this.
        app.flow_control.resume()
    return app


def run_app(build: Callable[[], faust.App], runtime: Runtime) -> None:
    """Run the app that `build` makes until the runtime stops."""
    asyncio.run(_run(build, runtime))


async def _run(build: Callable[[], faust.App], runtime: Runtime) -> None:
    app = build()
    starting = asyncio.ensure_future(app.start())
    try:
        while not runtime.stopping.is_set():
            if cause := app.crash_reason or (starting.done() and starting.exception()):
                raise BrokerError(f"{app.conf.id} cannot go on: {cause!r}") from cause
            runtime.beat(_HEALTHY_SECONDS)
            await asyncio.sleep(0.1)
    finally:
        runtime.stopping.set()
        await app.stop()
        starting.cancel()


def _credentials(properties: ClientProperties) -> Any:
    """Faust's client is not librdkafka, so the security properties need translating."""
    text = {name: str(value) for name, value in properties.items()}
    protocol = text.get("security.protocol", "plaintext").lower()
    context = _tls_context(text) if protocol.endswith("ssl") else None
    if not protocol.startswith("sasl"):
        return faust.SSLCredentials(context) if context else None
    mechanism = text.get("sasl.mechanism", text.get("sasl.mechanisms", "GSSAPI")).upper()
    if mechanism not in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"):
        raise ConfigError(f"the generator supports the SASL mechanisms PLAIN and SCRAM, not {mechanism}")
    return faust.SASLCredentials(
        username=text.get("sasl.username"), password=text.get("sasl.password"), mechanism=mechanism, ssl_context=context
    )


def _tls_context(properties: dict[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=properties.get("ssl.ca.location"))
        if certificate := properties.get("ssl.certificate.location"):
            context.load_cert_chain(certificate, properties.get("ssl.key.location"), properties.get("ssl.key.password"))
    except OSError as error:
        raise ConfigError(f"cannot load the TLS files: {error}") from error
    return context
