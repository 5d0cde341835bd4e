"""`prismadv import`."""

from pathlib import Path

import click

from prismadv.cli.display import say, show
from prismadv.cli.options import StatedInput, input_options
from prismadv.cli.outputs import refuse_other_kind, refuse_overwriting
from prismadv.documents import read_text
from prismadv.errors import SuiteError
from prismadv.evidence.task import task_name
from prismadv.interchange.pydeequ_import import import_lines
from prismadv.suites.suite import MAX_SUITE_BYTES, PANDAS_NULLS, InputOptions, Suite, save_suite

# A line is stored twice, as the label and as what it checks.
MAX_FILE_BYTES = MAX_SUITE_BYTES // 4


@click.group("import")
def import_() -> None:
    """Turn another tool's checks into a suite."""


@import_.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("-o", "--output", required=True, metavar="SUITE", type=click.Path(path_type=Path), help="Where to write.")
@click.option("--name", help="The task's name.  [default: the file's]")
@input_options
def pydeequ(file: Path, output: Path, name: str | None, stated: StatedInput) -> None:
    """Read one PyDeequ call a line, such as .isComplete('id'), without running it.

    Lines that cannot be taken are named on standard error, and the rest are written. The separator, encoding and null
    spellings describe the batches, and are kept in the suite. Without --null, the spellings are those of pandas (NA,
    NULL, None and so on); --null '' leaves only the empty field.
    """
    task = task_name(file, name)
    constraints, refusals = import_lines(read_text(file, "file of constraints", MAX_FILE_BYTES, SuiteError).split("\n"))
    for number, line, reason in refusals:
        say(f"{file}:{number}: {reason}: {line[:2000]}")
    if not constraints:
        raise SuiteError(f"{file} holds no call that can be imported")
    refuse_overwriting([output], [file])
    refuse_other_kind(output, "suite", b"{")
    # There is no sample to learn from, and one `NA` would turn a number column into text: so do as pandas does.
    options = stated.options(InputOptions(nulls=PANDAS_NULLS))
    save_suite(Suite(task=task, input=options, constraints=tuple(constraints)), output)
    show(f"{output}: imported {len(constraints):,} of {len(constraints) + len(refusals):,} lines")
    if not stated.nulls:
        click.echo("In CSV batches NA, NULL, None and the like count as missing; --null states other spellings.")
