"""Carry what a person added, changed or muted, and what calibration learned, over into a regenerated suite."""

from collections.abc import Collection

from prismadv.documents import content_hash
from prismadv.evidence.notebooks import code_cells
from prismadv.evidence.task import Task
from prismadv.generation.assemble_suite import check_count
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite


def stamped(constraint: Constraint) -> Constraint:
    return constraint.revised(stamp=_stamp(constraint))


def taught(constraint: Constraint) -> Constraint:
    """As history left it. The stamp still names the generated check, and shows a person's later edit."""
    constraint = constraint.revised(origin="history")
    return constraint.revised(stamp=f"{original_id(constraint)}:{_stamp(constraint)}")


def is_edited_by_person(constraint: Constraint) -> bool:
    return constraint.lesson is None and not (constraint.stamp or "").endswith(_stamp(constraint))


def keep_edits(fresh: Suite, previous: Suite, task: Task | None = None, reads: Collection[str] = ()) -> Suite:
    """An edited constraint takes the place of the generated one from which it was made.

    A lesson ends with the code that it was about. Without the new `task` and the columns that it `reads`, only the
    lines and columns that `fresh` names are known to remain.
    """
    fresh, previous = _on_the_same_tables(fresh, previous)
    edited = [constraint for constraint in previous.constraints if _is_edited(constraint)]
    if fresh.code_version != previous.code_version and not (task and task.has_version(previous.code_version)):
        code, columns = _code(fresh, task), {*reads, *(name for c in fresh.constraints for name in c.columns)}
        edited = [c for c in edited if not _is_only_learned(c) or _still_applies(c, previous, code, columns)]
    # History may soften a suspicion, but not what has since turned out to be a demand.
    demands = {constraint.id for constraint in fresh.constraints if constraint.support is None}
    edited = [c for c in edited if not (_is_taught(c) and original_id(c) in demands)]
    if not edited:
        return fresh
    # A changed copy of a constraint adds to the original, if that is still in the file.
    untouched = {constraint.id for constraint in previous.constraints if not _is_edited(constraint)}
    displaced = ({original_id(c) for c in edited} - untouched) | {constraint.id for constraint in edited}
    generated = {constraint.id: constraint for constraint in fresh.constraints}
    constraints = [constraint for constraint in fresh.constraints if constraint.id not in displaced]
    for constraint in edited:
        # The code may have moved, so the fresh assumptions have the right lines.
        original = generated.get(original_id(constraint), constraint)
        constraints.append(constraint.revised(assumptions=original.assumptions))
    check_count(len(constraints), f" with the {len(edited):,} that were edited or learned")
    known = {assumption.id: assumption for assumption in (*previous.assumptions, *fresh.assumptions)}
    linked = dict.fromkeys(name for constraint in constraints for name in constraint.assumptions)
    return fresh.revised(constraints=tuple(constraints), assumptions=tuple(known[name] for name in linked))


def _on_the_same_tables(fresh: Suite, previous: Suite) -> tuple[Suite, Suite]:
    """Another table may come first now, which changes the ids. The edits of a table that is gone end with it."""
    names: list[str | None] = [*(table.name for table in fresh.tables)] if fresh.tables else [previous.first_table]
    first, former = names[0], previous.first_table or names[0]
    if first == former and {table.name for table in previous.tables} <= set(names):
        return fresh, previous

    def moved(constraint: Constraint, start: str | None, end: str | None) -> Constraint:
        name = constraint.table or start
        return constraint.revised(table=None if name == end else name)

    ids = {moved(constraint, first, former).id: constraint.id for constraint in fresh.constraints}
    kept, gone = [], set[str]()
    for constraint in previous.constraints:
        looked_up = {getattr(constraint.metric, "reference", None)} & {table.name for table in previous.tables}
        if lacking := {constraint.table or former, *looked_up} - set(names):
            gone.update(map(str, lacking) if _is_edited(constraint) else ())
            continue
        now = moved(constraint, former, first)
        parts = ((ids | {constraint.id: now.id}).get(part, part) for part in (constraint.stamp or "").split(":"))
        kept.append(now.revised(stamp=":".join(parts) or None))
    notes = (f"The table {name} is no longer given, so its edited checks were left out." for name in sorted(gone))
    return fresh.revised(notes=(*fresh.notes, *notes)), previous.revised(tables=fresh.tables, constraints=tuple(kept))


def _is_edited(constraint: Constraint) -> bool:
    return constraint.lesson is not None or constraint.stamp != _stamp(constraint)


def _is_only_learned(constraint: Constraint) -> bool:
    written = constraint.origin in ("person", "import") and constraint.stamp is None
    return _is_taught(constraint) or (constraint.lesson is not None and not constraint.muted and not written)


def _is_taught(constraint: Constraint) -> bool:
    return constraint.origin == "history" and constraint.lesson is None and not is_edited_by_person(constraint)


def _still_applies(constraint: Constraint, previous: Suite, code: str, columns: set[str]) -> bool:
    # An added constraint cites its columns' lines, none of which is known to be the one that suffers.
    cited = None if constraint.origin == "outcomes" else 1
    suffering = [line for assumption in previous.assumptions_of(constraint) for line in assumption.lines[:cited]]
    # By their text, since lines move.
    lines_remain = not suffering or any(line.code.strip() in code for line in suffering)
    return lines_remain and columns.issuperset(constraint.columns)


def _code(fresh: Suite, task: Task | None) -> str:
    parts = [line.code for assumption in fresh.assumptions for line in assumption.lines]
    if task is not None:
        parts += code_cells(task.file, task.code) if task.file.lower().endswith(".ipynb") else [task.code]
        parts += [module.code for module in task.modules]
    return "\n".join(parts)


def _stamp(constraint: Constraint) -> str:
    beside_the_id = [constraint.label, constraint.severity, constraint.if_missing, constraint.muted]
    beside_the_id += [join.model_dump_json() for join in constraint.joined]
    return f"{constraint.id}:{content_hash(beside_the_id)[:4]}"


def original_id(constraint: Constraint) -> str:
    return (constraint.stamp or constraint.id).partition(":")[0]
