"""The owner's side of registering a task and of changing it."""

from contextlib import closing
from typing import TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from prismadv.errors import BrokerError, PrismaDVError, validation_errors
from prismadv.stream.events import ChangeAnswer, ChangeRequest, Delivery, Event, Registration, RegistrationAnswer
from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors
from prismadv.stream.topics import Topics
from prismadv_services.kafka.admin import create_task_topics
from prismadv_services.kafka.events import EventJoiner, EventWriter
from prismadv_services.timing import ticks

DEFAULT_OWNER = "default"
ANSWER_KEY_PREFIX = "answer/"
CHANGE_KEY_PREFIX = "change/"
# Code of the largest size, escaped, beside an inline sample and an edited suite.
MAX_REGISTRATION_BYTES = 8 * 2**20

Answer = TypeVar("Answer", bound=Event)

_NOT_PERMITTED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
)


class RegistrationError(PrismaDVError):
    """The generator refused a request, or did not answer."""


def check_size(registration: Registration) -> None:
    """The generator skips a larger one unread, so its sender would wait in vain."""
    if len(registration.model_dump_json().encode()) > MAX_REGISTRATION_BYTES:
        raise RegistrationError(
            f"the code, sample, probes and edited suite are over the limit of {MAX_REGISTRATION_BYTES // 2**20} MiB "
            "for a registration: give a lower --root, or a smaller suite with --edited"
        )


def prepare_topics(
    cluster: Cluster, topics: Topics, owner: str, task: str, source: str, delivery: Delivery = "copy"
) -> bool:
    """Create the task's topics; false if this client is not permitted to."""
    if topics.registrations(owner) not in cluster.partition_counts():
        raise RegistrationError(
            f"the topic {topics.registrations(owner)} does not exist: name your team with --owner, or start "
            f"""`prismadv serve generator` with PRISMADV_OWNERS='{{"{owner}": ["{source}"]}}'"""
        )
    try:
        create_task_topics(cluster, topics, task, source, delivery)
    except BrokerError as error:
        if isinstance(error.__cause__, KafkaException) and error.__cause__.args[0].code() in _NOT_PERMITTED:
            return False
        raise
    return True


def topics_command(task: str, source: str, delivery: Delivery) -> str:
    return f"`prismadv topics --task {task} --source {source} --delivery {delivery}`"


def send_registration(cluster: Cluster, topics: Topics, owner: str, registration: Registration) -> None:
    EventWriter(cluster).write(topics.registrations(owner), registration.task.name, registration)


def request_suite(
    cluster: Cluster, topics: Topics, owner: str, registration: Registration, seconds: float
) -> RegistrationAnswer:
    """Send the registration and wait for the generator's answer."""
    topic = topics.registrations(owner)
    return _ask(cluster, topic, registration.task.name, registration, RegistrationAnswer, seconds)


def request_change(
    cluster: Cluster, topics: Topics, owner: str, request: ChangeRequest, seconds: float
) -> ChangeAnswer:
    """Send the request and wait for the generator's answer."""
    return _ask(cluster, topics.registrations(owner), CHANGE_KEY_PREFIX + request.id, request, ChangeAnswer, seconds)


def _ask(
    cluster: Cluster, topic: str, key: str, request: Registration | ChangeRequest, answer: type[Answer], seconds: float
) -> Answer:
    if (partitions := cluster.partition_counts().get(topic)) is None:
        raise RegistrationError(f"the topic {topic} does not exist: name your team with --owner")
    answer_key = (ANSWER_KEY_PREFIX + request.id).encode()
    # The group is never joined.
    consumer = Consumer(cluster.consumer_config(f"{topic}.answers"))
    with closing(consumer), broker_errors(f"cannot read {topic}"):
        ends = [TopicPartition(topic, number) for number in range(partitions)]
        for end in ends:
            end.offset = consumer.get_watermark_offsets(end, REQUEST_SECONDS)[1]
        consumer.assign(ends)
        EventWriter(cluster).write(topic, key, request)
        joiner = EventJoiner()
        for _ in ticks(seconds, 0):
            message = consumer.poll(0.1)
            if message is None or message.error() is not None:
                continue
            if joiner.completes(message) and message.key() == answer_key:
                with validation_errors("cannot read the generator's answer", RegistrationError):
                    return answer.model_validate_json(message.value() or b"")
    raise RegistrationError(f"no generator answered within {seconds:g} s; the request waits on {topic} for one")
