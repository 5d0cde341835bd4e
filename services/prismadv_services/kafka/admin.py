"""Creating PrismaDV's topics. Each function returns the names of those that it created."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

from prismadv.errors import BrokerError
from prismadv.stream.events import Delivery
from prismadv.stream.kafka import REACH_SECONDS, REQUEST_SECONDS, Cluster, broker_errors, describe
from prismadv.stream.topics import Topics
from prismadv_services.kafka.topic_settings import Wish, control_wishes, decision_wishes, task_wishes
from prismadv_services.timing import ticks

# The standard library's, whose warnings reach standard error in a command and the log in a service.
log = logging.getLogger(__name__)

_FORBIDDEN = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)


def create_control_topics(cluster: Cluster, topics: Topics, owners: Iterable[str] = ()) -> list[str]:
    return _create(cluster, control_wishes(topics, owners), 1)


def create_task_topics(
    cluster: Cluster, topics: Topics, task: str, source: str, delivery: Delivery = "copy"
) -> list[str]:
    """Those that follow the source's partitions, and exist with fewer, are grown."""
    counts = cluster.partition_counts()
    if source not in counts:
        raise BrokerError(f"the source topic {source} does not exist")
    following = as_wide_as_source(topics, task, source, delivery)
    for name in following:
        if counts.get(name, 0) > counts[source]:
            raise BrokerError(f"{name} has {counts[name]} partitions but its source {source} has {counts[source]}")
    grow_topics(cluster, following, counts[source])
    of_source = {} if _is_in_process(cluster) else topic_config(cluster, source)
    wishes = task_wishes(topics, task, of_source)
    if delivery == "copy":
        return _create(cluster, wishes, counts[source])
    created = _create(cluster, {topics.decisions(source): decision_wishes(of_source)}, counts[source])
    # `gated.<task>` carries only what is released.
    own = (topics.gated(task), topics.quarantine(task), topics.outcomes(task))
    return created + _create(cluster, {name: wishes[name] for name in own}, 1)


def as_wide_as_source(topics: Topics, task: str, source: str, delivery: Delivery) -> tuple[str, ...]:
    """The topics that need as many partitions as the task's source has."""
    own = (topics.gated, topics.quarantine, topics.audit, topics.pending)
    return (topics.decisions(source),) if delivery == "shared" else tuple(name(task) for name in own)


def grow_topics(cluster: Cluster, names: Iterable[str], partitions: int) -> list[str]:
    """Raise those that exist to so many partitions. Returns those that this call grew, and not a rival's."""
    counts = cluster.partition_counts()
    narrow = [name for name in names if counts.get(name, partitions) < partitions]
    if not narrow:
        return []
    admin, grown = cluster.admin(), []
    requests = [NewPartitions(name, partitions) for name in narrow]
    for name, answer in admin.create_partitions(requests, request_timeout=REQUEST_SECONDS).items():
        try:
            answer.result()
            grown.append(name)
        except KafkaException as error:
            # A rival that came first is answered like a count that the broker forbids.
            code = error.args[0].code()
            if code == KafkaError.INVALID_PARTITIONS and _await_partitions(cluster, [name], partitions, REACH_SECONDS):
                continue
            advice = " (this needs Alter on the topic)" if code == KafkaError.TOPIC_AUTHORIZATION_FAILED else ""
            raise BrokerError(f"cannot grow {name} to {partitions} partitions: {describe(error)}{advice}") from error
    _await_partitions(cluster, grown, partitions, REQUEST_SECONDS)
    return grown


def _await_partitions(cluster: Cluster, names: Collection[str], partitions: int, seconds: float) -> bool:
    """Brokers learn of a change a moment after the controller has answered."""
    seen = (cluster.partition_counts() for _ in ticks(seconds, 0.05))
    return any(all(counts.get(name, 0) >= partitions for name in names) for counts in seen)


def create_topic(cluster: Cluster, name: str, partitions: int = 1, config: Mapping[str, str] | None = None) -> bool:
    """Create a topic with just this configuration, unless it exists; true if it was created."""
    wishes = [Wish(key, (value,), "it would not be as asked", essential=True) for key, value in (config or {}).items()]
    return bool(_create(cluster, {name: wishes}, partitions))


