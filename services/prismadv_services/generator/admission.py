"""The checks that an owner's requests must pass. Each raises a `RegistrationError` that tells the owner why."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import structlog

from prismadv.errors import BrokerError, PrismaDVError, validation_errors
from prismadv.stream.events import ChangeRequest, LiveSuite, Pointer, Policy, PolicyChange, Registration, Removal
from prismadv_services.settings import ServiceSettings
from prismadv_services.tasks.registration import RegistrationError

log = structlog.get_logger(__name__)

MAX_CLOCK_LEAD = timedelta(minutes=5)

Known = TypeVar("Known", bound=LiveSuite | Removal)


def reason_for(error: Exception, work: str, task: str | None) -> str:
    """Why the request that raised this is refused. An outage is raised again, since another try may go well."""
    if isinstance(error, BrokerError):
        raise error
    if isinstance(error, PrismaDVError):
        return str(error)[:2000]
    # Trying again would fail again, and hold up every other owner.
    log.error(f"{work} failed", task=task, exc_info=error)
    return f"{work} failed with {type(error).__name__}; the generator's log has the details"


def check_clock(request: Registration | ChangeRequest) -> None:
    # The time tells a replay from a return to an earlier state, so a wrong clock must not lock the task.
    if request.time > datetime.now(UTC) + MAX_CLOCK_LEAD:
        raise RegistrationError("the request's time lies in the future: check the sender's clock")


def check_named(settings: ServiceSettings, owner: str, role: str, *topics: str) -> None:
    for topic in topics:
        if not settings.may_name(owner, topic):
            raise RegistrationError(f"the owner {owner} may not name the {role} {topic}: see the setting `owners`")


def check_order(request: ChangeRequest, live: Pointer) -> None:
    if live.requested and request.time < live.requested:
        raise RegistrationError(f"a later request, made at {live.requested}, is in force")


def owned(known: Known | None, owner: str, task: str | None) -> Known:
    if known is None:
        raise RegistrationError(f"no task {task} is registered")
    if known.owner != owner:
        raise RegistrationError(f"the task {task} belongs to another owner")
    return known


def is_newer(request: Registration | ChangeRequest, live: Pointer) -> bool:
    return live.requested is None or request.time > live.requested


def changed_policy(policy: Policy, change: PolicyChange) -> Policy:
    with validation_errors("invalid policy", RegistrationError):
        return policy.changed(change)


def check_route(
    settings: ServiceSettings, tasks: Mapping[str, LiveSuite], owner: str, task: str, source: str, policy: Policy
) -> None:
    """Some sources and deliveries do not go together. What is in force already is not refused."""
    topics, live = settings.topics, tasks.get(task)
    is_new = live is None or live.source != source
    if is_new:
        # A topic of the users' own may begin with `decisions.` too.
        gateable = {name for names in settings.owners.values() for name in names} | {t.source for t in tasks.values()}
        if source in map(topics.decisions, gateable):
            raise RegistrationError(f"{source} is for the gate's decisions, and cannot be a source")
        for other in tasks.values():
            if other.policy.delivery == "shared" and source == topics.gated(other.task):
                raise RegistrationError(f"{source} gets only released records, as {other.task} has shared delivery")
    if policy.delivery == "copy" or (live and not is_new and live.policy.delivery == "shared"):
        return
    check_named(settings, owner, "source", source)
    for other in tasks.values():
        if other.source in (topics.gated(task), topics.decisions(source)):
            raise RegistrationError(f"{task} cannot have shared delivery while a task has {other.source} as its source")
