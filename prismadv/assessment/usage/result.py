"""The usage of a source's fields. Its JSON form is what `prismadv usage --json` prints."""

from typing import Literal

from pydantic import Field

from prismadv.documents import Document
from prismadv.suites.suite import CodeLine

Access = Literal["needs", "reads", "whole", "lost"]


class Need(Document):
    id: str = Field(description="The constraint's.")
    text: str
    when: str | None = Field(description="The records that it applies to, if not all.")
    line: CodeLine | None


class Reading(Document):
    """What one consumer does with one field."""

    consumer: str
    access: Access = Field(
        description="It has demands on the field; or reads it with none; or takes it with the object or list "
        "around it; or the analysis lost track of it."
    )
    within: str | None = Field(None, description="The enclosing field, if the consumer does not name this one.")
    line: CodeLine | None = None
    needs: tuple[Need, ...] = ()


class FieldUsage(Document):
    path: str
    status: Literal["read", "unread", "unknown"] = Field(
        description="Unknown: no reader was found, but some consumer cannot be vouched for."
    )
    in_sample: bool | None = Field(description="Null without a sample.")
    readers: tuple[Reading, ...]
    neighbours: tuple[str, ...] = Field(
        description="With no readers: the consumers that read other fields of its object, and so could pass it on."
    )


class ConsumerUsage(Document):
    name: str
    owner: str | None
    mode: str | None
    suite: str | None = Field(description="The suite's version.")
    doubt: str | None = Field(description="Why it may read fields that are not listed.")

    @property
    def title(self) -> str:
        return f"{self.name} ({self.owner})" if self.owner else self.name


class Claim(Document):
    consumers: tuple[str, ...]
    needs: tuple[Need, ...]


class Conflict(Document):
    """On some records, no value of the field but null meets the needs of both sides."""

    field: str
    sides: tuple[Claim, Claim]


class Usage(Document):
    format: Literal[1] = 1
    source: str | None
    sampled: int | None = Field(description="How many records the source's own fields were taken from.")
    consumers: tuple[ConsumerUsage, ...]
    fields: tuple[FieldUsage, ...]
    conflicts: tuple[Conflict, ...]
    notes: tuple[str, ...]
