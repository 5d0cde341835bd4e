"""The generator as a Faust app: one agent works through the owners' requests and the optimizer's candidates."""

import asyncio
import math
import threading
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import cast

import structlog
from confluent_kafka import Message
from prometheus_client import Histogram

from prismadv.errors import BrokerError
from prismadv.stream.events import (
    ChangeAnswer,
    ChangeRequest,
    PromptsCandidate,
    Registration,
    SuiteCandidate,
    SuiteDraft,
    candidate_type,
)
from prismadv_services.generator import candidates, changes
from prismadv_services.generator.admission import check_clock, reason_for
from prismadv_services.generator.regenerator import Regenerator
from prismadv_services.generator.registrar import Registrar
from prismadv_services.generator.registry import Registry
from prismadv_services.generator.renewals import Renewals
from prismadv_services.kafka.admin import create_control_topics
from prismadv_services.kafka.events import EventParser, EventWriter
from prismadv_services.kafka.sweeper import sweep_until
from prismadv_services.runtime.faust_app import Work, run_app
from prismadv_services.runtime.group import GroupReader
from prismadv_services.runtime.model import configured_models
from prismadv_services.runtime.process import Runtime, counter, running
from prismadv_services.settings import ConfigError
from prismadv_services.storage.location import StorageSettings
from prismadv_services.tasks.registration import (
    ANSWER_KEY_PREFIX,
    CHANGE_KEY_PREFIX,
    DEFAULT_OWNER,
    MAX_REGISTRATION_BYTES,
)

_RETRY_SECONDS = 2
_STOP_SECONDS = 5

Request = Registration | ChangeRequest | SuiteCandidate | PromptsCandidate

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
            # A registration waits for as long as the broker is away.
            asyncio.run(run_app("generator", settings, runtime, [generator.take], generator.work(), math.inf))


class Generator:
    def __init__(self, settings: StorageSettings, runtime: Runtime) -> None:
        self._settings = settings
        self._runtime = runtime
        self._owners = {settings.topics.registrations(owner): owner for owner in settings.owners}
        self._parser = EventParser(runtime.registry)
        self._writer = EventWriter(settings.cluster)
        self._registry = Registry(settings.cluster, settings.topics, self._parser, self._writer)
        models = configured_models(runtime.registry)
        self._registrar = Registrar(settings, self._registry, models)
        self._renewals = Renewals(settings, self._registry, models)
        self._regenerator = Regenerator(settings, self._registry, models, runtime) if models else None
        count = partial(counter, runtime.registry)
        kinds, statuses = ("suite", "prompts"), ("published", "refused")
        self._candidates = count("prismadv_candidates", "Candidates decided on.", kind=kinds, status=statuses)
        self._answers = count(
            "prismadv_registrations", "Registrations answered.", owner=settings.owners, status=(*statuses, "unchanged")
        )
        self._seconds = Histogram(
            "prismadv_registration_seconds", "Time to decide on a registration.", registry=runtime.registry
        )
        for topic in self._owners:
            self._parser.watch(topic)
        self._registry.catch_up()
        topics = [*self._owners, settings.topics.candidates]
        self._requests = GroupReader(settings.cluster, f"{settings.topic_prefix}prismadv-generator", topics)
        stores = (settings.topics.tasks, settings.topics.suites, settings.topics.prompts)
        self._sweeper = threading.Thread(
            target=sweep_until, args=(runtime.stopping, settings.cluster, stores), name="sweeper", daemon=True
        )
        self._sweeper.start()

    def work(self) -> Work:
        if self._regenerator is not None:
            # A daemon, so that stopping never waits for a model.
            threading.Thread(target=self._regenerator.run, name="regenerator", daemon=True).start()
        self._runtime.ready.set()
        while not self._runtime.stopping.is_set():
            if (message := self._requests.read()) is not None:
                yield self.take, message

    def take(self, message: Message) -> None:
        try:
            if not self._handle(message):
                return
        except Exception:
            # Trying again would fail again, and hold up every later record.
            log.exception("skipped a record", topic=message.topic(), offset=message.offset())
        self._requests.commit(message)

    def close(self) -> None:
        self._runtime.stopping.set()
        self._requests.close()
        self._sweeper.join(_STOP_SECONDS)
        with self._registry.lock:
            self._registry.close()

    def _handle(self, message: Message) -> bool:
        """False if the service stopped first; the message then comes again after the restart."""
        request, topic = self._request_in(message), message.topic() or ""
        while not self._runtime.stopping.is_set():
            try:
                with self._registry.lock:
                    if isinstance(request, Registration):
                        self._answer(topic, self._owners[topic], request)
                    elif isinstance(request, ChangeRequest):
                        self._change(topic, self._owners[topic], request)
                    elif request is not None:
                        self._consider(request)
                return True
            except BrokerError as error:
                log.warning("will try a request again", topic=topic, cause=str(error))
                self._runtime.stopping.wait(_RETRY_SECONDS)
        return False

    def _request_in(self, message: Message) -> Request | None:
        key = message.key() or b""
        kind: type[Request | SuiteDraft]
        if message.topic() == self._settings.topics.candidates:
            if (kind := candidate_type(key)) is SuiteDraft:
                return None
        elif key.startswith(ANSWER_KEY_PREFIX.encode()):
            return None
        elif len(message) > MAX_REGISTRATION_BYTES:
            self._parser.skip(f"larger than {MAX_REGISTRATION_BYTES // 2**20} MiB", message)
            return None
        else:
            kind = ChangeRequest if key.startswith(CHANGE_KEY_PREFIX.encode()) else Registration
        return cast("Request | None", self._parser.parse(kind, message))

    def _consider(self, candidate: SuiteCandidate | PromptsCandidate) -> None:
        refusal = candidates.decide(self._settings, self._registry, candidate)
        kind = "suite" if isinstance(candidate, SuiteCandidate) else "prompts"
        status = "refused" if refusal else "published"
        self._candidates.labels(kind, status).inc()
        log.info(f"candidate {status}", key=candidate.key, parent=candidate.parent, reason=refusal)

    def _change(self, topic: str, owner: str, request: ChangeRequest) -> None:
        self._registry.catch_up()
        try:
            check_clock(request)
            if request.regenerate:
                answer = self._renewals.decide(owner, request)
            else:
                answer = changes.decide(self._settings, self._registry, owner, request)
        except Exception as error:
            reason = reason_for(error, "generation" if request.regenerate else "the change", request.task)
            answer = ChangeAnswer(request=request.id, status="refused", reason=reason)
        self._writer.write(topic, ANSWER_KEY_PREFIX + request.id, answer)
        log.info(answer.status, owner=owner, task=request.task, source=request.source, reason=answer.reason)

    def _answer(self, topic: str, owner: str, registration: Registration) -> None:
        with self._seconds.time():
            answer = self._registrar.decide(owner, registration)
        self._writer.write(topic, ANSWER_KEY_PREFIX + registration.id, answer)
        self._answers.labels(owner, answer.status).inc()
        log.info(answer.status, owner=owner, task=registration.task.name, number=answer.number, reason=answer.reason)
