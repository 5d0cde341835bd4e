"""And, or and not, kept flat and in negation normal form."""

from collections.abc import Iterable
from functools import lru_cache

from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, Term, aggregate, field_is, make
from prismadv.predicates.paths import JSON_KINDS

_MAX_CLAUSES = 64


def conjuncts(condition: Term) -> tuple[Term, ...]:
    return () if condition is TRUE else condition.args if condition.op is Op.AND else (condition,)


def both(*conditions: Term) -> Term:
    return _join(Op.AND, conditions, unit=TRUE, absorbing=FALSE)


def either(*conditions: Term) -> Term:
    alternatives = [condition for condition in conditions if condition is not FALSE]
    if len(alternatives) > 1:
        # Branches that meet again share the path that led to them.
        paths = [conjuncts(alternative) for alternative in alternatives]
        shared = [part for part in paths[0] if all(part in path for path in paths[1:])]
        if shared:
            return both(*shared, either(*(both(*(p for p in path if p not in shared)) for path in paths)))
    return _join(Op.OR, alternatives, unit=FALSE, absorbing=TRUE)


@lru_cache(maxsize=16384)
def negate(condition: Term) -> Term:
    if condition.is_literal:
        return FALSE if condition.value else TRUE
    if condition.op is Op.NOT:
        return condition.args[0]
    if condition.op is Op.KIND and condition.places:
        return field_is(condition.args[0], JSON_KINDS - condition.value)
    if condition.op in (Op.AND, Op.OR):
        parts = [negate(part) for part in condition.args]
        return make(Op.OR if condition.op is Op.AND else Op.AND, *parts, kind="boolean")
    return make(Op.NOT, condition, kind="boolean")


def exists(condition: Term) -> Term:
    """Some row of the batch meets the condition. One on a list's items says so of a record's items already."""
    marks = (part for part in conjuncts(condition) if part.op is Op.IN_GROUP)
    if condition.grouped and any(beyond(condition, mark.value.rows) is mark for mark in marks):
        return TRUE  # No group is empty.
    if not (condition.per_row or condition.grouped) or is_about_items(condition):
        return condition
    return aggregate("any", rows=condition, kind="boolean")


def is_about_items(term: Term) -> bool:
    return any(place.path.scope.steps for place in term.places)


def beyond(condition: Term, known: Term) -> Term:
    """What a condition adds to what is known already."""
    given = set(conjuncts(known))
    return both(*(part for part in conjuncts(condition) if part not in given))


def clauses(condition: Term) -> list[Term]:
    """Alternatives, each a conjunction, of which one holds exactly when the condition does."""
    if condition is FALSE:
        return []
    if condition.op is Op.OR:
        return [clause for part in condition.args for clause in clauses(part)]
    if condition.op is Op.AGGREGATE and condition.value == "any":
        return clauses(condition.args[0])
    if condition.op is Op.AND:
        # Only the last part is split: the earlier ones say which rows are meant.
        *rows, last = (
            part.args[0] if part.op is Op.AGGREGATE and part.value == "any" else part for part in condition.args
        )
        found = [both(both(*rows), clause) for clause in clauses(last)]
        return [clause for clause in found if clause is not FALSE][:_MAX_CLAUSES]
    return [condition]


def _join(op: Op, conditions: Iterable[Term], unit: Term, absorbing: Term) -> Term:
    parts: dict[Term, None] = {}
    tested: dict[Term, Term] = {}
    for condition in conditions:
        for part in condition.args if condition.op is op else [condition]:
            if part.op is Op.KIND and part.places:
                # A field has one kind, so two tests of it are one. That stands where the later did.
                if (earlier := tested.pop(part.args[0], None)) is not None:
                    if earlier.value <= part.value if op is Op.AND else earlier.value >= part.value:
                        part = earlier
                    else:
                        parts.pop(earlier)
                        kinds = earlier.value & part.value if op is Op.AND else earlier.value | part.value
                        part = field_is(part.args[0], kinds)
                if part.op is Op.KIND:
                    tested[part.args[0]] = part
            parts[part] = None
    parts.pop(unit, None)
    for part in parts:
        opposite = negate(part)
        if part is absorbing or opposite in parts or (opposite.op is op and all(p in parts for p in opposite.args)):
            return absorbing
    if len(parts) < 2:
        return next(iter(parts), unit)
    return make(op, *parts, kind="boolean")
