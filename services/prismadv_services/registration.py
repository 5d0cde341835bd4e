"""The owner's side of registering a task, and how both sides write their events."""

import time
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from pydantic import ValidationError

from prismadv.errors import BrokerError, PrismaDVError, first_problem
from prismadv.events import Event, Registration, RegistrationAnswer
from prismadv.kafka import REQUEST_SECONDS, Cluster, broker_errors
from prismadv.topics import Topics
from prismadv_services.kafka.admin import MAX_EVENT_BYTES, create_task_topics

DEFAULT_OWNER = "default"
ANSWER_KEY_PREFIX = "answer/"

_NOT_PERMITTED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
)


class RegistrationError(PrismaDVError):
    """The generator refused a registration, or did not answer."""


class EventWriter:
    """Writes one event at a time and returns once the broker has it, so events on different topics keep their order."""

    def __init__(self, cluster: Cluster) -> None:
        limits = {"message.max.bytes": MAX_EVENT_BYTES, "message.timeout.ms": int(REQUEST_SECONDS * 1000)}
        self._producer = Producer(cluster.producer_config(limits))

    def write(self, topic: str, key: str, event: Event) -> Message:
        reports: list[tuple[KafkaError | None, Message]] = []
        with broker_errors(f"cannot write to {topic}"):
            value = event.model_dump_json().encode()
            self._producer.produce(topic, value, key.encode(), on_delivery=lambda *report: reports.append(report))
            while not reports:
                self._producer.poll(0.1)
            error, message = reports[0]
            if error is not None:
                raise KafkaException(error)
        return message


def prepare_topics(cluster: Cluster, topics: Topics, owner: str, task: str, source: str) -> bool:
    """Create the task's topics; false if this client is not permitted to."""
    if topics.registrations(owner) not in cluster.partition_counts():
        raise RegistrationError(
            f"the topic {topics.registrations(owner)} does not exist: name your team with --owner, or start "
            f"""`prismadv serve generator` with PRISMADV_OWNERS='{{"{owner}": ["{source}"]}}'"""
        )
    try:
        create_task_topics(cluster, topics, task, source)
    except BrokerError as error:
        if isinstance(error.__cause__, KafkaException) and error.__cause__.args[0].code() in _NOT_PERMITTED:
            return False
        raise
    return True


def send_registration(cluster: Cluster, topics: Topics, owner: str, registration: Registration) -> None:
    EventWriter(cluster).write(topics.registrations(owner), registration.task.name, registration)


def request_suite(
    cluster: Cluster, topics: Topics, owner: str, registration: Registration, seconds: float
) -> RegistrationAnswer:
    """Send the registration and wait for the generator's answer."""
    topic, key = topics.registrations(owner), (ANSWER_KEY_PREFIX + registration.id).encode()
    # The group is never joined.
    consumer = Consumer(cluster.consumer_config(f"{topic}.answers"))
    with closing(consumer), broker_errors(f"cannot read {topic}"):
        ends = [TopicPartition(topic, number) for number in range(cluster.partition_counts().get(topic, 0))]
        for end in ends:
            end.offset = consumer.get_watermark_offsets(end, REQUEST_SECONDS)[1]
        consumer.assign(ends)
        send_registration(cluster, topics, owner, registration)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            message = consumer.poll(0.1)
            if message is not None and message.error() is None and message.key() == key:
                try:
                    return RegistrationAnswer.model_validate_json(message.value() or b"")
                except ValidationError as error:
                    raise RegistrationError(f"cannot read the generator's answer: {first_problem(error)}") from error
    raise RegistrationError(
        f"no generator answered within {seconds:g} s; the registration waits on {topic} for one that serves {owner}"
    )
