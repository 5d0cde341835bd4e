"""All the checks, in order. One that cannot be made is a finding too, and the others go on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from prismadv.errors import BrokerError, PrismaDVError
from prismadv.stream.kafka import Cluster
from prismadv_services.doctor.access import Finding, Scope, allowed_operations, check_acls, check_transactions
from prismadv_services.doctor.layout import check_limits, check_partitions
from prismadv_services.doctor.surroundings import check_registry, check_spark, check_storage
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.catalogue import live_tasks
from prismadv_services.storage.location import StorageSettings

_MEND = {
    "connection": "check broker, the security properties in kafka, and the network; a slow link needs reach_seconds",
    "registry": "check the url and the credentials in schema_registry",
    "storage": "check storage, this user's rights there, and that fsspec's package for it is installed",
    "spark": "mend that, or set engine to embedded",
}


@dataclass(frozen=True)
class Request:
    role: str
    owners: Sequence[str]
    tasks: Sequence[str]
    source: str | None
    delivery: str | None
    start_spark: bool


def examine(settings: StorageSettings, asked: Request) -> Iterator[tuple[str, Finding]]:
    """Each finding with the name of its check."""
    cluster, owners, source = settings.cluster, asked.owners or list(settings.owners), asked.source
    sources = [source] if source else sorted({name for owner in owners for name in settings.owners.get(owner, ())})
    group, engine = (settings.group, settings.engine) if isinstance(settings, ValidatorSettings) else ("validator", "")
    scope = Scope(asked.role, settings.topics, group, owners, sources, dict.fromkeys(asked.tasks, source))
    yield from (connection := list(_run("connection", _check_connection(cluster))))
    if connection[0][1].status == "ok":
        scope = _with_registered_tasks(cluster, scope, source)
        if asked.delivery:
            scope = replace(scope, shared=scope.tasks if asked.delivery == "shared" else ())
        yield from _run("acls", check_acls(cluster, scope))
        yield from _run("transactions", check_transactions(cluster, scope))
        yield from _run("partitions", check_partitions(cluster, scope))
        yield from _run("limits", check_limits(cluster, scope))
    yield from _run("registry", check_registry(settings.schema_registry))
    yield from _run("storage", check_storage(settings.storage, scope))
    yield from _run("spark", check_spark(asked.role == "validator" and engine != "embedded", asked.start_spark))


def _run(name: str, findings: Iterator[Finding]) -> Iterator[tuple[str, Finding]]:
    try:
        for finding in findings:
            yield name, finding
    except PrismaDVError as error:
        yield name, Finding("failed", str(error), _MEND.get(name))


def _check_connection(cluster: Cluster) -> Iterator[Finding]:
    brokers = len(cluster.metadata().brokers)
    yield Finding("ok", f"{cluster.broker} answers, and names {brokers} broker{'s' * (brokers != 1)}")


def _with_registered_tasks(cluster: Cluster, scope: Scope, source: str | None) -> Scope:
    """As far as this principal may read them. If it should and cannot, the ACL check says so."""
    suites = scope.topics.suites
    with suppress(BrokerError):
        if suites in scope.needs("Topic") and "Read" in (allowed_operations(cluster, "Topic", [suites])[suites] or ()):
            live = [live for live in live_tasks(cluster, scope.topics).values() if source in (None, live.source)]
            shared = {task.task: task.source for task in live if task.policy.delivery == "shared"}
            asked = [task for task in live if not scope.tasks or task.task in scope.tasks]
            scope = replace(scope, references=sorted({topic for task in asked for topic in task.references.values()}))
            if scope.tasks:
                named = {task: shared[task] for task in scope.tasks if task in shared}
                sources = sorted({*scope.sources, *named.values()})
                return replace(scope, sources=sources, tasks={**scope.tasks, **named}, shared=named)
            return replace(
                scope,
                owners=scope.owners or sorted({task.owner for task in live}),
                sources=sorted({*scope.sources, *(task.source for task in live)}),
                tasks={task.task: task.source for task in live},
                shared=shared,
            )
    return scope
