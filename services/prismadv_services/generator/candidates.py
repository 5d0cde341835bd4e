"""What becomes of a suite or of prompts that the optimizer proposes."""

from prismadv.stream.events import Cause, Pointer, PromptsCandidate, SuiteCandidate
from prismadv_services.generator.generating import is_too_large
from prismadv_services.generator.registry import Registry
from prismadv_services.settings import ServiceSettings


def decide(settings: ServiceSettings, registry: Registry, candidate: SuiteCandidate | PromptsCandidate) -> str | None:
    """Why it is refused, or None once it is live. After a `BrokerError` it is safe to call again."""
    registry.catch_up()
    if isinstance(candidate, SuiteCandidate):
        return _decide_on_suite(registry, candidate)
    if not any(settings.may_name(owner, candidate.source) for owner in settings.owners):
        return "no owner may name the source"
    return _decide_on_prompts(registry, candidate)


def _decide_on_suite(registry: Registry, candidate: SuiteCandidate) -> str | None:
    suite = candidate.suite
    if (live := registry.published(suite.task)) is None:
        return "the task is not registered"
    if registry.is_registering(suite.task):
        return "a registration of the task is under way"
    if (removal := registry.removals.get(suite.task)) and candidate.time < removal.time:
        return "it was made before the task was removed"
    if is_too_large(suite):
        return "the suite is too large"
    if refusal := _refusal(candidate, suite.version, live.version, live):
        return refusal
    draft = registry.drafts.get(suite.task)
    prompts = candidate.prompts or (draft.prompts if draft and draft.suite.version == suite.version else None)
    if prompts and prompts != registry.prompts.live_prompts(live.source).version:
        return "its prompts are no longer live"
    registry.store_suite(suite)
    cause: Cause = "new prompts" if prompts else "calibrated"
    registry.advance(live, suite.version, cause, candidate.cause, prompts=prompts or live.prompts)
    return None


def _decide_on_prompts(registry: Registry, candidate: PromptsCandidate) -> str | None:
    source, version = candidate.source, candidate.prompts.version
    in_use = registry.prompts.live_prompts(source).version
    if refusal := _refusal(candidate, version, in_use, registry.prompts.live.get(source)):
        return refusal
    live = registry.prompts_pointer(source)
    registry.store_prompts(source, candidate.prompts)
    registry.advance(live, version, "optimized", candidate.cause)
    return None


def _refusal(
    candidate: SuiteCandidate | PromptsCandidate, version: str, live_version: str, live: Pointer | None
) -> str | None:
    if version == live_version:
        return "it is already live"
    if candidate.parent != live_version:
        return "its parent is no longer live"
    if live and live.pinned:
        return "the live version is pinned"
    # A rollback makes an old parent live again, and with it would let in a replay of what was rolled back.
    if live and live.cause == "rollback" and live.since and candidate.time < live.since:
        return "it was made before the last rollback"
    return None
