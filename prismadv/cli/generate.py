"""`prismadv generate`."""

import click

from prismadv.cli.display import describe_suite, printable
from prismadv.cli.options import input_options, stated_options
from prismadv.suite import save_suite
from prismadv.task import load_task


@click.command()
@click.argument("task_file", metavar="TASK")
@click.option("--sample", required=True, metavar="FILE", help="Rows on which the task works.")
@click.option("-o", "--output", required=True, metavar="SUITE", help="Where to write the suite.")
@click.option("--name", help="The task's name.  [default: its file's]")
@input_options
def generate(
    task_file: str,
    sample: str,
    output: str,
    name: str | None,
    separator: str | None,
    encoding: str | None,
    nulls: tuple[str, ...],
) -> None:
    """Derive the checks that a task's code needs."""
    from prismadv.generation import generate_suite
    from prismadv.tables import read_sample

    task = load_task(task_file, name)
    suite = generate_suite(task, read_sample(sample, stated_options(separator, encoding, nulls)))
    save_suite(suite, output)
    click.echo("\n".join(describe_suite(output, suite)))
    for note in suite.notes:
        click.echo(printable(f"prismadv: {note}"), err=True)
