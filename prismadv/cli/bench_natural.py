"""`prismadv bench natural`."""

import os
from pathlib import Path

import click

from prismadv.cli.bench import dataset_option
from prismadv.cli.display import say
from prismadv.suites.wording import printable


@click.command()
@click.argument("path", type=click.Path(exists=True, file_okay=False, path_type=Path), default="benchmarks/natural")
@dataset_option
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="Only this one; repeatable.")
@click.option("--reserved", is_flag=True, help="Score the dataset that is set aside, in totals only.")
@click.option("--probes", is_flag=True, help="Generate with probes.")
@click.option("--details", is_flag=True, help="Score each task, and list the wrong decisions by check.")
@click.option(
    "--batches", type=click.IntRange(0), default=60, show_default=True, help="Periods, evenly spread; 0 takes all."
)
@click.option("--faults", type=click.IntRange(0, 999), default=20, show_default=True, help="For each task.")
@click.option("--seed", type=int, default=0, show_default=True, help="Chooses the faults.")
def natural(
    path: Path,
    names: tuple[str, ...],
    tasks: tuple[str, ...],
    reserved: bool,
    probes: bool,
    details: bool,
    batches: int,
    faults: int,
    seed: int,
) -> None:
    """Score suites on real, time-ordered data. This runs the tasks in PATH, with your rights."""
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # On batches so small, threads cost more than they save.
    from prismadv.research.bench.natural import scores
    from prismadv.research.bench.natural.sources import DEVELOPMENT, RESERVED, cache_folder, load_datasets
    from prismadv.research.bench.natural.trials import Plan, Trial, run_task

    if reserved and (details or names or tasks):
        raise click.UsageError("--reserved gives totals only, so it takes no --details, --dataset or --task")
    if RESERVED in names:
        raise click.UsageError(f"{RESERVED} is set aside; --reserved gives its totals")
    datasets = load_datasets(path, (RESERVED,) if reserved else names or DEVELOPMENT)
    if unknown := set(tasks) - {task.stem for dataset in datasets for task in dataset.tasks}:
        raise click.UsageError(f"there is no task {min(unknown)!r}")
    plan = Plan(cache_folder() / "truth", batches or None, faults, seed, probes)
    rows: dict[str, list[Trial]] = {}
    everything: list[Trial] = []
    for dataset in datasets:
        for task in dataset.tasks:
            if tasks and task.stem not in tasks:
                continue
            if not reserved:
                say(f"{dataset.name}/{task.stem}")
            trials = list(run_task(dataset, task, plan))
            everything += trials
            rows.setdefault(dataset.name, []).extend(trials)
            if details:
                rows[f"  {dataset.name}/{task.stem}"] = trials
    lines = [*scores.details(everything)] if details else []
    lines += scores.table(rows if reserved else rows | {"total": everything})
    click.echo("\n".join(map(printable, lines)))
