"""The JSON messages on PrismaDV's topics. None names its sender: identity comes from the topic."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime, Field

from prismadv.documents import Document, Name
from prismadv.suite import Suite
from prismadv.verdict import Decision, Result


class Event(Document):
    format: Literal[1] = 1
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))


class SuiteVersion(Event):
    """On `suites`, under the key `<task>/<version>`. Never rewritten, so compaction keeps the history."""

    suite: Suite


class LiveSuite(Event):
    """On `suites`, under the key `<task>`: which version gates the task. Only the generator writes it."""

    task: Name
    owner: Name
    source: str = Field(description="The topic that the task consumes through the gate.")
    version: str
    number: int = Field(ge=1, description="Counts the task's published versions.")
    parent: str | None = Field(None, description="The version that this one replaces.")


class VerdictEvent(Event):
    """On `verdicts`, under the key `<task>`."""

    task: Name
    batch: str
    source: str
    partition: int
    first_offset: int
    last_offset: int
    rows: int
    undecodable: int = Field(0, description="Records that were quarantined because they could not be decoded.")
    suite_version: str
    code_version: str | None = None
    decision: Decision
    checks: int = Field(description="How many constraints were evaluated.")
    results: tuple[Result, ...] = Field(description="The results that were violated or in error.")


class Outcome(Event):
    """On `outcomes.<task>`: how the task fared on one batch."""

    batch: str = Field(min_length=1, max_length=400)
    outcome: Literal["succeeded", "failed", "infrastructure_failure"]
    task: Name | None = Field(None, description="If given, it must be the task that the topic names.")
    code_version: str | None = Field(None, max_length=100)
    detail: str | None = Field(None, max_length=2000)
