"""What becomes of an owner's request to set a policy, pin, unpin, roll back or remove a task."""

from prismadv.stream.events import ChangeAnswer, ChangeRequest, LivePrompts, LiveSuite, Pointer, Removal
from prismadv_services.generator.admission import changed_policy, check_named, check_order, check_route, is_newer, owned
from prismadv_services.generator.registry import Registry
from prismadv_services.settings import ServiceSettings
from prismadv_services.tasks.inferring import check_dead_letters
from prismadv_services.tasks.registration import RegistrationError

_LEARNED = ("calibrated", "new prompts", "optimized")


def decide(settings: ServiceSettings, registry: Registry, owner: str, request: ChangeRequest) -> ChangeAnswer:
    if request.removal:
        return _decide_removal(settings, registry, owner, request)
    before: LiveSuite | LivePrompts
    if request.source is not None:
        check_named(settings, owner, "source", request.source)
        before = registry.prompts_pointer(request.source)
    else:
        before = owned(registry.published(request.task or ""), owner, request.task)
    check_order(request, before)
    pinned = before.pinned if request.pinned is None else request.pinned
    changes: dict[str, object] = {"requested": request.time, "pinned": pinned}
    if isinstance(before, LiveSuite):
        policy = changes["policy"] = changed_policy(before.policy, request.policy)
        check_route(settings, registry.catalogue.live, owner, before.task, before.source, policy)
        if "dead_letters" in request.policy:
            check_dead_letters(settings, owner, before.source, policy)
    if not is_newer(request, before):
        return ChangeAnswer(request=request.id, status="unchanged", live=before)
    target: Pointer = before
    if request.rollback is not None:
        # A rollback that was refused left no mark, so its replay has to be told by this.
        if before.cause in _LEARNED and before.since and request.time < before.since:
            raise RegistrationError(f"version {before.number} went live after this request was made: ask again")
        # Otherwise the next calibration would undo the rollback.
        changes["pinned"] = True
        if isinstance(before, LiveSuite):
            target = entry = registry.catalogue.find(before.task, request.rollback)[0]
            # That version may look into a table that the present one does without.
            regained = {name: topic for name, topic in entry.references.items() if name not in before.references}
            check_named(settings, owner, "reference topic", *regained.values())
            changes |= {"prompts": entry.prompts, "references": regained | before.references}
        else:
            target = registry.prompts.find(before.source, request.rollback)[0]
    if target.version == before.version:
        after = registry.point(before, **changes)
    else:
        after = registry.advance(before, target.version, "rollback", f"back to {target.number}", **changes)
    incidental = {"time", "requested"}
    same = before.model_dump(exclude=incidental) == after.model_dump(exclude=incidental)
    return ChangeAnswer(request=request.id, status="unchanged" if same else "changed", live=after)


def _decide_removal(settings: ServiceSettings, registry: Registry, owner: str, request: ChangeRequest) -> ChangeAnswer:
    """The task's topics and its sample are the sender's to delete."""
    task = request.task or ""
    has_changed = _remove(registry, owner, task, request)
    registry.catch_up()
    live = registry.catalogue.live.get(task)
    removal = None if live else registry.removals[task]
    samples = {
        sample.sha256
        for record in registry.tasks.values()
        for sample in (record.registration.sample, *record.registration.other_samples.values())
        if record.owner == owner and sample.content is None
    }
    gated = settings.topics.gated(task)
    return ChangeAnswer(
        request=request.id,
        status="changed" if has_changed else "unchanged",
        live=live,
        removal=removal,
        sample_is_shared=bool(removal and removal.sample and removal.sample in samples),
        shared_samples=tuple(sample for sample in removal.other_samples if sample in samples) if removal else (),
        tasks=tuple(sorted(name for name, other in registry.catalogue.live.items() if other.source == gated)),
    )


def _remove(registry: Registry, owner: str, task: str, request: ChangeRequest) -> bool:
    known = owned(registry.catalogue.live.get(task) or registry.removals.get(task), owner, task)
    if isinstance(known, Removal):
        clears = request.removal == "cleared" and known.parked and request.time >= known.requested
        if clears:
            registry.note_removal(known.model_copy(update={"parked": False}))
        return clears
    if request.removal == "cleared":
        raise RegistrationError(f"{task} has been registered again")
    check_order(request, known)
    if request.removal == "remove":
        registry.remove(_removal(registry, known, request))
    return request.removal == "remove"


def _removal(registry: Registry, live: LiveSuite, request: ChangeRequest) -> Removal:
    earlier = registry.removals.get(live.task)
    # With no record, this removal was interrupted after it had deleted it.
    sample, others = (earlier.sample, earlier.other_samples) if earlier else (None, ())
    if record := registry.tasks.get(live.task):
        first = record.registration.sample
        sample = first.sha256 if first.content is None else None
        others = tuple(other.sha256 for other in record.registration.other_samples.values() if other.content is None)
    return Removal(
        task=live.task,
        owner=live.owner,
        source=live.source,
        group=live.group,
        number=max(live.number, earlier.number if earlier else 0),
        requested=max(request.time, earlier.requested if earlier else request.time),
        sample=sample,
        other_samples=others,
    )
