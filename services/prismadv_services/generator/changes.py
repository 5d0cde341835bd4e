"""What becomes of an owner's request to set a policy, pin, unpin or roll back."""

from prismadv.stream.events import (
    ChangeAnswer,
    ChangeRequest,
    LivePrompts,
    LiveSuite,
    Pointer,
)
from prismadv_services.generator.admission import changed_policy, check_named, check_order, check_route, is_newer, owned
from prismadv_services.generator.registry import Registry
from prismadv_services.settings import ServiceSettings
from prismadv_services.tasks.inferring import check_dead_letters
from prismadv_services.tasks.registration import RegistrationError

_LEARNED = ("calibrated", "new prompts", "optimized")


def decide(settings: ServiceSettings, registry: Registry, owner: str, request: ChangeRequest) -> ChangeAnswer:
    before: LiveSuite | LivePrompts
    if request.source is not None:
        check_named(settings, owner, "source", request.source)
        before = registry.prompts_pointer(request.source)
    else:
        before = owned(registry.published(request.task or ""), owner, request.task)
    check_order(request, before)
    if isinstance(before, LiveSuite):
        policy = changed_policy(before.policy, request.policy)
        check_route(settings, registry.catalogue.live, owner, before.task, before.source, policy)
        if "dead_letters" in request.policy:
            check_dead_letters(settings, owner, before.source, policy)
        if request.rollback is not None and is_newer(request, before):
            earlier = registry.catalogue.find(before.task, request.rollback)[0].references
            regained = (earlier[name] for name in earlier.keys() - before.references.keys())
            check_named(settings, owner, "reference topic", *regained)
    after = _apply(registry, request, before) if is_newer(request, before) else before
    incidental = {"time", "requested"}
    same = before.model_dump(exclude=incidental) == after.model_dump(exclude=incidental)
    return ChangeAnswer(request=request.id, status="unchanged" if same else "changed", live=after)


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
