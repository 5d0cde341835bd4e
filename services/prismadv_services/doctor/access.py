"""What the broker lets this principal do, by the broker's own account."""

import re
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from uuid import uuid4

from confluent_kafka import KafkaError, KafkaException, Producer, TopicCollection

from prismadv.stream.kafka import REQUEST_SECONDS, Cluster, broker_errors, describe
from prismadv.stream.topics import Topics
from prismadv.tables.grouping import grouped
from prismadv_services.doctor.roles import GRANTS, SHARED, Grant
from prismadv_services.kafka.admin import ignoring

_DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_ABSENT = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.GROUP_ID_NOT_FOUND)


class Finding(NamedTuple):
    status: Literal["ok", "skipped", "warning", "failed"]
    text: str
    mend: str | None = None


@dataclass(frozen=True)
class Scope:
    """Whose rights are checked, and on what."""

    role: str
    topics: Topics
    validator_group: str
    owners: Collection[str]
    sources: Collection[str]
    tasks: Mapping[str, str | None]
    """Each with its source, if that is known."""
    shared: Collection[str] = ()
    """The tasks that have shared delivery."""
    references: Collection[str] = ()
    """The tasks' reference topics, which are read as sources are."""

    def names(self, grant: Grant) -> Iterator[str]:
        known = {"<owner>": self.owners, "<source>": self.sources, "<task>": self.tasks, "<group>": (), "<letters>": ()}
        if grant.resource == "Topic":
            known["<source>"] = {*self.sources, *self.references}
        if SHARED in grant.only_for:
            known["<source>"] = {source for task in self.shared if (source := self.tasks[task])}
        for pattern in grant.names.split():
            is_for_copies = grant.resource == "Topic" and pattern.startswith(("audit.", "pending."))
            known["<task>"] = [task for task in self.tasks if not (is_for_copies and task in self.shared)]
            if grant.resource == "Topic":
                pattern = pattern.replace("*", "<owner>" if pattern.startswith("registrations.") else "<task>")
            pattern = re.sub(r"^validator\.", f"{self.validator_group}.", pattern)
            # A name that nothing else has: asking about it meets the prefixed ACL, and fences nobody.
            pattern = pattern.replace("*", f"doctor-{uuid4().hex}")
            name = pattern if pattern.startswith("<") else self.topics.prefix + pattern
            blank = next((blank for blank in known if blank in name), None)
            yield from [name.replace(blank, value) for value in known[blank]] if blank else [name]

    def needs(self, resource: str) -> dict[str, list[Grant]]:
        grants = (grant for grant in GRANTS[self.role] if grant.resource == resource)
        return grouped((name, grant) for grant in grants for name in self.names(grant))


def allowed_operations(cluster: Cluster, resource: str, names: Collection[str]) -> dict[str, set[str] | None]:
    """None where Describe is allowed and the broker tells no more, as of a topic or group that does not exist."""
    if not names:
        return {}
    admin, answers = cluster.admin(), dict[str, Future[Any]]()
    options: dict[str, Any] = {"include_authorized_operations": True, "request_timeout": REQUEST_SECONDS}
    if resource == "Topic":
        answers = admin.describe_topics(TopicCollection(list(names)), **options)
    else:
        answers = admin.describe_consumer_groups(list(names), **options)
    allowed: dict[str, set[str] | None] = {}
    for name, answer in answers.items():
        allowed[name] = set()
        with broker_errors(f"cannot describe {name}"), ignoring(*_DENIED):
            operations = ()
            with ignoring(*_ABSENT):
                operations = answer.result().authorized_operations or ()
            allowed[name] = {operation.name.title().replace("_", "") for operation in operations} or None
    return allowed


def check_acls(cluster: Cluster, scope: Scope) -> Iterator[Finding]:
    whole, untold = 0, []
    for resource in ("Topic", "Group"):
        needs = scope.needs(resource)
        for name, allowed in sorted(allowed_operations(cluster, resource, needs).items()):
            if allowed is None and any(grant.operations != "Describe" for grant in needs[name]):
                untold.append(f"{resource.lower()} {name}")
            elif allowed is not None and (gaps := [g for g in needs[name] if set(g.operations.split()) - allowed]):
                yield from (_lack(grant, allowed, name) for grant in gaps)
            else:
                whole += 1
    if whole:
        yield Finding("ok", f"{whole} topics and groups allow all that the {scope.role} needs")
    if untold:
        yield Finding("skipped", f"only Describe is confirmed, as for what does not exist yet: {', '.join(untold)}")
    if not scope.tasks:
        yield Finding("skipped", "no task is known: name one with --task and --source")


def _lack(grant: Grant, allowed: Collection[str], name: str) -> Finding:
    operations = [operation for operation in grant.operations.split() if operation not in allowed]
    shown = re.sub(r"doctor-[0-9a-f]{32}$", "*", name)
    what = f"{', '.join(operations)} on the {grant.resource} {shown}"
    # What shared delivery needs is asked only for tasks that have it.
    only_for = grant.only_for.removesuffix(SHARED).strip()
    if only_for.startswith("--"):
        return Finding("warning", f"no {what}", f"allow it if the task is to have `{only_for}`")
    if only_for:
        commands = " and ".join(f"`prismadv {command}`" for command in only_for.split())
        return Finding("warning", f"no {what}", f"allow it if this principal is to run {commands}")
    return Finding("failed", f"no {what}", f"allow {what}")


def check_transactions(cluster: Cluster, scope: Scope) -> Iterator[Finding]:
    if not (needs := scope.needs("TransactionalId")):
        yield Finding("skipped", f"the {scope.role} uses none")
    for name, (grant,) in needs.items():
        config = cluster.producer_config({"transaction.timeout.ms": int(REQUEST_SECONDS * 1000)})
        try:
            Producer(config | {"transactional.id": name, "log_level": 0}).init_transactions(REQUEST_SECONDS)
            yield Finding("ok", "the broker admits a transactional producer")
        except KafkaException as error:
            if error.args[0].code() == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
                yield _lack(grant, (), name)
            else:
                mend = "use a cluster or tier that has transactions, with transaction.max.timeout.ms of 30 s or more"
                yield Finding("failed", f"cannot start transactions: {describe(error)}", mend)
