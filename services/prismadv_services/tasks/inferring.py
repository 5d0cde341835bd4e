"""What the services and `status` share of inferred outcomes: what may be read, and what the optimizer last saw."""

from datetime import UTC, datetime
from functools import partial
from typing import Literal

from pydantic import AwareDatetime, Field

from prismadv.documents import Document
from prismadv.stream.events import LiveSuite, Policy
from prismadv.stream.topics import Topics
from prismadv_services.settings import ServiceSettings
from prismadv_services.storage.task_files import TaskFiles
from prismadv_services.tasks.registration import RegistrationError

State = Literal["reading", "stopped", "stalled", "stuck", "failing"]


class Inference(Document):
    """The optimizer's latest look at a task's consumer, and the inferred outcomes in its store."""

    format: Literal[1] = 1
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    group: str
    state: State
    detail: str = ""
    succeeded: int = 0
    failed: int = 0
    untraced_letters: int = 0


InferenceFiles = partial(TaskFiles[Inference], folder="inferred", kind=Inference)


def group_of(live: LiveSuite, topics: Topics) -> str:
    return live.group or topics.gated(live.task)


def check_dead_letters(settings: ServiceSettings, owner: str, source: str, policy: Policy) -> None:
    """The optimizer reads the topic with its own rights, so the operator must have given it to the owner."""
    if not (topic := policy.dead_letters):
        return
    if not settings.may_name(owner, topic):
        raise RegistrationError(f"the owner {owner} may not name {topic} for dead letters: see the setting `owners`")
    if topic == source:
        raise RegistrationError(f"{topic} is the task's source, and cannot be its dead-letter topic")
