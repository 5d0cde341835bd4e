"""A task's suite: its constraints, the assumptions behind them, and the code behind those."""

from functools import cached_property
from operator import not_
from os import PathLike
from typing import Any, Literal, Self

import orjson
from pydantic import Field, model_validator

from prismadv.documents import Document, Name, content_hash, load_document, write_whole
from prismadv.errors import SuiteError
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import REFERENCE_NAME, Membership

MAX_CONSTRAINTS = 5_000
MAX_TABLES = 64
MAX_SUITE_BYTES = 16 * 2**20
# What `pandas.read_csv` takes for a missing value unless it is told otherwise.
PANDAS_NULLS = (
    "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>", "N/A", "NA", "NULL",
    "NaN", "None", "n/a", "nan", "null",
)  # fmt: skip


class CodeLine(Document):
    file: str
    line: int
    code: str


class Assumption(Document):
    """Something that the task takes for granted about the data, and where it does so."""

    id: str
    text: str
    columns: tuple[str, ...] = ()
    lines: tuple[CodeLine, ...] = Field((), description="The line that would suffer comes first.")


class InputOptions(Document):
    """How a delimited text file is read. What is left unset is worked out from the file."""

    separator: str | None = Field(None, min_length=1, max_length=1)
    encoding: str | None = None
    nulls: tuple[str, ...] | None = Field(None, description="Spellings of a missing value, beside the empty field.")
    title_rows: int = Field(0, ge=0, exclude_if=not_, description="How many stood above the sample's header.")
    text_columns: tuple[str, ...] = Field((), description="Columns that stay text even where they look like numbers.")


class InputTable(Document):
    """One of several tables that a task reads."""

    name: str = Field(pattern=REFERENCE_NAME, description="A membership check can name it as its `reference`.")
    file: str = Field(pattern=r"^[^/\\\x00]{1,255}$", description="The name of its sample's file.")
    input: InputOptions = InputOptions()


class FieldCoverage(Document):
    """What the analysis made of one field that the code names."""

    table: str | None = Field(None, exclude_if=not_, description="Unset for the first table.")
    field: str = Field(description="Its path. It is empty for the record as a whole.")
    status: Literal["checked", "read", "lost"] = Field(
        description="It has a check from the code; or it is read with no need; or the analysis lost track of it."
    )
    line: CodeLine | None = Field(None, description="Where it was lost, or else where it is first read.")
    reason: str | None = Field(None, description="Why it was lost.")


