"""From a task's code and a sample to its suite."""

from prismadv.analysis import analyse
from prismadv.generation.assembly import assemble, holding_on
from prismadv.generation.edits import stamped
from prismadv.generation.needs import propose_for_needs
from prismadv.profile import column_kinds
from prismadv.suite import Suite
from prismadv.tables import Table
from prismadv.task import Task


def generate_suite(task: Task, sample: Table) -> Suite:
    kinds = column_kinds(sample)
    flow = analyse(task, kinds)
    constraints, assumptions = assemble(holding_on(sample, propose_for_needs(flow)), list(kinds))
    notes = list(flow.notes)
    if not flow.reads:
        notes.append("The code names none of the sample's columns, so nothing is checked.")
    return Suite(
        task=task.name,
        code_version=task.code_version,
        input=sample.options,
        notes=tuple(notes),
        constraints=tuple(map(stamped, constraints)),
        assumptions=assumptions,
    )
