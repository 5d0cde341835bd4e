"""The numbers that an engine can measure on a batch. Those that Deequ has keep Deequ's meaning.

Every metric's `reads` names the columns of the batch that it needs.
"""

from operator import not_
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from prismadv.documents import Document
from prismadv.predicates import columns_in
from prismadv.predicates.groups import GroupCondition, parse_group_condition

REFERENCE_NAME = r"^[A-Za-z][A-Za-z0-9_-]{0,63}$"
# Families of the metrics' kinds.
SHARES = frozenset({"compliance", "completeness", "type", "membership"})
LEAST, GREATEST = frozenset({"minimum", "min_length"}), frozenset({"maximum", "max_length"})
SUMMED = frozenset({"sum", "mean", "deviation"})


class _OfOneColumn(Document):
    kind: str
    column: str

    @property
    def reads(self) -> tuple[str, ...]:
        return (self.column,)


class _OfColumns(Document):
    kind: str
    columns: tuple[str, ...] = Field(min_length=1)

    @property
    def reads(self) -> tuple[str, ...]:
        return self.columns


class Size(Document):
    """The number of rows."""

    kind: Literal["size"] = "size"

    @property
    def reads(self) -> tuple[str, ...]:
        return ()


class Presence(_OfOneColumn):
    """1 if the batch has a column of exactly this name, letter case included."""

    kind: Literal["presence"] = "presence"


class Compliance(Document):
    """The share of rows on which a Spark SQL predicate is true. NULL counts against."""

    kind: Literal["compliance"] = "compliance"
    predicate: str

    @property
    def reads(self) -> tuple[str, ...]:
        return columns_in(self.predicate)


class TypeShare(_OfOneColumn):
    """The share of a column's present values that reach the consumer as this type: "12" in JSON is text."""

    kind: Literal["type"] = "type"
    type: Literal["number", "boolean", "text"]


class Statistic(_OfOneColumn):
    """A summary of one column. The deviation is the population's."""

    kind: Literal["completeness", "minimum", "maximum", "sum", "mean", "deviation"]


class Length(_OfOneColumn):
    """The number of characters in the shortest or the longest present value of a text column."""

    kind: Literal["min_length", "max_length"]


class Quantile(_OfOneColumn):
    """The value at this share of a number column's sorted values, to within 1% of the rows."""

    kind: Literal["approximate_quantile"] = "approximate_quantile"
    quantile: float = Field(ge=0, le=1)


class Frequency(_OfColumns):
    """A ratio over the counts of value combinations; rows that are null in every column are left out."""

    kind: Literal["uniqueness", "distinctness", "unique_value_ratio"]


class DistinctCount(_OfOneColumn):
    """The number of different values in a column, of which null is one."""

    kind: Literal["distinct_count"] = "distinct_count"


class ApproximateDistinctCount(_OfOneColumn):
    """The HyperLogLog++ estimate of the number of different present values, with a deviation of 5%."""

    kind: Literal["approximate_distinct_count"] = "approximate_distinct_count"


class Entropy(_OfOneColumn):
    """The entropy of a column's present values, in nats."""

    kind: Literal["entropy"] = "entropy"


class Association(_OfColumns):
    """Pearson's correlation of two number columns, or the mutual information of any two, in nats."""

    kind: Literal["correlation", "mutual_information"]
    columns: tuple[str, ...] = Field(min_length=2, max_length=2)


class Dependency(Document):
    """The share of the determinant's value combinations that go with one dependent value, of which null is one.

    Rows that are null in every determinant column are left out.
    """

    kind: Literal["functional_dependency"] = "functional_dependency"
    determinant: tuple[str, ...] = Field(min_length=1)
    dependent: str

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.determinant, self.dependent)


class GroupCompliance(Document):
    """The share of groups on which a condition over their aggregates is true. NULL counts against."""

    kind: Literal["group_compliance"] = "group_compliance"
    by: tuple[str, ...] = Field(min_length=1)
    having: str = Field(description="Spark SQL over count, count_if, sum, avg, min and max, such as 'count(*) >= 2'.")
    null_keys: Literal["grouped", "dropped"] = Field(
        "grouped", description="Null is a key like any other, as in SQL; or its rows are left out, as in pandas."
    )

    @property
    def condition(self) -> GroupCondition:
        return parse_group_condition(self.having)

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.by, *self.condition.columns)


class Membership(_OfColumns):
    """The share of rows whose values are a row of a reference table. Rows with a null among them are left out."""

    kind: Literal["membership"] = "membership"
    reference: str = Field(pattern=REFERENCE_NAME, description="The name under which the table is supplied.")
    reference_columns: tuple[str, ...] = Field((), description="The table's columns, if they are named differently.")
    expressions: tuple[str, ...] = Field(
        (), exclude_if=not_, description="For each column, what is compared in its place, such as 'lower(code)'."
    )
    reference_expressions: tuple[str, ...] = Field((), exclude_if=not_, description="The same for the table's columns.")

    @property
    def keys(self) -> tuple[str, ...]:
        """The reference table's columns, in the order of the batch's."""
        return self.reference_columns or self.columns

    @model_validator(mode="after")
    def _pair_the_columns(self) -> Self:
        if len(self.keys) != len(self.columns):
            raise ValueError("reference_columns must name one column for each of columns")
        for names, expressions in ((self.columns, self.expressions), (self.keys, self.reference_expressions)):
            if expressions and [columns_in(text) for text in expressions] != [(name,) for name in names]:
                raise ValueError("there must be one expression for each column, which reads that column alone")
        return self


Metric = Annotated[
    Size
    | Presence
    | Compliance
    | TypeShare
    | Statistic
    | Length
    | Quantile
    | Frequency
    | DistinctCount
    | ApproximateDistinctCount
    | Entropy
    | Association
    | Dependency
    | GroupCompliance
    | Membership,
    Field(discriminator="kind"),
]
