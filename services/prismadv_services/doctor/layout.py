"""Whether the topics exist, with the partitions and settings that they need."""

from collections.abc import Iterable, Iterator

from confluent_kafka import KafkaError

from prismadv.stream.kafka import Cluster
from prismadv_services.doctor.access import Finding, Scope, allowed_operations
from prismadv_services.kafka.admin import as_wide_as_source, topic_configs
from prismadv_services.kafka.topic_settings import control_wishes, decision_wishes, task_wishes


def check_partitions(cluster: Cluster, scope: Scope) -> Iterator[Finding]:
    metadata, counts, needed = cluster.metadata(), cluster.partition_counts(), scope.needs("Topic")
    brokers, found = len(metadata.brokers), list[Finding]()
    if (cluster.replication_factor or 1) > brokers:
        text = f"replication_factor is {cluster.replication_factor}, but the cluster shows {brokers} brokers"
        found.append(Finding("warning", text, "lower it, or leave it to the broker"))
    # One that this principal may not see is the ACL check's to report.
    for name, allowed in sorted(allowed_operations(cluster, "Topic", needed.keys() - counts.keys()).items()):
        if allowed is None:
            found.append(Finding("failed", f"the topic {name} does not exist", _how_to_create(scope, name)))
    for name, source in _as_wide_as(scope).items():
        if source in counts and counts.get(name, counts[source]) != counts[source]:
            text = f"{name} has {counts[name]} partitions but its source {source} has {counts[source]}"
            if counts[name] < counts[source]:
                found.append(Finding("warning", text, f"{_how_to_create(scope, name)}, or let a validator grow it"))
            else:
                found.append(Finding("failed", text, "remove the task with its topics, and register it again"))
    own = sorted(needed.keys() & counts.keys() - {*scope.sources, *scope.references})
    for name in own:
        if brokers > 1 and any(len(part.replicas) == 1 for part in metadata.topics[name].partitions.values()):
            text = f"{name} has only one replica"
            found.append(Finding("warning", text, "add replicas, and set replication_factor for new topics"))
    yield from found or [Finding("ok" if own else "skipped", f"{len(own)} topics are visible, and none is amiss")]


def _as_wide_as(scope: Scope) -> dict[str, str]:
    """The topics that must have a source's partitions, each with that source."""
    return {
        name: source
        for task, source in scope.tasks.items()
        if source
        for name in as_wide_as_source(scope.topics, task, source, "shared" if task in scope.shared else "copy")
    }


def _how_to_create(scope: Scope, name: str) -> str:
    if name in scope.sources:
        return "create it, or correct the source's name"
    if name in scope.references:
        return "create it, or register its task with another --reference"
    options = [f" --owner {owner}" for owner in scope.owners if name == scope.topics.registrations(owner)]
    for task, source in scope.tasks.items():
        is_shared = task in scope.shared
        if name in task_wishes(scope.topics, task, {}) or (is_shared and name == scope.topics.decisions(source or "")):
            options.append(f" --task {task} --source {source or 'SOURCE'}{' --delivery shared' * is_shared}")
            break
    return f"run `prismadv topics{''.join(options)}`"


def check_limits(cluster: Cluster, scope: Scope) -> Iterator[Finding]:
    counts = cluster.partition_counts()

    def readable(names: Iterable[str]) -> dict[str, dict[str, str]]:
        """The settings of those that exist, and that this principal may ask about."""
        return topic_configs(cluster, [name for name in names if name in counts], KafkaError.TOPIC_AUTHORIZATION_FAILED)

    of_sources = readable(scope.sources)
    wishes = control_wishes(scope.topics, scope.owners)
    for task, source in scope.tasks.items():
        if source and source in of_sources:
            wishes |= task_wishes(scope.topics, task, of_sources[source])
            if task in scope.shared:
                wishes[scope.topics.decisions(source)] = decision_wishes(of_sources[source])
    configs = readable(wishes)
    found = []
    for name, config in configs.items():
        for wish in wishes[name]:
            if (actual := config.get(wish.name)) and not wish.is_met_by(actual):
                is_grave = wish.essential or isinstance(wish.values[0], str)
                text, mend = f"{name} has {wish.name}={actual}, so {wish.risk}", f"set {wish.name}={wish.values[0]}"
                found.append(Finding("failed" if is_grave else "warning", text, f"{mend} on {name}"))
    for name, config in readable(scope.references).items():
        if "delete" in config.get("cleanup.policy", "") and config.get("retention.ms") != "-1":
            text = f"the reference topic {name} deletes old records, whose keys then count as missing"
            found.append(Finding("warning", text, f"set cleanup.policy=compact on {name}"))
    yield from found
    if configs and not found:
        yield Finding("ok", f"{len(configs)} topics have the sizes, retention and timestamps that they need")
    if not configs or len(configs) < len(wishes.keys() & counts.keys()) or len(of_sources) < len(scope.sources):
        yield Finding("skipped", "some topics' settings were not read: the operator's DescribeConfigs allows it")
