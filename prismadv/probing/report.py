"""What the probes found. It travels with a registration, so that no service runs a task's code."""

from typing import Literal

from pydantic import Field, JsonValue

from prismadv.documents import Document

Effect = Literal["none", "warning", "damage", "crash"]
MAX_FINDINGS = 2_000


class Finding(Document):
    column: str
    fault: str = Field(description="What was done to the column, such as 'null' or 'below'.")
    value: JsonValue = Field(None, description="The value put in; after a search, the mildest one that does harm.")
    effect: Effect
    detail: str = Field("", max_length=300)
    line: int | None = Field(None, description="Where the task crashed or warned.")


class ProbeReport(Document):
    format: Literal[1] = 1
    code_version: str
    failure: str | None = Field(None, description="Why the task failed on the unchanged sample.")
    findings: tuple[Finding, ...] = Field((), max_length=MAX_FINDINGS)
