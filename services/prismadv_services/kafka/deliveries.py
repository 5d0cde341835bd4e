"""Which delivery a task has, for the commands that are not told."""

from collections.abc import Collection
from contextlib import closing, suppress

from prismadv.errors import BrokerError
from prismadv.stream.events import Delivery, LiveSuite
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv_services.kafka.catalogue import Catalogue


def live_tasks(cluster: Cluster, topics: Topics) -> dict[str, LiveSuite]:
    with closing(Catalogue(cluster, topics)) as catalogue:
        catalogue.catch_up()
        return catalogue.live


def present_delivery(cluster: Cluster, topics: Topics, task: str) -> Delivery:
    """What it keeps if it is registered again. An owner may not read `suites`, and goes by the task's topics."""
    if topics.gated(task) not in (existing := cluster.partition_counts()):
        return "copy"
    with suppress(BrokerError):
        live = live_tasks(cluster, topics).get(task)
        return live.policy.delivery if live else "copy"
    return "shared" if was_never_copied(existing, topics, task) else "copy"


def was_never_copied(existing: Collection[str], topics: Topics, task: str) -> bool:
    return topics.gated(task) in existing and topics.pending(task) not in existing
