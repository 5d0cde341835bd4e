"""`prismadv export`."""

from pathlib import Path

import click

from prismadv.cli.display import say, show
from prismadv.cli.outputs import refuse_overwriting, write
from prismadv.errors import InputError
from prismadv.interchange.export import TARGETS
from prismadv.suites.suite import load_suite


@click.command()
@click.argument("target", type=click.Choice(list(TARGETS)))
@click.argument("suite_file", metavar="SUITE")
@click.option("-o", "--output", required=True, metavar="FILE", help="Where to write the export.")
@click.option("--table", metavar="NAME", help="Which of the suite's tables to write.  [default: the first]")
def export(target: str, suite_file: str, output: str, table: str | None) -> None:
    """Write a suite for PyDeequ, Great Expectations, ODCS or JSON Schema.

    What the target cannot express is left out, and named on standard error.
    """
    suite = load_suite(suite_file)
    names = [known.name for known in suite.tables]
    if table is not None and table not in names:
        tables = f"its tables are {', '.join(names)}" if names else "it is for one table"
        raise InputError(f"{suite_file} has no table {table!r}: {tables}")
    suite, others = suite.of_table(table), [name for name in names if name != (table or suite.first_table)]
    exported = TARGETS[target](suite)
    refuse_overwriting([Path(output)], [Path(suite_file)])
    write(Path(output), exported.text.encode())
    for constraint, reason in exported.left_out:
        say(f"left out {constraint.label!r} ({constraint.id}): {reason}")
    for note in exported.notes:
        say(f"note: {note}")
    for name in others:
        say(f"left out the table {name}: write it to another file with --table {name}")
    total = len(suite.constraints)
    show(f"{output} for {suite.task}: {total - len(exported.left_out)} of {total} constraints")
