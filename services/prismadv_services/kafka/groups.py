"""Which consumer groups read which topics, as far as the ACLs let us see."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from prismadv.documents import Document
from prismadv.errors import BrokerError
from prismadv.stream.events import LiveSuite
from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors
from prismadv_services.kafka.admin import ignoring
from prismadv_services.kafka.cursors import cursor_in
from prismadv_services.kafka.offsets import Offsets, Partition
from prismadv_services.kafka.scan import scan

# Transaction markers and aborted records take offsets too. Up to this many, a partition's records are read and counted.
COUNTED_OFFSETS = 5_000

# A group and a topic.
Reader = tuple[str, str]


class Lag(Document):
    records: int
    # Otherwise `records` is an upper bound.
    exact: bool


class Standing(NamedTuple):
    """A group on one partition: its committed offset, and the id of the member that is assigned it."""

    offset: int | None
    member: str | None


@dataclass
class Groups:
    offsets: dict[str, dict[Partition, int]] = field(default_factory=dict)
    metadata: dict[tuple[str, Partition], str] = field(default_factory=dict)
    # The topics that each group's members are assigned now.
    assigned: dict[str, set[str]] = field(default_factory=dict)
    # Those that were asked for by name, and that we may not describe. The broker lists no other hidden one.
    hidden: set[str] = field(default_factory=set)

    def has_offsets(self, group: str, topic: str) -> bool:
        return any(name == topic for name, _ in self.offsets.get(group, ()))

    def is_reading(self, group: str, topic: str) -> bool:
        return topic in self.assigned.get(group, ())

    def of(self, topic: str) -> list[str]:
        return sorted(
            group for group in self.offsets if self.has_offsets(group, topic) or self.is_reading(group, topic)
        )

    def waiting(self, validators: str, live: LiveSuite) -> Lag:
        """The records that the gate has passed in the source, and has yet to judge for this task."""
        count = 0
        for (group, at), metadata in self.metadata.items():
            if (group, at[0]) == (validators, live.source):
                cursor = cursor_in(metadata, live.task, live.start)
                count += 0 if cursor is None else max(self.offsets[group][at] - cursor, 0)
        return Lag(records=count, exact=not count)


def find_groups(cluster: Cluster, named: Collection[str], topics: Collection[str], listed: bool = True) -> Groups:
    """The named groups, and all that the broker lists. Members are looked up for the named and those on `topics`."""
    admin, groups, names = cluster.admin(), Groups(), set(named)
    if listed:
        with suppress(KafkaException):
            listing = admin.list_consumer_groups(request_timeout=REQUEST_SECONDS).result()
            names |= {group.group_id for group in listing.valid}
    answers = {
        name: admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(name)], request_timeout=REQUEST_SECONDS)
        for name in names
    }
    with broker_errors("cannot read the committed offsets"):
        for name, answer in answers.items():
            try:
                found = answer[name].result().topic_partitions
                groups.offsets[name] = {(at.topic, at.partition): at.offset for at in found if at.offset >= 0}
                groups.metadata |= {(name, (at.topic, at.partition)): at.metadata for at in found if at.metadata}
            except KafkaException as error:
                if error.args[0].code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                    groups.hidden.add(name)
                elif name in named:
                    raise
    wanted = [name for name, at in groups.offsets.items() if name in named or any(topic in topics for topic, _ in at)]
    described = admin.describe_consumer_groups(wanted, request_timeout=REQUEST_SECONDS) if wanted else {}
    for name, description in described.items():
        # A group that was never joined cannot be described.
        with suppress(KafkaException):
            assignments = (member.assignment.topic_partitions for member in description.result().members)
            groups.assigned[name] = {at.topic for assignment in assignments for at in assignment}
    return groups


def standings(admin: AdminClient, group: str, topic: str, partitions: int) -> dict[int, Standing]:
    """Anyone may name any group, so this tells nothing of what the group does on other topics."""
    if not partitions:
        raise BrokerError(f"the topic {topic} does not exist, or the ACLs hide it")
    asked = ConsumerGroupTopicPartitions(group, [TopicPartition(topic, number) for number in range(partitions)])
    members = []
    with broker_errors(f"cannot describe the group {group}"):
        with ignoring(KafkaError.GROUP_ID_NOT_FOUND):
            members = admin.describe_consumer_groups([group], request_timeout=REQUEST_SECONDS)[group].result().members
        found = admin.list_consumer_group_offsets([asked], request_timeout=REQUEST_SECONDS)[group].result()
        for fault in (at.error for at in found.topic_partitions if at.error is not None):
            raise KafkaException(fault)
    offsets = {at.partition: at.offset for at in found.topic_partitions if at.offset >= 0}
    holders = {at.partition: m.member_id for m in members for at in m.assignment.topic_partitions if at.topic == topic}
    return {number: Standing(offsets.get(number), holders.get(number)) for number in range(partitions)}


def lags(cluster: Cluster, readers: Collection[Reader], groups: Groups) -> dict[Reader, Lag]:
    """The records past each group's offsets. None is given for a topic that is missing."""
    counts, offsets = cluster.partition_counts(), Offsets(cluster)
    waiting = {reader for reader in readers if reader[1] in counts}
    partitions = {(topic, number) for _, topic in waiting for number in range(counts[topic])}
    starts, ends = offsets.starts(partitions), offsets.ends(partitions)
    found: dict[Reader, Lag] = {}
    # One scan serves one reader of each topic.
    while chosen := {topic: group for group, topic in waiting - found.keys()}:
        positions = {
            at: min(max(groups.offsets.get(chosen[at[0]], {}).get(at, 0), starts[at]), ends[at])
            for at in partitions
            if at[0] in chosen
        }
        found |= {(chosen[topic], topic): lag for topic, lag in _behind(cluster, positions, ends).items()}
    return found


def _behind(cluster: Cluster, positions: Mapping[Partition, int], ends: Mapping[Partition, int]) -> dict[str, Lag]:
    near = {partition: at for partition, at in positions.items() if 0 < ends[partition] - at <= COUNTED_OFFSETS}
    try:
        counted = Counter(message.topic() for message in scan(cluster, near))
    except BrokerError:
        # An owner may describe the task's topics, but not read them.
        near, counted = {}, Counter()
    estimated = Counter[str]()
    for partition in positions.keys() - near.keys():
        estimated[partition[0]] += ends[partition] - positions[partition]
    return {topic: Lag(records=counted[topic] + estimated[topic], exact=not estimated[topic]) for topic, _ in positions}
