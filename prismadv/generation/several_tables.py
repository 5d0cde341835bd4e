"""Put the suites of a task's tables together."""

from collections.abc import Mapping

from prismadv.documents import content_hash
from prismadv.errors import InputError, validation_errors
from prismadv.evidence.task import Task
from prismadv.generation.assemble_suite import check_count
from prismadv.generation.keep_edits import stamped
from prismadv.suites.suite import InputTable, Suite
from prismadv.tables import Table


def file_names(task: Task, samples: Mapping[str, Table], given: Mapping[str, str]) -> dict[str, str]:
    if task.is_schema:
        raise InputError(f"{task.file} is a schema, which describes one table: give it one sample")
    files = {name: given.get(name, f"{name}.{own.format.replace('memory', 'csv')}") for name, own in samples.items()}
    with validation_errors("the tables cannot be named so"):
        Suite(task="names", constraints=(), tables=tuple(InputTable(name=n, file=file) for n, file in files.items()))
    return files


def combined(suites: Mapping[str, Suite], files: Mapping[str, str]) -> Suite:
    first, *_ = suites
    constraints, assumptions, coverage = [], [], []
    for name, suite in suites.items():
        table = None if name == first else name
        # Two tables may have the same sentence, each with its own lines.
        ids = {a.id: f"a-{content_hash([a.text, table])}" if table else a.id for a in suite.assumptions}
        assumptions += [a.model_copy(update={"id": ids[a.id]}) for a in suite.assumptions]
        constraints += [c.revised(table=table, assumptions=[ids[a] for a in c.assumptions]) for c in suite.constraints]
        coverage += [entry.model_copy(update={"table": table}) for entry in suite.coverage or ()]
    check_count(len(constraints))
    # What is said of all tables is about the code.
    shared = set.intersection(*(set(suite.notes) for suite in suites.values()))
    notes = (note if note in shared else f"{name}: {note}" for name, suite in suites.items() for note in suite.notes)
    return suites[first].revised(
        tables=tuple(InputTable(name=name, file=files[name], input=suite.input) for name, suite in suites.items()),
        notes=tuple(dict.fromkeys(notes)),
        constraints=tuple(map(stamped, constraints)),
        assumptions=tuple(assumptions),
        coverage=tuple(coverage),
    )
