"""The demo from start to end. What it shows comes from the topics and from the optimizer."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import orjson
from confluent_kafka import Message, Producer

from prismadv.evidence.task import load_task
from prismadv.stream.events import Outcome, Registration, VerdictEvent
from prismadv.stream.kafka import REQUEST_SECONDS
from prismadv.suites.suite import InputOptions
from prismadv_services.demo import display
from prismadv_services.demo.consumers import EXAMPLES, MAINTENANCE, TASKS, consuming
from prismadv_services.demo.processes import DemoError
from prismadv_services.demo.stage import BATCH_ROWS, OWNER, Stage, set_stage
from prismadv_services.kafka.admin import create_task_topics
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.follower import Follower
from prismadv_services.kafka.scan import scan_topic
from prismadv_services.storage.location import pack_sample
from prismadv_services.tasks.registration import send_registration

_RIDE_TASKS = ("billing", "speed_watch", "station_demand")
_LEARNER = "billing"
_APPLICATION = "workshop"


def run_demo(broker: str | None, engine: str) -> None:
    rides = (EXAMPLES / "stream.jsonl").read_bytes().splitlines()
    with set_stage(broker, engine) as stage:
        display.opening(broker, engine)
        for task in _RIDE_TASKS:
            _register(stage, task, EXAMPLES / f"{task}.py", stage.rides, EXAMPLES / "sample.jsonl")
        _register(stage, _APPLICATION, MAINTENANCE / "workshop/main.py", stage.fleet, MAINTENANCE / "sample.jsonl")
        catalogue = Catalogue(stage.cluster, stage.topics)
        with closing(catalogue), consuming(stage) as consumers, closing(_Stream(stage, consumers)) as stream:
            _await_suites(stage, catalogue)
            verdicts = stream.send(stage.rides, rides)
            display.decisions(verdicts)
            display.feedback(verdicts, stream.outcomes(_RIDE_TASKS), stage.services["optimizer"])
            _learn(stage, catalogue, stream, rides[:BATCH_ROWS], rides[-BATCH_ROWS:])
            _gate_the_application(stage, catalogue, stream)
        display.closing(EXAMPLES)


class _Stream:
    """Sends records, and waits for what becomes of them."""

    def __init__(self, stage: Stage, consumers: Sequence[Future[None]]) -> None:
        self._stage = stage
        self._consumers = consumers
        self._verdicts: list[VerdictEvent] = []
        self._producer = Producer(stage.cluster.producer_config())
        self._follower = Follower(stage.cluster, stage.topics.verdicts, self._keep)

    def send(self, source: str, records: Sequence[bytes]) -> list[VerdictEvent]:
        """Their verdicts, in the order of batch, then task."""
        earlier = len(self._verdicts)
        readers = len(_RIDE_TASKS) if source == self._stage.rides else 1
        for record in records:
            self._producer.produce(source, record, partition=0)
        self._producer.flush(REQUEST_SECONDS)

        def all_judged() -> bool:
            self._follower.poll()
            return len(self._verdicts) >= earlier + len(records) // BATCH_ROWS * readers

        self._stage.wait_for("the verdicts", all_judged)
        return sorted(self._verdicts[earlier:], key=lambda verdict: (verdict.first_offset, verdict.task))

    def outcomes(self, tasks: Sequence[str]) -> dict[str, display.ByBatch]:
        """Once the optimizer has one for every verdict."""
        self._stage.wait_for("the outcomes to reach the optimizer", self._all_reported)
        with ThreadPoolExecutor() as threads:
            return dict(zip(tasks, threads.map(self._outcomes_of, tasks), strict=True))

    def close(self) -> None:
        self._follower.close()

    def _all_reported(self) -> bool:
        for consumer in self._consumers:
            if consumer.done():
                consumer.result()
        optimizer, batches = self._stage.services["optimizer"], "prismadv_observed_batches"
        known = optimizer.metric(batches, outcome="succeeded") + optimizer.metric(batches, outcome="failed")
        return sum(known) == len(self._verdicts)

    def _outcomes_of(self, task: str) -> display.ByBatch:
        messages = scan_topic(self._stage.cluster, self._stage.topics.outcomes(task))
        outcomes = (Outcome.model_validate_json(message.value() or b"") for message in messages)
        return {outcome.batch: outcome for outcome in outcomes}

    def _keep(self, message: Message) -> None:
        self._verdicts.append(VerdictEvent.model_validate_json(message.value() or b""))


def _register(stage: Stage, name: str, file: Path, source: str, sample: Path) -> None:
    create_task_topics(stage.cluster, stage.topics, name, source)
    packed = pack_sample(sample, InputOptions(), OWNER, None)
    registration = Registration(task=load_task(file, name), source=source, sample=packed, policy={"audit_share": 1})
    send_registration(stage.cluster, stage.topics, OWNER, registration)


def _await_suites(stage: Stage, catalogue: Catalogue) -> None:
    for service in stage.services.values():
        service.wait_until_ready()

    def all_published() -> bool:
        if any(stage.services["generator"].metric("prismadv_registrations_total", status="refused")):
            raise DemoError("the generator refused an example task")
        catalogue.poll()
        return all(catalogue.live_suite(task) for task in TASKS)

    stage.wait_for("the suites", all_published)
    display.suites([suite for task in _RIDE_TASKS if (suite := catalogue.live_suite(task))])
    # A task receives only the records that come after the validator has taken it up.
    validator = stage.services["validator"]
    stage.wait_for("the validator", lambda: all(validator.metric("prismadv_batches_total", task=t) for t in TASKS))


def _learn(stage: Stage, catalogue: Catalogue, stream: _Stream, one: Sequence[bytes], other: Sequence[bytes]) -> None:
    """`one` and `other` are harmless batches, until a ride in them becomes a refund."""
    first = catalogue.live[_LEARNER]
    verdicts = stream.send(stage.rides, [*_with_refund(one, 3), *_with_refund(other, 11)])
    display.misses([v for v in verdicts if v.task == _LEARNER], stream.outcomes([_LEARNER])[_LEARNER])

    def taken_up() -> bool:
        catalogue.poll()
        version = catalogue.live[_LEARNER].version
        return version != first.version and version in stage.services["validator"].log.read_text(errors="replace")

    stage.wait_for("the calibrated suite", taken_up)
    live = catalogue.live[_LEARNER]
    learned = catalogue.versions[_LEARNER, live.version].constraints
    display.lesson(live, [f"{c.lesson.change} to {c.severity}: {c.label}" for c in learned if c.lesson])
    display.next_refund(stream.send(stage.rides, _with_refund(one, 16)))


def _gate_the_application(stage: Stage, catalogue: Catalogue, stream: _Stream) -> None:
    events = (MAINTENANCE / "stream.jsonl").read_bytes().splitlines()
    suite = catalogue.versions[_APPLICATION, catalogue.live[_APPLICATION].version]
    verdicts = stream.send(stage.fleet, events)
    types = [orjson.loads(event)["type"] for event in events]
    display.application(suite, types, verdicts, stream.outcomes([_APPLICATION])[_APPLICATION])


def _with_refund(rides: Sequence[bytes], place: int) -> list[bytes]:
    ride = orjson.loads(rides[place])
    return [*rides[:place], orjson.dumps(ride | {"fare": -ride["fare"]}), *rides[place + 1 :]]
