"""`prismadv bench`."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prismadv.cli.display import say, show
from prismadv.cli.evidence_options import load_connection, model_option, proposing, run_option
from prismadv.cli.groups import LazyGroup

if TYPE_CHECKING:
    from prismadv.research.bench.natural.datasets import Dataset

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
path_argument = click.argument("path", type=_FOLDER)
dataset_option = click.option("--dataset", "names", multiple=True, metavar="NAME", help="Only this one; repeatable.")
_repositories_option = click.option(
    "--repositories", required=True, type=_FOLDER, help="Holds each checkout at OWNER/NAME."
)
_without_option = click.option(
    "--without", multiple=True, type=click.Choice(["dataflow", "profile"]), help="Turn evidence off; repeatable."
)


@click.group(cls=LazyGroup, built_in={"synthesize": "prismadv.cli.synthesize:synthesize"}, added="prismadv.benchmarks")
def bench() -> None:
    """Measure the quality of generated suites."""


@bench.command()
@path_argument
@dataset_option
@run_option
@model_option
@click.option("--replay", metavar="MODEL", help="Take this model's recorded constraints as the model's candidates.")
@_without_option
@click.option(
    "--baseline",
    "baselines",
    multiple=True,
    type=click.Choice(["deequ", "prompt"]),
    help="Also score Deequ's suggestions (needs Spark) or a single prompt (needs --model); repeatable.",
)
def eid(path: Path, names: tuple[str, ...], model: str | None, baselines: tuple[str, ...], **evidence: Any) -> None:
    """Score EIDBench in a clone of the paper's repository, or what `bench synthesize` wrote."""
    from prismadv.research.bench.baselines import by_deequ, by_one_prompt
    from prismadv.research.bench.eid import Generate, score_eid
    from prismadv.research.bench.eid_cases import find_datasets
    from prismadv.research.bench.generator import Generator
    from prismadv.research.bench.manifest import read_manifest

    if model and evidence["replay"]:
        raise click.UsageError("give --model or --replay, not both")
    if "prompt" in baselines and not model:
        raise click.UsageError("--baseline prompt needs --model")
    generator = Generator(**evidence)
    datasets, manifest = find_datasets(path, names), read_manifest(path)
    methods: dict[str, Generate] = {"deequ": partial(by_deequ, say)} if "deequ" in baselines else {}
    if "prompt" in baselines and model:
        methods["prompt"] = partial(by_one_prompt, load_connection(model), say)
    # Baselines go first, so that a missing Spark is found before a model is paid for.
    others = {name: score_eid(datasets, method, say, slices=0) for name, method in methods.items()}
    with proposing(model) as proposer:
        scores = score_eid(datasets, replace(generator, model=proposer), say)
    show(*scores.lines(others))
    if manifest is not None:
        click.echo(f"the tasks are {manifest.authorship}, and labelled by execution")


@bench.command()
@path_argument
@model_option
@_without_option
def icd(path: Path, model: str | None, without: tuple[Any, ...]) -> None:
    """Score ICDBench in a clone of the paper's repository."""
    from prismadv.assessment.scores import score_table, trivial_baselines
    from prismadv.generation import generate_suite
    from prismadv.research.bench.icd import WHOLE_SUITE, score_icd

    with proposing(model) as proposer:
        scores = score_icd(path, partial(generate_suite, model=proposer, without=without), say)
    show(*score_table(scores | trivial_baselines(scores[WHOLE_SUITE])))


@bench.command()
@click.argument("cases", type=_FOLDER)
@_repositories_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@click.option("--details", is_flag=True, help="List each wrong verdict, and the checks that fired.")
@click.option("--totals", "only_totals", is_flag=True, help="Say nothing of single consumers, as for a part set aside.")
def consumers(cases: Path, repositories: Path, as_json: bool, details: bool, only_totals: bool) -> None:
    """Score suites for public Kafka consumers on labelled records. Their code is never run."""
    from prismadv.research.bench.consumers import load_cases, score_case, table, totals

    if details and only_totals:
        raise click.UsageError("give --details or --totals, not both")
    loaded = load_cases(cases, repositories)
    scores = [score_case(name, case, repositories) for name, case in loaded.items()]
    shown, labels = [] if only_totals else scores, sorted({case.labels for case in loaded.values()})
    if as_json:
        each = [score.as_json(details) for score in shown]
        click.echo(json.dumps({"labels": labels, "consumers": each, "totals": totals(scores)}))
    else:
        lines = [line for score in shown if details for line in score.details()]
        show(*lines, *table(shown, totals(scores)), f"the records are {' and '.join(labels)}")


