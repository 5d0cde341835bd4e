"""What becomes of an owner's request to remove a task. Its topics and its sample are the sender's to delete."""

from prismadv.stream.events import ChangeAnswer, ChangeRequest, LiveSuite, Removal
from prismadv_services.generator.admission import check_order, owned
from prismadv_services.generator.registry import Registry
from prismadv_services.settings import ServiceSettings
from prismadv_services.tasks.registration import RegistrationError


def decide(settings: ServiceSettings, registry: Registry, owner: str, request: ChangeRequest) -> ChangeAnswer:
    task = request.task or ""
    has_changed = _apply(registry, owner, task, request)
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


def _apply(registry: Registry, owner: str, task: str, request: ChangeRequest) -> bool:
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
