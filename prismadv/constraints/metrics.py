"""The numbers that an engine can measure on a batch. Those that Deequ has keep Deequ's meaning."""

from typing import Annotated, Literal

from pydantic import Field

from prismadv.documents import Document


class Size(Document):
    """The number of rows."""

    kind: Literal["size"] = "size"


class Presence(Document):
    """1 if the batch has a column of exactly this name, letter case included."""

    kind: Literal["presence"] = "presence"
    column: str


class Compliance(Document):
    """The share of rows on which a Spark SQL predicate is true. NULL counts against."""

    kind: Literal["compliance"] = "compliance"
    predicate: str


class TypeShare(Document):
    """The share of a column's present values that reach the consumer as this type: "12" in JSON is text."""

    kind: Literal["type"] = "type"
    column: str
    type: Literal["number", "boolean", "text"]


class Statistic(Document):
    """A summary of one column. The deviation is the population's."""

    kind: Literal["completeness", "minimum", "maximum", "sum", "mean", "deviation"]
    column: str


class Frequency(Document):
    """A ratio over the counts of value combinations; rows that are null in every column are left out."""

    kind: Literal["uniqueness", "distinctness"]
    columns: tuple[str, ...] = Field(min_length=1)


class DistinctCount(Document):
    """The number of different values in a column, of which null is one."""

    kind: Literal["distinct_count"] = "distinct_count"
    column: str


Metric = Annotated[
    Size | Presence | Compliance | TypeShare | Statistic | Frequency | DistinctCount,
    Field(discriminator="kind"),
]
