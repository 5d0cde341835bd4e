"""`prismadv corrupt`."""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from prismadv.cli.display import show
from prismadv.cli.options import StatedInput, input_options
from prismadv.cli.outputs import refuse_overwriting, write
from prismadv.errors import InputError, validation_errors

if TYPE_CHECKING:
    from prismadv.evidence.faults import Fault
    from prismadv.evidence.profile import RecordTree

_ROWS_SHOWN = 8
_NAME = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^,])+')

seed_option = click.option("--seed", type=click.IntRange(0, 2**63 - 1), help="[default: the configuration's, or 0]")


def _list_operators(context: click.Context, _: click.Parameter, is_wanted: bool) -> None:
    if not is_wanted:
        return
    from prismadv.evidence.faults import OPERATORS

    for family in dict.fromkeys(operator.family for operator in OPERATORS.values()):
        click.echo(family)
        for name, operator in OPERATORS.items():
            if operator.family == family:
                usage = name + ("", ":COLUMN,...", ":FIRST,SECOND")[operator.columns]
                options = [key if isinstance(d, type) else f"{key}={d}" for key, d in operator.options.items()]
                click.echo(f"  {usage:<28}{operator.summary}" + f" Option: {', '.join(options)}" * bool(options))
    context.exit()


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="Where to write the copy.")
@click.option("--fault", "named", metavar="OPERATOR[:COLUMN,...]", multiple=True, help="Repeatable.")
@click.option(
    "--share", type=click.FloatRange(0, 1, min_open=True), help="Of the rows, for each --fault.  [default: 0.1]"
)
@seed_option
@click.option("--config", type=click.Path(path_type=Path), help="A YAML file of faults, with their options.")
@click.option(
    "--list", is_flag=True, is_eager=True, expose_value=False, callback=_list_operators, help="Show the operators."
)
@input_options
def corrupt(
    file: Path,
    output: Path,
    named: tuple[str, ...],
    share: float | None,
    seed: int | None,
    config: Path | None,
    stated: StatedInput,
) -> None:
    """Write a copy of a table (CSV, JSON Lines, Parquet) with faults in it.

    In JSON Lines a column is any path, such as after.qty or items[*].qty.
    """
    from prismadv.evidence.faults import apply_changes, change_of, open_sheet
    from prismadv.evidence.faults.config import FaultConfig, load_config
    from prismadv.evidence.profile import RecordTree
    from prismadv.tables import read_sample

    if bool(named) == (config is not None):
        raise click.UsageError("give either --fault or --config")
    if config is not None and share is not None:
        raise click.UsageError("with --config, each fault's share is in the file")
    refuse_overwriting([output], [file, config])
    table = read_sample(file, stated.options())
    tree = RecordTree(table.records()) if table.format == "jsonl" else None
    chosen = load_config(config) if config else FaultConfig(faults=tuple(_fault(text, share, tree) for text in named))
    sheet = open_sheet(file, table)
    changes = [change_of(table, fault, chosen.seed if seed is None else seed, tree) for fault in chosen.faults]
    write(output, apply_changes(sheet, table, changes).to_bytes())
    show(f"{output} is {file} ({table.rows:,} rows) with:")
    for change in changes:
        rows = [str(row + 1) for row in change.rows]
        places = ", ".join(rows[:_ROWS_SHOWN] + ["..."] * (len(rows) > _ROWS_SHOWN)) or change.added
        show(f"  {change.description}" + (f": {places}" if places else ""))


def _fault(text: str, share: float | None, tree: "RecordTree | None") -> "Fault":
    from prismadv.evidence.faults import Fault

    operator, _, names = text.partition(":")
    try:
        fields = {"operator": operator, "columns": _columns(names, tree)}
    except csv.Error as error:
        raise InputError(f"--fault {text!r}: put a column's name in double quotes") from error
    with validation_errors(f"--fault {text!r}"):
        return Fault.model_validate(fields if share is None else fields | {"share": share})


def _columns(names: str, tree: "RecordTree | None") -> list[str]:
    """As a line of CSV, so that a name with a comma can be quoted. A path keeps the quotes that it needs."""
    if tree is None:
        return next(csv.reader([names], skipinitialspace=True))
    columns = []
    for written in map(str.lstrip, _NAME.findall(names)):
        bare, path = ",".join(_columns(written, None)), tree.path_of(written)
        is_path = any(place.kind != "absent" for place in tree.places(path))
        columns.append(written if is_path and tree.path_of(bare) != path else bare)
    return columns
