"""`prismadv bench drift`."""

from pathlib import Path

import click

from prismadv.cli.bench import dataset_option
from prismadv.cli.display import say
from prismadv.suites.wording import printable


@click.command()
@click.argument("path", type=click.Path(exists=True, file_okay=False, path_type=Path), default="benchmarks/natural")
@dataset_option
@click.option("--reserved", is_flag=True, help="Score the dataset that is set aside, in totals only.")
@click.option("--details", is_flag=True, help="Score each injection, and count the kinds of drift that were found.")
@click.option("--seed", type=int, default=0, show_default=True, help="Chooses the injections.")
def drift(path: Path, names: tuple[str, ...], reserved: bool, details: bool, seed: int) -> None:
    """Score the detection of drift on real, time-ordered data, in the fields that the tasks in PATH use."""
    from prismadv.research.bench.drift import Trial, cases, suite_for, table, trials
    from prismadv.research.bench.drift import details as details_of
    from prismadv.research.bench.natural.sources import DEVELOPMENT, RESERVED, load_datasets

    if reserved and (details or names):
        raise click.UsageError("--reserved gives totals only, so it takes no --details or --dataset")
    if RESERVED in names:
        raise click.UsageError(f"{RESERVED} is set aside; --reserved gives its totals")
    rows: dict[str, list[Trial]] = {}
    for dataset in load_datasets(path, (RESERVED,) if reserved else names or DEVELOPMENT):
        say(dataset.name)
        rows[dataset.name] = list(trials([cases(dataset, suite_for(dataset, task), seed) for task in dataset.tasks]))
    everything = [trial for found in rows.values() for trial in found]
    lines = [*(details_of(everything) if details else ()), *table(rows if reserved else rows | {"total": everything})]
    click.echo("\n".join(map(printable, lines)))
