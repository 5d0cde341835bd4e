"""What the probes found. It travels with a registration, so that no service runs a task's code."""

from operator import not_
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from prismadv.documents import Document
from prismadv.suites.wording import one_line

# warning: a doubtful sign. damage: the task went on, and its output is broken.
Effect = Literal["none", "warning", "damage", "crash"]
# copied: its values reach the output unchanged, and nothing else depends on them.
Influence = Literal["none", "copied", "computed", "unknown"]
# ignored: the output did not change.
Handled = Literal["ignored", "dropped", "filled", "clipped"]
# What a Kafka consumer showed. Its output is missing, dropped with a warning, or ignored as if by a filter.
# gap: a null or NaN in its output. doubtful: a text there that looks like one.
Sign = Literal["exit", "stall", "error", "dead_letter", "missing", "dropped", "ignored", "gap", "doubtful"]
# What a condition says of a field: its value, that it is neither absent nor null, its place in a list, or a limit.
Fact = Literal["value", "given", "first", "last", "at_least", "at_most"]
BOUNDS = ("negative", "huge", "shorter_list")  # The faults whose boundary is searched for.
MAX_NAMED = 50
MAX_FINDINGS = 2_000
MAX_KEYS = 24
MAX_ROWS = 12
MAX_TEXT = 300
MAX_WRITTEN = 4_000

Text = Annotated[str, Field(max_length=MAX_TEXT)]
Number = Annotated[int, Field(gt=-(2**63), lt=2**63)] | float


class Among(Document):
    """One kind of record."""

    field: str = Field(description="The path of the field that tells the kinds apart.")
    value: str | None = Field(description="Its text; null stands for the records that have none.")


class When(Document):
    """The categories in which a fault does harm."""

    field: str
    values: tuple[bool | Number | Text, ...] = Field(min_length=1, max_length=MAX_NAMED)
    fact: Fact = Field("value", exclude_if=lambda fact: fact == "value")


class Joint(Document):
    """What two numbers must meet together, such as `left / right <= 2.5`."""

    left: str
    operation: Literal["-", "+", "/", "*"]
    right: str
    holds: Literal["<", "<=", ">", ">="]
    limit: float = Field(allow_inf_nan=False)


# What format 2 adds is written only where it is set, so that an older service still reads the other reports.
class Finding(Document):
    column: str = Field(description="A column's name; in a report on records, a path.")
    fault: Text = Field(description="What was done to the column, such as 'null', 'huge' or 'drop'.")
    rows: tuple[Annotated[int, Field(ge=0)], ...] = Field(
        (), max_length=MAX_ROWS, description="The sample's rows that were changed, from 0; none stands for all."
    )
    items: tuple[tuple[int, ...], ...] = Field(
        (), max_length=MAX_ROWS, exclude_if=not_, description="For each row, an index for each `[*]` of the path."
    )
    among: Among | None = Field(None, exclude_if=not_, description="The kind of record that was changed.")
    values: tuple[bool | Number | Text | None, ...] = Field(
        (),
        max_length=MAX_ROWS,
        description="What each was given, or a cut list's length; after a search, the mildest value that does harm.",
    )
    safe: Number | None = Field(None, description="After a search, the nearest value that does none.")
    effect: Effect
    noticed: bool = Field(False, description="The output changed, so the task did not pass these rows by.")
    detail: Text = ""
    line: int | None = Field(None, description="Where the task crashed or warned.")
    module: str | None = Field(None, exclude_if=not_, description="The file of that line, if not the task's own.")
    when: When | None = Field(None, exclude_if=not_, description="The harm was confirmed for these rows only.")
    joint: Joint | None = Field(None, exclude_if=not_, description="The limit, if it moves with another column.")
    named: tuple[Number | Text, ...] | None = Field(
        None,
        max_length=MAX_NAMED,
        exclude_if=lambda named: named is None,
        description="If the code lists its categories, the harmless ones that the sample lacks.",
    )
    doubt: Text = Field("", exclude_if=not_, description="Why the harm is not confirmed, so that it cannot block.")
    handled: Handled | None = Field(None, exclude_if=not_, description="How the task dealt with the change.")
    # Format 3 adds the rest, for probes through Kafka.
    sign: Sign | None = Field(None, exclude_if=not_, description="How the consumer showed the harm.")
    written: str = Field("", max_length=MAX_WRITTEN, exclude_if=not_, description="The new value as JSON, if short.")
    implied: bool = Field(False, exclude_if=not_, description="A like fault or kind of record was tried in its place.")
    pattern: str = Field("", max_length=MAX_WRITTEN, exclude_if=not_, description="What the harmless texts match.")
    need: Text = Field("", exclude_if=not_, description="That pattern in words.")
    lenient: tuple[Literal["case", "padding"], ...] = Field(
        (), max_length=2, exclude_if=not_, description="What a category may differ in."
    )

    @property
    def is_harmful(self) -> bool:
        return self.effect in ("crash", "damage")

    @property
    def blocks(self) -> bool:
        return self.is_harmful and not self.doubt

    @property
    def needs_format_2(self) -> bool:
        return any((self.module, self.when, self.joint, self.named is not None, self.doubt, self.handled))

    def doubted(self, reason: str) -> Self:
        return self.model_copy(update={"doubt": reason})


class KeyFinding(Document):
    """What the task did with a key of this table that another one lacks, or has twice."""

    fault: Literal["unmatched", "repeated"]
    columns: tuple[str, ...] = Field(min_length=1, max_length=MAX_KEYS)
    reference: str = Field(description="The table in which the key is looked up.")
    reference_columns: tuple[str, ...]
    effect: Effect
    detail: Text = ""
    line: int | None = None
    module: str | None = None

    @model_validator(mode="after")
    def _pair_the_columns(self) -> Self:
        if not len(self.columns) == len(set(self.columns)) == len(self.reference_columns):
            raise ValueError("reference_columns must name one column for each of columns, which must differ")
        return self


class ProbeReport(Document):
    format: Literal[1, 2, 3, 4] = Field(
        1,
        description="Format 2 adds records, lines in modules, and confirmation; 3 adds probes through Kafka; "
        "4 adds keys between tables.",
    )
    through_kafka: bool = Field(False, exclude_if=not_, description="Then only harm is listed among the findings.")
    on_records: bool = Field(False, exclude_if=not_, description="The sample was changed as trees, not as a table.")
    code_version: str
    failure: Text | None = Field(None, description="Why there are no probes, such as a crash on the unchanged sample.")
    sample_rows: int = 0
    runs: int = 0
    findings: tuple[Finding, ...] = Field((), max_length=MAX_FINDINGS)
    keys: tuple[KeyFinding, ...] = Field((), max_length=2 * MAX_KEYS, exclude_if=not_)
    influence: dict[str, Influence] = Field({}, description="What each column's values do to the output.")
    reached: tuple[int, ...] = Field((), description="The task's lines that ran on the unchanged sample, if known.")
    reached_in: dict[str, tuple[int, ...]] = Field({}, exclude_if=not_, description="The same for each module.")
    untried: tuple[str, ...] = Field((), description="The columns whose probes were not all run.")
    out_of_time: tuple[str, ...] = Field((), exclude_if=not_, description="The columns whose probes time cut short.")
    remarks: tuple[Text, ...] = Field((), max_length=10, exclude_if=not_, description="For the suite's notes.")


def brief(text: str) -> str:
    """One printable line that fits a report."""
    return one_line(text[: 4 * MAX_TEXT], MAX_TEXT)
