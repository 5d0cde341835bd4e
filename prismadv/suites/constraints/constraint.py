"""One check on a batch."""

from functools import cached_property
from operator import not_
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from prismadv.documents import Document, content_hash
from prismadv.predicates import columns_in
from prismadv.predicates.paths import FieldPath, field_name, parse_view
from prismadv.suites.constraints.chance import Support
from prismadv.suites.constraints.expectation import Expectation, parse_expectation
from prismadv.suites.constraints.metrics import SHARES, Membership, Metric

Severity = Literal["error", "warning"]

Origin = Literal["person", "code", "profile", "probe", "model", "outcomes", "import", "comment", "history"]
Basis = Literal["code", "probe", "comment", "sample", "history", "outcomes", "model", "user"]

_BASES: dict[Origin, Basis] = {
    "person": "user", "import": "user", "profile": "sample", "code": "code", "probe": "probe", "model": "model",
    "outcomes": "outcomes", "comment": "comment", "history": "history",
}  # fmt: skip
_ROW_BY_ROW = SHARES | {"uniqueness"}
_MAX_STEPS = 64


class Witness(Document):
    """The smallest change to the sample on which the task was seen to suffer."""

    effect: Literal["warning", "damage", "crash"]
    change: str = Field(description="What was changed, in words.")
    value: str | float | bool | None = None
    detail: str = Field("", description="What the task did.")
    record: str = Field("", exclude_if=not_, description="The record that a consumer was given, as JSON, if short.")


class Lesson(Document):
    """What calibration or a dismissal did to a constraint, and the batches that caused it."""

    change: Literal["demoted", "loosened", "promoted", "added"]
    failed: tuple[str, ...] = Field((), description="Batches that violate it, and on which the task failed.")
    succeeded: tuple[str, ...] = Field((), description="Batches that violated it, and on which the task succeeded.")
    dismissed: tuple[str, ...] = Field(
        (), exclude_if=not_, description="Batches whose rejection a person called wrong."
    )
    inferred: tuple[str, ...] = Field(
        (), exclude_if=not_, description="Those of the batches whose outcome was inferred, and not reported."
    )


class Constraint(Document):
    label: str = Field(description="What is expected, in a few words.")
    severity: Severity = Field("error", description="An error blocks the batch; a warning is only recorded.")
    table: str | None = Field(
        None, exclude_if=not_, description="Which of the suite's `tables` it is measured on, if not the first."
    )
    metric: Metric
    where: str | None = Field(None, description="A Spark SQL filter: only these rows are measured.")
    joined: tuple[Membership, ...] = Field(
        (), exclude_if=not_, description="Only rows that have a partner in each of these tables are measured."
    )
    expect: str = Field("== 1", description="What the metric must meet, such as '>= 0.95' or '> 0 and <= 10'.")
    min_rows: int = Field(0, ge=0, description="On fewer measured rows the check is not applicable.")
    tolerance: float = Field(0.0, ge=0, description="The bounds widen by this over the square root of the row count.")
    if_missing: Literal["violated", "not_applicable"] = Field(
        "violated", description="The result when the batch lacks a column that the check reads."
    )
    assumptions: tuple[str, ...] = Field((), description="The ids of the assumptions that this check guards.")
    origin: Origin = "person"
    support: Support | None = Field(
        None, description="Set on a suspicion, which blocks only on a break that chance cannot explain."
    )
    witness: Witness | None = None
    lesson: Lesson | None = None
    muted: bool = Field(False, description="A muted check is not evaluated, and regeneration does not bring it back.")
    stamp: str | None = Field(None, description="Set by generation, to tell later whether the check was edited.")

    @cached_property
    def id(self) -> str:
        """Derived from what is checked, so it survives regeneration and a change of severity."""
        content = [self.metric.model_dump(mode="json"), self.where, self.expect, self.min_rows, self.tolerance]
        content += [{"table": self.table}] if self.table else []
        # Imported lines that differ only in spelling each keep a result of their own.
        return "c-" + content_hash([*content, self.label] if self.origin == "import" else content)

    @property
    def title(self) -> str:
        """Its label, after the name of its table unless that is the first."""
        return f"{self.table}: {self.label}" if self.table else self.label

    @property
    def basis(self) -> Basis:
        return _BASES[self.origin]

    @property
    def expectation(self) -> Expectation:
        return parse_expectation(self.expect)

    @property
    def is_demand(self) -> bool:
        """One break blocks: it is no warning and no suspicion."""
        return self.severity == "error" and self.support is None and not self.muted

    @property
    def is_row_by_row(self) -> bool:
        return self.expect == "== 1" and self.metric.kind in _ROW_BY_ROW

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """The columns and views that the check reads, as they are written, those of its filter last."""
        return tuple(dict.fromkeys(self.metric.reads + (columns_in(self.where) if self.where is not None else ())))

    @property
    def join_keys(self) -> tuple[str, ...]:
        """The columns by which a row finds its partners. Without them, all rows are measured."""
        return tuple(name for join in self.joined for name in join.columns)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The same, with each view's field in its place."""
        return tuple(dict.fromkeys(map(field_name, self.reads)))

    @property
    def subjects(self) -> tuple[str, ...]:
        """The fields that it is about, without those that only its filter reads."""
        return tuple(dict.fromkeys(map(field_name, self.metric.reads))) or self.columns

    @cached_property
    def has_views(self) -> bool:
        return any(map(parse_view, self.reads))

    @property
    def has_later_values(self) -> bool:
        """A reader of the suite's format 1 would take a view for a missing column, and refuse the others."""
        is_unknown = self.metric.kind == "group_compliance" or self.origin in ("comment", "history")
        return is_unknown or self.has_views or self.support is not None

    @cached_property
    def scope(self) -> FieldPath:
        """The items over which the check is measured, such as `items[*]`. It has no steps for the records."""
        paths = [view[0] for view in map(parse_view, self.reads) if view]
        if any(len(path.steps) > _MAX_STEPS for path in paths):
            raise ValueError(f"a path has more steps than the limit of {_MAX_STEPS}")
        scopes = [path.scope for path in paths]
        deepest = max(scopes, key=lambda scope: len(scope.steps), default=FieldPath())
        for scope in scopes:
            if not deepest.is_within(scope):
                raise ValueError(f"a check cannot read the items of two unrelated lists, {deepest} and {scope}")
        return deepest

    def revised(self, **changes: object) -> Self:
        """A validated copy; `model_copy` would carry the cached id along."""
        return type(self).model_validate({**{name: getattr(self, name) for name in type(self).model_fields}, **changes})

    @model_validator(mode="before")
    @classmethod
    def _ignore_written_id(cls, data: Any) -> Any:
        # A file shows the id for reference; after an edit it would be stale.
        return {key: value for key, value in data.items() if key != "id"} if isinstance(data, dict) else data

    @field_validator("expect")
    @classmethod
    def _spell_expectation_one_way(cls, text: str) -> str:
        return str(parse_expectation(text))

    @model_validator(mode="after")
    def _refuse_what_cannot_be_measured(self) -> Self:
        _ = self.scope
        if self.support is not None and not self.is_row_by_row:
            raise ValueError("only a check that every row must meet can have `support`")
        if any(map(parse_view, self.join_keys)):
            raise ValueError("the keys in `joined` must be columns, and not views")
        return self
