"""What becomes of an owner's request to set a policy, pin, unpin or roll back."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from prismadv.errors import first_problem
from prismadv.stream.events import (
    ChangeAnswer,
    ChangeRequest,
    LivePrompts,
    LiveSuite,
    Pointer,
    Policy,
    PolicyChange,
    Registration,
)
from prismadv_services.generator.registry import Registry
from prismadv_services.generator.routes import check_route
from prismadv_services.kafka.versioned import VersionError
from prismadv_services.settings import ServiceSettings
from prismadv_services.tasks.inferring import check_dead_letters
from prismadv_services.tasks.registration import RegistrationError

MAX_CLOCK_LEAD = timedelta(minutes=5)
_LEARNED = ("calibrated", "new prompts", "optimized")


def decide(settings: ServiceSettings, registry: Registry, owner: str, request: ChangeRequest) -> ChangeAnswer:
    """Raises only `BrokerError`, after which it is safe to call again."""
    registry.catch_up()
    try:
        check_clock(request)
        before = _pointer(settings, registry, owner, request)
        check_order(request, before)
        if isinstance(before, LiveSuite):
            policy = changed_policy(before.policy, request.policy)
            check_route(settings, registry.catalogue.live, owner, before.task, before.source, policy)
            if "dead_letters" in request.policy:
                check_dead_letters(settings, owner, before.source, policy)
            if request.rollback is not None and is_newer(request, before):
                earlier = registry.catalogue.find(before.task, request.rollback)[0].references
                check_references(settings, owner, (earlier[name] for name in earlier.keys() - before.references.keys()))
        after = _apply(registry, request, before) if is_newer(request, before) else before
    except (RegistrationError, VersionError) as error:
        return ChangeAnswer(request=request.id, status="refused", reason=str(error)[:2000])
    incidental = {"time", "requested"}
    same = before.model_dump(exclude=incidental) == after.model_dump(exclude=incidental)
    return ChangeAnswer(request=request.id, status="unchanged" if same else "changed", live=after)


def check_clock(request: Registration | ChangeRequest) -> None:
    # The time tells a replay from a return to an earlier state, so a wrong clock must not lock the task.
    if request.time > datetime.now(UTC) + MAX_CLOCK_LEAD:
        raise RegistrationError("the request's time lies in the future: check the sender's clock")


def check_references(settings: ServiceSettings, owner: str, topics: Iterable[str]) -> None:
    for topic in topics:
        if not settings.may_name(owner, topic):
            raise RegistrationError(
                f"the owner {owner} may not name the reference topic {topic}: see the setting `owners`"
            )


def check_order(request: ChangeRequest, live: Pointer) -> None:
    if live.requested and request.time < live.requested:
        raise RegistrationError(f"a later request, made at {live.requested}, is in force")


def owned(registry: Registry, owner: str, task: str) -> LiveSuite:
    if (live := registry.published(task)) is None:
        raise RegistrationError(f"no task {task} is registered")
    if live.owner != owner:
        raise RegistrationError(f"the task {task} belongs to another owner")
    return live


def is_newer(request: Registration | ChangeRequest, live: Pointer) -> bool:
    return live.requested is None or request.time > live.requested


def changed_policy(policy: Policy, change: PolicyChange) -> Policy:
    try:
        return policy.changed(change)
    except ValidationError as error:
        raise RegistrationError(f"invalid policy: {first_problem(error)}") from error


def _pointer(
    settings: ServiceSettings, registry: Registry, owner: str, request: ChangeRequest
) -> LiveSuite | LivePrompts:
    if (source := request.source) is not None:
        if not settings.may_name(owner, source):
            raise RegistrationError(f"the owner {owner} may not name the source {source}: see the setting `owners`")
        return registry.prompts_pointer(source)
    return owned(registry, owner, request.task or "")


def _apply(registry: Registry, request: ChangeRequest, live: LiveSuite | LivePrompts) -> LiveSuite | LivePrompts:
    changes: dict[str, object] = {"requested": request.time}
    if request.pinned is not None:
        changes["pinned"] = request.pinned
    if isinstance(live, LiveSuite):
        changes["policy"] = changed_policy(live.policy, request.policy)
    if request.rollback is None:
        return registry.point(live, **changes)
    # A rollback that was refused left no mark, so its replay has to be told by this.
    if live.cause in _LEARNED and live.since and request.time < live.since:
        raise RegistrationError(f"version {live.number} went live after this request was made: ask again")
    # Otherwise the next calibration would undo the rollback.
    changes["pinned"] = True
    target: Pointer
    if isinstance(live, LiveSuite):
        target = entry = registry.catalogue.find(live.task, request.rollback)[0]
        changes["prompts"] = entry.prompts
        # That version may look into a table that the present one does without.
        changes["references"] = entry.references | live.references
    else:
        target = registry.prompts.find(live.source, request.rollback)[0]
    if target.version == live.version:
        return registry.point(live, **changes)
    return registry.advance(live, target.version, "rollback", f"back to {target.number}", **changes)
