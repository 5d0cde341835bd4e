"""`prismadv validate`."""

import json

import click

from prismadv.cli.display import describe_verdict, say
from prismadv.cli.options import StatedInput, input_options
from prismadv.errors import InputError
from prismadv.suites.suite import load_suite
from prismadv.validation.engines import ENGINE_NAMES


@click.command()
@click.argument("suite_file", metavar="SUITE")
@click.argument("batches", metavar="BATCH...", nargs=-1, required=True)
@click.option("--engine", type=click.Choice(ENGINE_NAMES), default="embedded", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a batch.")
@click.option("--reference", "references", metavar="NAME=FILE", multiple=True, help="A table that the suite names.")
@input_options
def validate(
    suite_file: str,
    batches: tuple[str, ...],
    engine: str,
    as_json: bool,
    references: tuple[str, ...],
    stated: StatedInput,
) -> None:
    """Check batches (CSV, Parquet, JSON Lines, Arrow) against a suite.

    For a suite of several tables, a batch is a folder with a file for each.

    Exits 0 if every batch passes, 1 if one is rejected, and 2 if it could not do its job.
    """
    from prismadv.tables import Table, read_table
    from prismadv.tables.files import BatchReader
    from prismadv.tables.folders import FolderReader
    from prismadv.validation.engines.spark.parquet import is_read_in_place
    from prismadv.validation.validator import Validator

    suite = load_suite(suite_file)
    options = stated.options(suite.input)
    tables = {name: read_table(file) for name, file in named_files(references).items()}
    validator = Validator([suite], engine, tables)
    reader = BatchReader(options, validator.columns, suite.input)
    folders = FolderReader(suite, stated.options)
    unreadable = rejected = unchecked = False
    for batch in batches:
        try:
            if folders.takes(batch):
                found = folders.read(batch)
                for name in (t.name for t in suite.tables if t.name not in found | tables):
                    say(f"{batch} has no file for the table {name!r}")
                [verdict] = validator.validate(found)
            elif engine == "spark" and is_read_in_place(batch):
                [verdict] = validator.validate_in_place(batch)
            else:
                with reader.open(batch, whole=engine == "spark") as file:
                    [verdict] = validator.validate(file) if isinstance(file, Table) else validator.validate_chunks(file)
        except InputError as error:
            unreadable = True
            say(str(error))
            if as_json:
                click.echo(json.dumps({"batch": batch, "decision": "reject", "results": [], "error": str(error)}))
            continue
        rejected |= verdict.decision == "reject"
        unchecked |= any(result.status == "error" and result.severity == "error" for result in verdict.results)
        if as_json:
            click.echo(json.dumps({"batch": batch, **verdict.model_dump(mode="json")}))
        else:
            click.echo("\n".join(describe_verdict(batch, verdict, suite.first_table)))
    if unchecked:
        say("a check of severity error could not be evaluated")
    click.get_current_context().exit(2 if unreadable else 1 if rejected else 2 if unchecked else 0)


def named_files(references: tuple[str, ...]) -> dict[str, str]:
    files: dict[str, str] = {}
    for reference in references:
        name, _, file = reference.partition("=")
        if not name or not file:
            raise InputError(f"--reference takes NAME=FILE, not {reference!r}")
        if files.setdefault(name, file) != file:
            raise InputError(f"--reference gives two files for {name!r}")
    return files
