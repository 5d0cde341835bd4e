"""What becomes of an owner's request to remove a task. Its topics and its sample are the sender's to delete."""

from prismadv.stream.events import ChangeAnswer, ChangeRequest, LiveSuite, Removal
from prismadv_services.generator.changes import check_clock, check_order
from prismadv_services.generator.registry import Registry
from prismadv_services.settings import ServiceSettings
from prismadv_services.tasks.registration import RegistrationError


def decide(settings: ServiceSettings, registry: Registry, owner: str, request: ChangeRequest) -> ChangeAnswer:
    """Raises only `BrokerError`, after which it is safe to call again."""
    registry.catch_up()
    task = request.task or ""
    try:
        check_clock(request)
        has_changed = _apply(registry, owner, task, request)
    except RegistrationError as error:
        return ChangeAnswer(request=request.id, status="refused", reason=str(error))
    registry.catch_up()
    live = registry.catalogue.live.get(task)
    removal = None if live else registry.removals[task]
    own = [name for name, record in registry.tasks.items() if record.owner == owner]
    samples = {sample for name in own for sample in (_stored_sample(registry, name), *_other_samples(registry, name))}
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


def _apply(registry: Registry, owner: str, task: str, request: ChangeRequest) -> bool:
    known = registry.catalogue.live.get(task) or registry.removals.get(task)
    if known is None:
        raise RegistrationError(f"no task {task} is registered")
    if known.owner != owner:
        raise RegistrationError(f"the task {task} belongs to another owner")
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
    sample = _stored_sample(registry, live.task) if live.task in registry.tasks or not earlier else earlier.sample
    others = (
        _other_samples(registry, live.task) if live.task in registry.tasks or not earlier else earlier.other_samples
    )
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


def _other_samples(registry: Registry, task: str) -> tuple[str, ...]:
    samples = registry.tasks[task].registration.other_samples.values() if task in registry.tasks else ()
    return tuple(sample.sha256 for sample in samples if sample.content is None)


def _stored_sample(registry: Registry, task: str) -> str | None:
    record = registry.tasks.get(task)
    return record.registration.sample.sha256 if record and record.registration.sample.content is None else None
