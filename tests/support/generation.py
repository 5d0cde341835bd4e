import textwrap

import polars as pl

from prismadv import Validator
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.tables import as_table


def suite_for(code, sample, file="task.py", **options):
    task = Task(name="task", file=file, code=textwrap.dedent(code))
    return generate_suite(task, as_table(pl.DataFrame(sample)), **options)


def decision(suite, columns):
    [verdict] = Validator([suite]).validate(pl.DataFrame(columns, strict=False))
    return verdict.decision


def with_first(columns, **values):
    """The same table with other values in its first row."""
    return columns | {name: [value, *columns[name][1:]] for name, value in values.items()}