def _create(cluster: Cluster, wanted: Mapping[str, Sequence[Wish]], partitions: int) -> list[str]:
    existing = cluster.partition_counts()
    if not (missing := [name for name in wanted if name not in existing]):
        return []
    if _is_in_process(cluster):
        # That cluster has no request for it, but creates any topic that a producer asks about.
        producer = Producer(cluster.config())
        for name in missing:
            producer.list_topics(name, timeout=REQUEST_SECONDS)
        return missing
    admin, replicas = cluster.admin(), cluster.replication_factor or -1
    created = [name for name in missing if _create_as_allowed(admin, name, partitions, replicas, wanted[name])]
    _await_partitions(cluster, missing, 1, REQUEST_SECONDS)
    return created


def _create_as_allowed(admin: AdminClient, name: str, partitions: int, replicas: int, wishes: Sequence[Wish]) -> bool:
    """With as much of the wishes as the broker allows; false if a rival came first."""

    def ask(config: Mapping[str, int | str], trial: bool = False) -> None:
        request = NewTopic(name, partitions, replicas, config={key: str(value) for key, value in config.items()})
        admin.create_topics([request], request_timeout=REQUEST_SECONDS, validate_only=trial)[name].result()

    def refusal(config: Mapping[str, int | str]) -> str | None:
        try:
            ask(config, trial=True)
        except KafkaException as error:
            if error.args[0].code() not in _FORBIDDEN:
                raise
            return describe(error)
        return None

    try:
        with ignoring(*_FORBIDDEN):
            ask({wish.name: wish.values[0] for wish in wishes})
            return True
        # Providers word their refusals differently, so each setting is tried in a request that creates nothing.
        ask({}, trial=True)
        config, losses = dict[str, int | str](), []
        for wish in wishes:
            if (cause := refusal(config | {wish.name: wish.values[0]})) is None:
                config[wish.name] = wish.values[0]
                continue
            forbidden = f"the broker forbids {wish.name}={wish.values[0]} ({cause})"
            if wish.essential:
                raise BrokerError(
                    f"cannot create the topic {name}: {forbidden}, and without it {wish.risk}; "
                    "have it allowed, or create the topic yourself if you accept that"
                )
            lesser = ({wish.name: value} for value in wish.values[1:])
            config |= next((setting for setting in lesser if refusal(config | setting) is None), {})
            losses.append(f"has {config.get(wish.name, 'the default')} because {forbidden}, so {wish.risk}")
        ask(config)
    except KafkaException as error:
        if error.args[0].code() == KafkaError.TOPIC_ALREADY_EXISTS:
            return False
        advice = " (see the setting replication_factor)" if "replica" in describe(error).lower() else ""
        raise BrokerError(f"cannot create the topic {name}: {describe(error)}{advice}") from error
    for loss in losses:
        log.warning("the topic %s %s", name, loss)
    return True


def _is_in_process(cluster: Cluster) -> bool:
    """Whether this is librdkafka's mock cluster, on which the demo runs."""
    return (cluster.metadata().cluster_id or "").startswith("mockCluster")


def topic_config(cluster: Cluster, topic: str) -> dict[str, str]:
    return topic_configs(cluster, [topic])[topic]


def topic_configs(cluster: Cluster, names: Sequence[str], *ignored: int) -> dict[str, dict[str, str]]:
    """Without the topics for which the broker answers with an `ignored` code."""
    admin, configs = cluster.admin(), {}
    resources = [ConfigResource(ResourceType.TOPIC, name) for name in names]
    for resource, answer in admin.describe_configs(resources, request_timeout=REQUEST_SECONDS).items() if names else ():
        with broker_errors(f"cannot read the configuration of {resource.name}"), ignoring(*ignored):
            configs[resource.name] = {name: entry.value for name, entry in answer.result().items()}
    return configs


@contextmanager
def ignoring(*codes: int) -> Iterator[None]:
    """Like `suppress`, for the broker's errors that have these codes."""
    try:
        yield
    except KafkaException as error:
        if error.args[0].code() not in codes:
            raise
