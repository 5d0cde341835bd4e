"""Shared delivery: the gate copies nothing, and says which records of the source each task may read."""

from operator import not_
from typing import Annotated

from pydantic import Field

from prismadv.documents import Document, Name
from prismadv.stream.events import Event, Source
from prismadv.stream.headers import batch_id

Offset = Annotated[int, Field(ge=0)]
Ranges = tuple[tuple[Offset, Offset], ...]


class Share(Document):
    """What one task gets of a batch. An empty one gives it every record."""

    withheld: Ranges = Field(
        (), exclude_if=not_, description="The offsets that the task must skip: ascending ranges, both ends included."
    )
    unvalidated: str | None = Field(None, exclude_if=not_, description="Why the batch passed without a check.")
    audited: bool = Field(
        False, exclude_if=not_, description="The task's audit copy reads this batch, less the `undecodable` records."
    )


class BatchDecision(Event):
    """On `decisions.<source>`, in the partition of the same number as the batch's. Only the validator writes it.

    A task follows only the decisions that name it, and those come in the order of their offsets.
    """

    source: Source
    partition: int = Field(ge=0)
    start: Offset = Field(description="Where the batch before ended. The source has no record from here to the first.")
    first_offset: Offset
    last_offset: Offset
    undecodable: Ranges = Field((), exclude_if=not_, description="Given only where a task is `audited`.")
    tasks: dict[Name, Share]

    @property
    def batch(self) -> str:
        return batch_id(self.source, self.partition, self.first_offset, self.last_offset)
