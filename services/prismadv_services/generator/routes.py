"""Which sources and deliveries do not go together."""

from collections.abc import Mapping

from prismadv.stream.events import LiveSuite, Policy
from prismadv_services.settings import ServiceSettings
from prismadv_services.tasks.registration import RegistrationError


def check_route(
    settings: ServiceSettings, tasks: Mapping[str, LiveSuite], owner: str, task: str, source: str, policy: Policy
) -> None:
    """What is in force already is not refused."""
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
    if not settings.may_name(owner, source):
        raise RegistrationError(f"the owner {owner} may not name the source {source}: see the setting `owners`")
    for other in tasks.values():
        if other.source in (topics.gated(task), topics.decisions(source)):
            raise RegistrationError(f"{task} cannot have shared delivery while a task has {other.source} as its source")
