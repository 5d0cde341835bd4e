"""What becomes of an owner's request to derive a suite again from the stored registration."""

from typing import NamedTuple

from prismadv.stream.events import ChangeAnswer, ChangeRequest, LiveSuite, Regeneration
from prismadv.suites.coverage import summarise
from prismadv.suites.diff import describe_versions
from prismadv.suites.suite import Suite
from prismadv_services.generator.admission import check_order, owned
from prismadv_services.generator.generating import regenerate
from prismadv_services.generator.registry import Registry
from prismadv_services.runtime.model import Models
from prismadv_services.storage.location import StorageSettings
from prismadv_services.tasks.registration import RegistrationError

_REMEMBERED = 32


class _Renewal(NamedTuple):
    parent: str
    suite: Suite
    prompts: str | None


class Renewals:
    def __init__(self, settings: StorageSettings, registry: Registry, models: Models | None) -> None:
        self._storage = settings.storage
        self._registry = registry
        self._models = models
        # A model may not propose the same twice, so what was shown is remembered.
        self._shown: dict[str, _Renewal] = {}

    def decide(self, owner: str, request: ChangeRequest) -> ChangeAnswer:
        if request.task is None:
            tasks = sorted(task for task, live in self._registry.catalogue.live.items() if live.owner == owner)
            return ChangeAnswer(request=request.id, status="unchanged", tasks=tuple(tasks))
        live = owned(self._registry.published(request.task), owner, request.task)
        check_order(request, live)
        if live.pinned:
            raise RegistrationError(f"its suite is pinned: run `prismadv suites unpin {live.task}` first")
        if isinstance(request.regenerate, Regeneration):
            return self._publish(live, request, request.regenerate)
        return ChangeAnswer(request=request.id, status="unchanged", live=live, regeneration=self._look(live))

    def _look(self, live: LiveSuite) -> Regeneration:
        self._shown.pop(live.task, None)
        renewal = self._shown[live.task] = self._derive(live)
        if len(self._shown) > _REMEMBERED:
            del self._shown[next(iter(self._shown))]
        old, new = self._registry.catalogue.find(live.task, live.version)[1], renewal.suite
        changes = describe_versions(old, new)
        task = self._registry.tasks[live.task].registration.task
        if old.code_version != new.code_version and not task.has_version(old.code_version):
            changes.append(f"code: {old.code_version} -> {new.code_version}, which was registered last")
        if (coverage := summarise(new)) and coverage.warning:
            changes.append(f"BLIND: {coverage.warning}")
        return Regeneration(parent=live.version, version=new.version, changes=tuple(changes))

    def _publish(self, live: LiveSuite, request: ChangeRequest, shown: Regeneration) -> ChangeAnswer:
        if live.version == shown.version:
            return ChangeAnswer(request=request.id, status="unchanged", live=live)
        if live.version != shown.parent:
            raise RegistrationError(f"version {live.number} went live after the diff was shown: regenerate again")
        renewal = self._shown.get(live.task)
        if renewal is None or (renewal.parent, renewal.suite.version) != (shown.parent, shown.version):
            renewal = self._derive(live)
        if renewal.suite.version != shown.version:
            raise RegistrationError("the suite is no longer the one that was shown: regenerate again")
        self._registry.store_suite(renewal.suite)
        # A cause of its own would make an earlier release's validator skip the pointer.
        live = self._registry.advance(
            live, shown.version, "registered", "regenerated", prompts=renewal.prompts, requested=request.time
        )
        return ChangeAnswer(request=request.id, status="changed", live=live)

    def _derive(self, live: LiveSuite) -> _Renewal:
        registry = self._registry
        record, previous = registry.tasks.get(live.task), registry.catalogue.live_suite(live.task)
        if record is None or previous is None or registry.is_registering(live.task):
            raise RegistrationError("its registration or its live suite is not stored whole: register it again")
        prompts = registry.prompts.live_prompts(live.source)
        models = self._models if record.registration.task.needs_sample else None
        suite = regenerate(record, previous, models, prompts, self._storage)
        if record.registration.strict and (coverage := summarise(suite)) and coverage.is_blind:
            raise RegistrationError(f"it was registered with --strict, and the suite is blind: {coverage.warning}")
        return _Renewal(live.version, suite, prompts.version if models else None)
