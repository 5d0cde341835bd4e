"""What becomes of one registration. The task's code is read, never run."""

from dataclasses import dataclass
from typing import Any, Literal

from prismadv.stream.events import LiveSuite, Policy, Registration, RegistrationAnswer
from prismadv.suites.coverage import summarise
from prismadv.suites.suite import Suite
from prismadv_services.generator.admission import (
    changed_policy,
    check_clock,
    check_named,
    check_route,
    is_newer,
    reason_for,
)
from prismadv_services.generator.generating import generate
from prismadv_services.generator.registry import Registry
from prismadv_services.runtime.model import Models
from prismadv_services.storage.location import StorageSettings
from prismadv_services.tasks.inferring import check_dead_letters
from prismadv_services.tasks.registration import RegistrationError


@dataclass
class Registrar:
    _settings: StorageSettings
    _registry: Registry
    _models: Models | None = None

    def decide(self, owner: str, registration: Registration) -> RegistrationAnswer:
        """Raises only `BrokerError`, after which it is safe to call again."""
        self._registry.catch_up()
        try:
            self._admit(owner, registration)
            policy = self._policy(registration)
            tasks = self._registry.catalogue.live
            check_route(self._settings, tasks, owner, registration.task.name, registration.source, policy)
            if "dead_letters" in registration.policy:
                check_dead_letters(self._settings, owner, registration.source, policy)
            if answer := self._unchanged(registration, policy):
                return answer
            if self._registry.published(registration.task.name) is None:
                self._registry.announce(owner, registration, policy)
            elif registration.task.language and registration.probes and (failure := registration.probes.failure):
                raise RegistrationError(f"the live suite stays, as only probes could replace it, and {failure}")
            prompts = self._registry.prompts.live_prompts(registration.source)
            previous = registration.edited or self._registry.catalogue.live_suite(registration.task.name)
            model = self._models.for_run(prompts) if self._models and registration.task.needs_sample else None
            suite = generate(owner, registration, previous, model, self._settings.storage)
        except Exception as error:
            reason = reason_for(error, "generation", registration.task.name)
            self._registry.withdraw(owner, registration.task.name)
            return RegistrationAnswer(registration=registration.id, status="refused", reason=reason)
        if refusal := _refusal_if_blind(registration, suite):
            self._registry.withdraw(owner, registration.task.name)
            return refusal
        used = None if model is None or model.usage.failures else prompts.version
        live = self._registry.register(owner, registration, suite, policy, used)
        return _accepted(registration, "published", live, suite)

    def _admit(self, owner: str, registration: Registration) -> None:
        task = registration.task.name
        check_named(self._settings, owner, "source", registration.source)
        check_named(self._settings, owner, "reference topic", *registration.references.values())
        if self._registry.owner_of(task) not in (None, owner):
            raise RegistrationError(f"the task name {task} belongs to another owner: choose another with --name")
        check_clock(registration)
        self._admit_after_removal(owner, registration)
        record = self._registry.tasks.get(task)
        if record and registration.time < record.registration.time and not _alike(registration, record.registration):
            raise RegistrationError(f"a later registration of {task}, made at {record.registration.time}, is in force")

    def _admit_after_removal(self, owner: str, registration: Registration) -> None:
        task = registration.task.name
        if (removal := self._registry.removals.get(task)) is None:
            return
        if registration.time <= removal.requested:
            raise RegistrationError(f"{task} was removed at {removal.requested}, after this registration was made")
        # The validator delivers whatever it finds parked, which is right only for the same task in the same place.
        resumes = (owner, registration.source, registration.start) == (removal.owner, removal.source, None)
        if removal.parked and not resumes and self._registry.published(task) is None:
            raise RegistrationError(
                f"{self._settings.topics.pending(task)} may still hold records of {removal.source} from before {task} "
                f"was removed: choose another name, or have its owner run `prismadv remove {task} --parked discard`"
            )

    def _policy(self, registration: Registration) -> Policy:
        live = self._registry.published(registration.task.name)
        if live and not is_newer(registration, live):
            return live.policy
        return changed_policy(live.policy if live else Policy(), registration.policy)

    def _unchanged(self, registration: Registration, policy: Policy) -> RegistrationAnswer | None:
        """The answer if the suite stays, in which case only the policy and the group are set."""
        task, catalogue = registration.task.name, self._registry.catalogue
        record, live, suite = self._registry.tasks.get(task), catalogue.live.get(task), catalogue.live_suite(task)
        if not (record and live and suite and _alike(registration, record.registration)) or live.number < record.number:
            return None
        if refusal := _refusal_if_blind(registration, suite):
            return refusal
        if (registration.policy or registration.group) and is_newer(registration, live):
            group = registration.group or live.group
            live = self._registry.point(live, policy=policy, group=group, requested=registration.time)
        return _accepted(registration, "unchanged", live, suite)


def _accepted(
    registration: Registration, status: Literal["published", "unchanged"], live: LiveSuite, suite: Suite
) -> RegistrationAnswer:
    return RegistrationAnswer(
        registration=registration.id,
        status=status,
        number=live.number,
        suite=suite,
        policy=live.policy,
        start_ignored=registration.start not in (None, live.start and live.start.offsets),
    )


def _refusal_if_blind(registration: Registration, suite: Suite) -> RegistrationAnswer | None:
    coverage = summarise(suite)
    if not (registration.strict and coverage and coverage.is_blind):
        return None
    reason = f"the suite is blind: {coverage.warning}"[:2000]
    return RegistrationAnswer(registration=registration.id, status="refused", reason=reason, suite=suite)


def _alike(one: Registration, other: Registration) -> bool:
    """Whether they ask for the same suite. Two senders may compress the same sample differently."""
    incidental: dict[str, Any] = {"id": True, "time": True, "policy": True, "strict": True, "sample": {"content": True}}
    incidental |= {"group": True, "start": True, "other_samples": {"__all__": {"content"}}}
    return one.model_dump(exclude=incidental) == other.model_dump(exclude=incidental)