class Suite(Document):
    format: Literal[1, 2] = Field(1, description="Format 2 adds `coverage`, and the views of a record's paths.")
    task: Name
    code_version: str | None = Field(None, description="The hash of the code that the suite was derived from.")
    input: InputOptions = InputOptions()
    tables: tuple[InputTable, ...] = Field(
        (),
        max_length=MAX_TABLES,
        exclude_if=not_,
        description="For a task that reads several. The first is the one that a stream carries, and `input` is its.",
    )
    notes: tuple[str, ...] = Field((), description="What generation could not do.")
    constraints: tuple[Constraint, ...] = Field(max_length=MAX_CONSTRAINTS)
    assumptions: tuple[Assumption, ...] = ()
    coverage: tuple[FieldCoverage, ...] | None = Field(
        None, exclude_if=lambda value: value is None, description="Unset unless the suite was generated."
    )

    @cached_property
    def version(self) -> str:
        # The format only says which readers can open the suite, so raising it leaves the version as it was.
        return content_hash(self.to_dict() | {"format": 1})

    @property
    def active(self) -> tuple[Constraint, ...]:
        return tuple(constraint for constraint in self.constraints if not constraint.muted)

    @property
    def blocking(self) -> tuple[Constraint, ...]:
        return tuple(constraint for constraint in self.active if constraint.severity == "error")

    @cached_property
    def columns(self) -> frozenset[str]:
        """The columns and views that its active constraints read, as they are written."""
        return frozenset(name for constraint in self.active for name in constraint.reads)

    @property
    def first_table(self) -> str | None:
        """Its name, if the suite has several."""
        return self.tables[0].name if self.tables else None

    def columns_of(self, name: str) -> frozenset[str]:
        """Those of one of its `tables`, with the keys that are looked up in it."""
        own = None if name == self.first_table else name
        metrics = (metric for c in self.active for metric in (c.metric, *c.joined))
        keys = (m.keys for m in metrics if isinstance(m, Membership) and m.reference == name)
        return frozenset[str]().union(*(c.reads + c.join_keys for c in self.active if c.table == own), *keys)

    def input_of(self, name: str | None) -> InputOptions:
        return next((table.input for table in self.tables[1:] if table.name == name), self.input)

    def of_table(self, name: str | None = None) -> Self:
        """What it says of one table, by default the first, as the suite of a task that reads no other."""
        if not self.tables:
            return self
        own = None if name == self.first_table else name
        coverage = self.coverage and tuple(
            f.model_copy(update={"table": None}) for f in self.coverage if f.table == own
        )
        return self.revised(
            tables=(),
            input=self.input_of(own),
            constraints=tuple(c.revised(table=None) if own else c for c in self.constraints if c.table == own),
            coverage=coverage,
        )

    def assumptions_of(self, constraint: Constraint) -> tuple[Assumption, ...]:
        return tuple(self._assumptions_by_id[name] for name in constraint.assumptions)

    def line_of(self, constraint: Constraint) -> CodeLine | None:
        """The line that would suffer if the constraint were violated."""
        return next((line for assumption in self.assumptions_of(constraint) for line in assumption.lines), None)

    def revised(self, **changes: object) -> Self:
        """A validated copy; `model_copy` would carry the cached version along."""
        return type(self).model_validate({**{name: getattr(self, name) for name in type(self).model_fields}, **changes})

    def to_dict(self) -> dict[str, Any]:
        """The stored form: defaults are left out, except those that a reader looks for."""
        content = {"format": self.format, **self.model_dump(mode="json", exclude_defaults=True)}
        content["constraints"] = [
            {"id": constraint.id, "label": constraint.label, "severity": constraint.severity}
            | {"metric": constraint.metric.model_dump(mode="json"), "expect": constraint.expect}
            | constraint.model_dump(mode="json", exclude_defaults=True, exclude={"metric"})
            for constraint in self.constraints
        ]
        return content

    @cached_property
    def _assumptions_by_id(self) -> dict[str, Assumption]:
        return {assumption.id: assumption for assumption in self.assumptions}

    @model_validator(mode="after")
    def _raise_the_format(self) -> Self:
        if _has_later_fields(self) or any(constraint.has_later_values for constraint in self.constraints):
            self.__dict__["format"] = 2
            self.model_fields_set.add("format")
        return self

    @model_validator(mode="after")
    def _check_links(self) -> Self:
        names = [table.name for table in self.tables]
        if len({name.lower() for name in names}) < len(names):
            raise ValueError("two of the suite's tables have the same name")
        for constraint in self.constraints:
            if constraint.table is not None and constraint.table not in names[1:]:
                raise ValueError(
                    f"constraint {constraint.label!r} names the table {constraint.table!r}; "
                    "only the suite's tables after the first can be named"
                )
            for name in constraint.assumptions:
                if name not in self._assumptions_by_id:
                    raise ValueError(f"constraint {constraint.label!r} names assumption {name}, which the suite lacks")
        return self


def _has_later_fields(part: object) -> bool:
    """A field that format 1 lacks has `exclude_if`, so that it is stored only where it is set."""
    if isinstance(part, tuple):
        return any(map(_has_later_fields, part))
    if not isinstance(part, Document):
        return False
    fields = [(field.exclude_if, getattr(part, name)) for name, field in type(part).model_fields.items()]
    is_later = any(not is_unset(value) for is_unset, value in fields if is_unset)
    return is_later or any(_has_later_fields(value) for _, value in fields if value)


def load_suite(path: str | PathLike[str]) -> Suite:
    return load_document(Suite, path, "suite", MAX_SUITE_BYTES, SuiteError)


def save_suite(suite: Suite, path: str | PathLike[str]) -> None:
    """A failure leaves the earlier file whole."""
    write_whole(path, orjson.dumps(suite.to_dict(), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE), SuiteError)
