"""Put the suites of a task's tables together."""

from collections.abc import Mapping

from prismadv.documents import content_hash
from prismadv.errors import validation_errors
from prismadv.generation.assemble_suite import check_count
from prismadv.generation.keep_edits import stamped
from prismadv.suites.suite import InputTable, Suite


def check_names(files: Mapping[str, str]) -> None:
    with validation_errors("the tables cannot be named so"):
        Suite(task="names", constraints=(), tables=tuple(InputTable(name=n, file=file) for n, file in files.items()))


def combined(suites: Mapping[str, Suite], files: Mapping[str, str]) -> Suite:
    first, *_ = suites
    suites = {name: suite if name == first else _with_own_assumptions(suite, name) for name, suite in suites.items()}
    own = {name: None if name == first else name for name in suites}
    constraints = [stamped(c.revised(table=own[name])) for name, suite in suites.items() for c in suite.constraints]
    check_count(len(constraints))
    # What is said of all tables is about the code.
    shared = set.intersection(*(set(suite.notes) for suite in suites.values()))
    notes = (note if note in shared else f"{name}: {note}" for name, suite in suites.items() for note in suite.notes)
    return suites[first].revised(
        tables=tuple(InputTable(name=name, file=files[name], input=suite.input) for name, suite in suites.items()),
        notes=tuple(dict.fromkeys(notes)),
        constraints=tuple(constraints),
        assumptions=tuple(assumption for suite in suites.values() for assumption in suite.assumptions),
        coverage=tuple(
            entry.model_copy(update={"table": own[name]})
            for name, suite in suites.items()
            for entry in suite.coverage or ()
        ),
    )


def _with_own_assumptions(suite: Suite, table: str) -> Suite:
    """Two tables may have the same sentence, each with its own lines."""
    ids = {assumption.id: f"a-{content_hash([assumption.text, table])}" for assumption in suite.assumptions}
    return suite.revised(
        constraints=tuple(c.revised(assumptions=tuple(ids[own] for own in c.assumptions)) for c in suite.constraints),
        assumptions=tuple(assumption.model_copy(update={"id": ids[assumption.id]}) for assumption in suite.assumptions),
    )
