"""A batch in a few numbers. They are counts and moments, so that pooling batches loses nothing."""

import math
from collections import Counter
from typing import Literal

from pydantic import AwareDatetime, Field

from prismadv.documents import Document
from prismadv.predicates.paths import JsonKind

MAX_FIELDS = 32
MAX_CATEGORIES = 24
MAX_CATEGORY_LENGTH = 40


class Moments(Document):
    count: int = Field(ge=1)
    mean: float
    deviation: float = Field(0.0, ge=0)

    def pooled(self, other: "Moments | None") -> "Moments":
        if other is None:
            return self
        count = self.count + other.count
        mean = self.mean + (other.mean - self.mean) * other.count / count
        parts = (math.hypot(part.deviation, part.mean - mean) * math.sqrt(part.count / count) for part in (self, other))
        return Moments(count=count, mean=mean, deviation=math.hypot(*parts))


class FieldSummary(Document):
    kinds: dict[JsonKind, int] = Field(description="How many records, or items of its list, have each kind of value.")
    numbers: Moments | None = None
    logs: Moments | None = Field(None, description="Of the logarithms of the numbers' sizes, without the zeros.")
    categories: dict[str, int] | None = Field(
        None, max_length=MAX_CATEGORIES, description="The count of each text, unless they are many or long."
    )
    age: float | None = Field(None, description="For a time, the seconds from its newest value to the batch.")

    @property
    def count(self) -> int:
        return sum(self.kinds.values())

    @property
    def present(self) -> int:
        return self.count - self.kinds.get("absent", 0) - self.kinds.get("null", 0)

    def pooled(self, other: "FieldSummary") -> "FieldSummary":
        categories = None
        if self.categories is not None and other.categories is not None:
            categories = Counter(self.categories) + Counter(other.categories)
        return FieldSummary(
            kinds=Counter(self.kinds) + Counter(other.kinds),
            numbers=self.numbers.pooled(other.numbers) if self.numbers else other.numbers,
            logs=self.logs.pooled(other.logs) if self.logs else other.logs,
            categories=categories if len(categories or ()) <= MAX_CATEGORIES else None,
            age=min((age for age in (self.age, other.age) if age is not None), default=None),
        )


class Tally(Document):
    """How one suspicion fared on one batch."""

    records: int = Field(ge=0)
    exceptions: int = Field(0, ge=0)
    beyond_chance: bool = False
    ends: tuple[float, float] | None = Field(None, description="If a range was left: the least and greatest value.")


class BatchSummary(Document):
    format: Literal[1] = 1
    name: str = Field("", description="The batch's id or file.")
    at: AwareDatetime | None = Field(None, description="Without it, a batch counts as a day after the one before.")
    rows: int = Field(ge=0)
    fields: dict[str, FieldSummary] = Field({}, max_length=MAX_FIELDS)
    suspicions: dict[str, Tally] = Field({}, description="By the constraint's id.")

    def pooled(self, other: "BatchSummary") -> "BatchSummary":
        """Both batches as one window, at this one's time."""
        both = {name: self.fields[name].pooled(field) for name, field in other.fields.items() if name in self.fields}
        fields = other.fields | both if other.fields else self.fields
        return BatchSummary(at=self.at, rows=self.rows + other.rows, fields=fields)