@bench.command()
@path_argument
@_repositories_option
@model_option
@click.option("--reserved", is_flag=True, help="Also score the applications that are set aside, in totals only.")
@click.option("--details", is_flag=True, help="List each development batch, and the checks that fired.")
def real(path: Path, repositories: Path, model: str | None, reserved: bool, details: bool) -> None:
    """Score EIDBench-real in a clone of the paper's repository. The applications' code is never run."""
    from prismadv.research.bench.real import trials
    from prismadv.research.bench.real.applications import find_applications

    applications, runs = find_applications(path, reserved), []
    with proposing(model) as proposer:
        for application in applications:
            say(application.name)
            runs.append(trials.run_application(application, repositories, proposer))
    show(*(trials.details(runs) if details else ()), *trials.summary(runs))


@bench.command()
@click.argument("path", type=_FOLDER, default="benchmarks/natural")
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
def natural(path: Path, names: Sequence[str], tasks: Sequence[str], reserved: bool, details: bool, **plan: Any) -> None:
    """Score suites on real, time-ordered data. This runs the tasks in PATH, with your rights."""
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # On batches so small, threads cost more than they save.
    from prismadv.research.bench.natural import trials
    from prismadv.research.bench.natural.datasets import cache_folder

    if reserved and (details or names or tasks):
        raise click.UsageError("--reserved gives totals only, so it takes no --details, --dataset or --task")
    datasets = _natural_datasets(path, names, reserved)
    if unknown := set(tasks) - {task.stem for dataset in datasets for task in dataset.tasks}:
        raise click.UsageError(f"there is no task {min(unknown)!r}")
    rows: dict[str, list[trials.Trial]] = {}
    for dataset in datasets:
        for task in (task for task in dataset.tasks if task.stem in tasks or not tasks):
            if not reserved:
                say(f"{dataset.name}/{task.stem}")
            found = list(trials.run_task(dataset, task, trials.Plan(cache_folder() / "truth", **plan)))
            rows.setdefault(dataset.name, []).extend(found)
            if details:
                rows[f"  {dataset.name}/{task.stem}"] = found
    everything = [trial for dataset in datasets for trial in rows.get(dataset.name, ())]
    table = trials.table(rows if reserved else rows | {"total": everything})
    show(*(trials.details(everything) if details else ()), *table)


@bench.command()
@click.argument("path", type=_FOLDER, default="benchmarks/natural")
@dataset_option
@click.option("--reserved", is_flag=True, help="Score the dataset that is set aside, in totals only.")
@click.option("--details", is_flag=True, help="Score each injection, and count the kinds of drift that were found.")
@click.option("--seed", type=int, default=0, show_default=True, help="Chooses the injections.")
def drift(path: Path, names: tuple[str, ...], reserved: bool, details: bool, seed: int) -> None:
    """Score the detection of drift on real, time-ordered data, in the fields that the tasks in PATH use."""
    from prismadv.research.bench.drift import Trial, cases, table, trials
    from prismadv.research.bench.drift import details as details_of

    if reserved and (details or names):
        raise click.UsageError("--reserved gives totals only, so it takes no --details or --dataset")
    rows: dict[str, list[Trial]] = {}
    for dataset in _natural_datasets(path, names, reserved):
        say(dataset.name)
        rows[dataset.name] = list(trials([cases(dataset, task, seed) for task in dataset.tasks]))
    everything = [trial for found in rows.values() for trial in found]
    show(*(details_of(everything) if details else ()), *table(rows if reserved else rows | {"total": everything}))


def _natural_datasets(path: Path, names: Sequence[str], reserved: bool) -> "list[Dataset]":
    from prismadv.research.bench.natural.datasets import DEVELOPMENT, RESERVED, load_datasets

    if RESERVED in names:
        raise click.UsageError(f"{RESERVED} is set aside; --reserved gives its totals")
    return load_datasets(path, (RESERVED,) if reserved else names or DEVELOPMENT)
