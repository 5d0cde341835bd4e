"""The generator as a Faust app: one agent works through the registrations of all owners."""

import asyncio
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import faust
import structlog
from faust.types import Message, StreamT
from prometheus_client import Counter, Histogram

from prismadv.errors import BrokerError
from prismadv.events import Registration
from prismadv_services.faust_app import create_app, run_app
from prismadv_services.generator.registrar import MAX_REGISTRATION_BYTES, Registrar
from prismadv_services.generator.registry import Registry
from prismadv_services.kafka.admin import create_control_topics
from prismadv_services.kafka.malformed import EventParser
from prismadv_services.model import configured_model
from prismadv_services.registration import ANSWER_KEY_PREFIX, DEFAULT_OWNER, EventWriter
from prismadv_services.runtime.process import Runtime, running
from prismadv_services.settings import ConfigError
from prismadv_services.storage import StorageSettings

_RETRY_SECONDS = 2

log = structlog.get_logger(__name__)


def serve(config: Path | None) -> None:
    settings = StorageSettings.load(config)
    if not settings.owners:
        raise ConfigError(
            f"""say which topics may be gated, for example PRISMADV_OWNERS='{{"{DEFAULT_OWNER}": ["my-topic"]}}'"""
        )
    with running("generator", settings) as runtime:
        create_control_topics(settings.cluster, settings.topics, settings.owners)
        with closing(Generator(settings, runtime)) as generator:
            run_app(generator.build_app, runtime)


class Generator:
    def __init__(self, settings: StorageSettings, runtime: Runtime) -> None:
        self._settings = settings
        self._runtime = runtime
        self._owners = {settings.topics.registrations(owner): owner for owner in settings.owners}
        self._parser = EventParser(runtime.registry)
        self._writer = EventWriter(settings.cluster)
        self._registry = Registry(settings.cluster, settings.topics, self._parser, self._writer)
        self._registrar = Registrar(settings, self._registry, configured_model(runtime.registry))
        self._answers = Counter(
            "prismadv_registrations", "Registrations answered.", ["owner", "status"], registry=runtime.registry
        )
        self._seconds = Histogram(
            "prismadv_registration_seconds", "Time to decide on a registration.", registry=runtime.registry
        )
        for topic, owner in self._owners.items():
            self._parser.watch(topic)
            for status in ("published", "unchanged", "refused"):
                self._answers.labels(owner, status)
        self._registry.catch_up()

    def build_app(self) -> faust.App:
        app = create_app("generator", self._settings, joins_group=True)

        @app.agent(app.topic(*self._owners, key_serializer="raw", value_serializer="raw", allow_empty=True))
        async def register(stream: StreamT[Any]) -> None:
            async for event in cast("faust.Stream[Any]", stream).noack().events():
                if await asyncio.to_thread(self._handle, event.message):
                    await stream.ack(event)

        async def announce() -> None:
            self._runtime.ready.set()

        app.task(announce)
        return app

    def close(self) -> None:
        self._registry.close()

    def _handle(self, message: Message) -> bool:
        """False if the service stopped first; the message then comes again after the restart."""
        registration = self._registration_in(message)
        while not self._runtime.stopping.is_set():
            try:
                if registration is not None:
                    self._answer(message.topic, registration)
                return True
            except BrokerError as error:
                log.warning("will try a registration again", topic=message.topic, cause=str(error))
                self._runtime.stopping.wait(_RETRY_SECONDS)
        return False

    def _registration_in(self, message: Message) -> Registration | None:
        position = {"partition": message.partition, "offset": message.offset}
        if (message.key or b"").startswith(ANSWER_KEY_PREFIX.encode()):
            return None
        if len(message.value or b"") > MAX_REGISTRATION_BYTES:
            self._parser.skip(f"larger than {MAX_REGISTRATION_BYTES // 2**20} MiB", message.topic, **position)
            return None
        return self._parser.parse(Registration, message.value, message.topic, **position)

    def _answer(self, topic: str, registration: Registration) -> None:
        owner = self._owners[topic]
        with self._seconds.time():
            answer = self._registrar.decide(owner, registration)
        self._writer.write(topic, ANSWER_KEY_PREFIX + registration.id, answer)
        self._answers.labels(owner, answer.status).inc()
        log.info(answer.status, owner=owner, task=registration.task.name, number=answer.number, reason=answer.reason)
