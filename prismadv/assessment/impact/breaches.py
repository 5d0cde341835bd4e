"""The ways in which records that a schema allows violate a suite's needs, as the validator finds them."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

from prismadv.assessment.impact.allowed_values import Schema
from prismadv.assessment.impact.differences import noun, quoted
from prismadv.assessment.impact.suite_fields import path_of, texts_required
from prismadv.assessment.impact.witnesses import MAX_WITNESSES, Witnesses
from prismadv.evidence.profile.tree import RecordTree, family
from prismadv.predicates.paths import FieldPath, Move, field_name, kind_of, parse_view
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite
from prismadv.tables import table_of_records
from prismadv.tables.record_steps import ABSENT, step_into
from prismadv.validation.validator import Validator

# The schema states the first four. Of a value within a kind, or of what it leaves open, it says nothing.
Cause = Literal["dropped", "kind", "symbol", "gap", "pattern", "value", "open"]
CAUSES: tuple[Cause, ...] = get_args(Cause)

_KINDS_SEEN = {"text": {"text"}, "number": {"integer", "float", "boolean"}, "size": {"text", "list", "object"}}


class Breach(NamedTuple):
    cause: Cause
    path: FieldPath
    value: Any
    witness: dict[str, Any]
    types: tuple[str, ...]
    """The texts for which the check's filter picks the witness."""

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for the same breach under another schema."""
        if self.cause in ("dropped", "gap"):
            return self.path, self.types
        return self.path, self.types, quoted(self.value) if self.cause == "symbol" else kind_of(self.value)

    def in_words(self) -> str:
        match self.cause:
            case "dropped":
                return f"the schema has no {self.path}"
            case "open":
                return f"the schema does not describe {self.path}"
            case "pattern":
                return f"whether the schema's pattern for {self.path} ensures that was not tried"
            case "kind":
                fraction = " with a fraction" * (type(self.value) is float)
                return f"the schema lets {self.path} be {noun(family(self.value))}{fraction}"
        return f"the schema lets {self.path} be {'absent' if self.value is ABSENT else quoted(self.value)}"


def breaches(schema: Schema, checks: Sequence[Constraint]) -> dict[str, list[Breach] | None]:
    """By the check's id, the plainest first. None if it could not be tried, and no entry if no record concerns it."""
    maker, found = Witnesses(schema), dict[str, list[Breach] | None]()
    groups: dict[object, list[tuple[Constraint, list[dict[str, Any]]]]] = {}
    for check in checks:
        made = maker.against(check)
        if made is None or made:
            found[check.id] = None
        if made:
            # An ordinary column takes its type from all rows, so only checks on views can share a table.
            is_on_views = all(map(parse_view, check.reads))
            groups.setdefault(len(found) // 50 if is_on_views else check.id, []).append((check, made))
    for group in groups.values():
        records = [record for _, made in group for record in made]
        validator = Validator([Suite(task="schema", constraints=tuple(c.revised(assumptions=()) for c, _ in group))])
        table = table_of_records(records, validator.columns)
        [verdict], start = validator.validate(table, rows_named=len(records) + MAX_WITNESSES), 0
        for (check, made), result in zip(group, verdict.results, strict=True):
            rows = [row.row - 1 - start for row in result.offending_rows]
            # Where a column is missing or of another type, no row is named.
            rows = rows or [0] * (result.status == "violated")
            own = [_breach(schema, check, made[row]) for row in dict.fromkeys(rows) if 0 <= row < len(made)]
            found[check.id] = None if result.status == "error" else sorted(own, key=lambda b: CAUSES.index(b.cause))
            start += len(made)
    return found


def _breach(schema: Schema, check: Constraint, witness: dict[str, Any]) -> Breach:
    tree = RecordTree([witness])
    types = tuple(str(place.value) for name in texts_required(check) for place in tree.places(path_of(name))[:1])
    found = [_cause(schema, check, name, witness) for name in check.subjects]
    cause, path, value = min(found, key=lambda one: CAUSES.index(one[0]))
    return Breach(cause, path, value, witness, types)


def _cause(schema: Schema, check: Constraint, name: str, witness: dict[str, Any]) -> tuple[Cause, FieldPath, Any]:
    whole = FieldPath((name,)) if name in witness else path_of(name)
    path, value = _reach(witness, whole)
    if schema.leaves_open(path) or (value is ABSENT and any(one.values for one in schema.at(path.parent))):
        return "open", path, value
    if value is ABSENT and not isinstance(path.steps[-1], str):
        return "value", path.parent, _reach(witness, path.parent)[1]
    if value is ABSENT or value is None:
        return "gap" if schema.at(path) else "dropped", path, value
    if path != whole or _is_of_other_kind(check, name, value):
        return "kind", path, value
    if type(value) is str and any(one.pattern and not (one.format or one.enum) for one in schema.at(path)):
        return "pattern", path, value
    # A symbol is to blame only if no other field's value may be.
    is_symbol = len(check.subjects) == 1 and any(one.enum and value in one.enum for one in schema.at(path))
    return "symbol" if is_symbol else "value", path, value


def _reach(record: dict[str, Any], whole: FieldPath) -> tuple[FieldPath, Any]:
    """As much of the path as the record has room for, and what stands there."""
    path = FieldPath()
    value: Any = record
    for step in whole.steps:
        holder = dict if isinstance(step, str) else str if step is Move.PARSE else list
        if type(value) is not holder:
            break
        path, value = path / step, step_into(value, 0 if step is Move.EACH else step)
    return path, value


def _is_of_other_kind(check: Constraint, name: str, value: Any) -> bool:
    views = [parse_view(read) for read in check.metric.reads if field_name(read) == name]
    facts = {view[1] if view else "value" for view in views}
    if check.metric.kind == "type" or (facts == {"kind"} and len(check.subjects) == 1):
        return True
    return bool(facts) and all(kind_of(value) not in _KINDS_SEEN.get(fact, {kind_of(value)}) for fact in facts)
