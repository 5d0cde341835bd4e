"""The demo from start to end. What it shows comes from the topics and from the optimizer."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from confluent_kafka import Message, Producer
from prometheus_client import CollectorRegistry

from prismadv.events import Outcome, Registration, VerdictEvent
from prismadv.kafka import REQUEST_SECONDS
from prismadv.suite import InputOptions
from prismadv.task import load_task
from prismadv_services.demo import display
from prismadv_services.demo.consumers import TASKS, consuming, try_held_batches
from prismadv_services.demo.processes import DemoError
from prismadv_services.demo.stage import BATCH_ROWS, OWNER, Stage, set_stage
from prismadv_services.kafka.admin import create_task_topics
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.follower import Follower
from prismadv_services.kafka.malformed import EventParser
from prismadv_services.registration import send_registration
from prismadv_services.storage import pack_sample

EXAMPLES = Path(__file__).parent / "examples"


def run_demo(broker: str | None, engine: str) -> None:
    with set_stage(broker, engine) as stage:
        display.opening(broker, engine)
        _register(stage)
        with consuming(stage) as consumers:
            _await_suites(stage)
            verdicts = _stream(stage)
            display.decisions(verdicts)
            for task in TASKS:
                try_held_batches(stage, task)
            optimizer = stage.services["optimizer"]

            def all_reported() -> bool:
                for consumer in consumers:
                    if consumer.done():
                        consumer.result()
                batches = "prismadv_observed_batches"
                known = optimizer.metric(batches, outcome="succeeded") + optimizer.metric(batches, outcome="failed")
                return sum(known) == len(verdicts)

            stage.wait_for("the outcomes to reach the optimizer", all_reported)
        with ThreadPoolExecutor() as threads:
            reports = threads.map(stage.read, map(stage.topics.outcomes, TASKS))
        outcomes = {
            task: [Outcome.model_validate_json(message.value() or b"") for message in messages]
            for task, messages in zip(TASKS, reports, strict=True)
        }
        display.feedback(verdicts, outcomes, optimizer)
        display.closing(EXAMPLES)


def _register(stage: Stage) -> None:
    sample = pack_sample(EXAMPLES / "sample.jsonl", InputOptions(), OWNER, None)
    for task in TASKS:
        create_task_topics(stage.cluster, stage.topics, task, stage.source)
        registration = Registration(task=load_task(EXAMPLES / f"{task}.py"), source=stage.source, sample=sample)
        send_registration(stage.cluster, stage.topics, OWNER, registration)


def _await_suites(stage: Stage) -> None:
    for service in stage.services.values():
        service.wait_until_ready()

    def all_published() -> bool:
        if any(stage.services["generator"].metric("prismadv_registrations_total", status="refused")):
            raise DemoError("the generator refused an example task")
        catalogue.poll()
        return catalogue.live.keys() == TASKS.keys()

    with closing(Catalogue(stage.cluster, stage.topics, EventParser(CollectorRegistry()))) as catalogue:
        stage.wait_for("the suites", all_published)
        display.suites([suite for task in TASKS if (suite := catalogue.live_suite(task))])
    # A task receives only the records that come after the validator has taken it up.
    validator = stage.services["validator"]
    stage.wait_for("the validator", lambda: all(validator.metric("prismadv_batches_total", task=t) for t in TASKS))


def _stream(stage: Stage) -> list[VerdictEvent]:
    rides = (EXAMPLES / "stream.jsonl").read_bytes().splitlines()
    producer = Producer(stage.cluster.producer_config())
    for ride in rides:
        producer.produce(stage.source, ride, partition=0)
    producer.flush(REQUEST_SECONDS)
    verdicts: list[VerdictEvent] = []

    def all_judged() -> bool:
        follower.poll()
        return len(verdicts) >= len(rides) // BATCH_ROWS * len(TASKS)

    def keep(message: Message) -> None:
        verdicts.append(VerdictEvent.model_validate_json(message.value() or b""))

    with closing(Follower(stage.cluster, stage.topics.verdicts, keep)) as follower:
        stage.wait_for("the verdicts", all_judged)
    return sorted(verdicts, key=lambda verdict: (verdict.first_offset, verdict.task))
