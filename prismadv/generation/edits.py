"""Carry what a person added, changed or muted over into a regenerated suite."""

from prismadv.constraints.constraint import Constraint
from prismadv.documents import content_hash
from prismadv.suite import Suite


def stamped(constraint: Constraint) -> Constraint:
    return constraint.revised(stamp=_stamp(constraint))


def keep_edits(fresh: Suite, previous: Suite) -> Suite:
    """An edited constraint takes the place of the generated one from which it was made."""
    edited = [constraint for constraint in previous.constraints if constraint.stamp != _stamp(constraint)]
    if not edited:
        return fresh
    # A changed copy of a constraint adds to the original, if that is still in the file.
    untouched = {constraint.id for constraint in previous.constraints if constraint.stamp == _stamp(constraint)}
    displaced = ({_original_id(c) for c in edited} - untouched) | {constraint.id for constraint in edited}
    generated = {constraint.id: constraint for constraint in fresh.constraints}
    constraints = [constraint for constraint in fresh.constraints if constraint.id not in displaced]
    for constraint in edited:
        # The code may have moved, so the fresh assumptions have the right lines.
        original = generated.get(_original_id(constraint), constraint)
        constraints.append(constraint.revised(assumptions=original.assumptions))
    known = {assumption.id: assumption for assumption in (*previous.assumptions, *fresh.assumptions)}
    linked = dict.fromkeys(name for constraint in constraints for name in constraint.assumptions)
    return fresh.revised(constraints=tuple(constraints), assumptions=tuple(known[name] for name in linked))


def _stamp(constraint: Constraint) -> str:
    beside_the_id = [constraint.label, constraint.severity, constraint.if_missing, constraint.muted]
    return f"{constraint.id}:{content_hash(beside_the_id)[:4]}"


def _original_id(constraint: Constraint) -> str:
    return (constraint.stamp or constraint.id).partition(":")[0]
