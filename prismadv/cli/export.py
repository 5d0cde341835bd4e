"""`prismadv export`."""

from pathlib import Path

import click

from prismadv.cli.display import printable
from prismadv.errors import SuiteError
from prismadv.interchange.export import TARGETS
from prismadv.suite import load_suite


@click.command()
@click.argument("target", type=click.Choice(list(TARGETS)))
@click.argument("suite_file", metavar="SUITE")
@click.option("-o", "--output", required=True, metavar="FILE", help="Where to write the export.")
def export(target: str, suite_file: str, output: str) -> None:
    """Write a suite for PyDeequ, Great Expectations or ODCS.

    What the target cannot express is left out, and named on standard error.
    """
    suite = load_suite(suite_file)
    exported = TARGETS[target](suite)
    file = Path(output)
    try:
        if file.exists() and file.samefile(suite_file):
            raise SuiteError(f"{output} is the suite itself; name another file")
        file.write_text(exported.text, encoding="utf-8")
    except OSError as error:
        raise SuiteError(f"cannot write {output}: {error.strerror}") from error
    for constraint, reason in exported.left_out:
        click.echo(printable(f"prismadv: left out {constraint.label!r} ({constraint.id}): {reason}"), err=True)
    for note in exported.notes:
        click.echo(printable(f"prismadv: note: {note}"), err=True)
    total = len(suite.constraints)
    click.echo(printable(f"{output} for {suite.task}: {total - len(exported.left_out)} of {total} constraints"))
