"""`prismadv bench`."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from prismadv.cli.display import say
from prismadv.cli.evidence_options import model_option, proposing, run_option
from prismadv.cli.groups import LazyGroup
from prismadv.suites.wording import printable

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
path_argument = click.argument("path", type=_FOLDER)
dataset_option = click.option("--dataset", "names", multiple=True, metavar="NAME", help="Only this one; repeatable.")
repositories_option = click.option(
    "--repositories", required=True, type=_FOLDER, help="Holds each checkout at OWNER/NAME."
)
_without_option = click.option(
    "--without", multiple=True, type=click.Choice(["dataflow", "profile"]), help="Turn evidence off; repeatable."
)


@click.group(
    cls=LazyGroup,
    built_in={
        "drift": "prismadv.cli.bench_drift:drift",
        "natural": "prismadv.cli.bench_natural:natural",
        "real": "prismadv.cli.bench_real:real",
        "synthesize": "prismadv.cli.synthesize:synthesize",
    },
    added="prismadv.benchmarks",
)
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
def eid(
    path: Path,
    names: tuple[str, ...],
    run: str | None,
    model: str | None,
    replay: str | None,
    without: tuple[Any, ...],
    baselines: tuple[str, ...],
) -> None:
    """Score EIDBench in a clone of the paper's repository, or what `bench synthesize` wrote."""
    from prismadv.research.bench.baselines import DeequBaseline, PromptBaseline
    from prismadv.research.bench.eid import Generate, score_eid
    from prismadv.research.bench.eid_cases import find_datasets
    from prismadv.research.bench.generator import Generator
    from prismadv.research.bench.manifest import read_manifest

    if model and replay:
        raise click.UsageError("give --model or --replay, not both")
    if "prompt" in baselines and not model:
        raise click.UsageError("--baseline prompt needs --model")
    generator = Generator(run, None, replay, without)
    datasets, manifest = find_datasets(path, names), read_manifest(path)
    methods: dict[str, Generate] = {"deequ": DeequBaseline(say)} if "deequ" in baselines else {}
    if "prompt" in baselines:
        from prismadv.model import Connection, ModelSettings

        methods["prompt"] = PromptBaseline(Connection(ModelSettings.load(name=model)), say)
    # Baselines go first, so that a missing Spark is found before a model is paid for.
    others = {name: score_eid(datasets, method, say, slices=0) for name, method in methods.items()}
    with proposing(model) as proposer:
        scores = score_eid(datasets, replace(generator, model=proposer), say)
    click.echo("\n".join(scores.lines(others)))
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
    click.echo("\n".join(score_table(scores | trivial_baselines(scores[WHOLE_SUITE]))))


@bench.command()
@click.argument("cases", type=_FOLDER)
@repositories_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@click.option("--details", is_flag=True, help="List each wrong verdict, and the checks that fired.")
@click.option("--totals", "only_totals", is_flag=True, help="Say nothing of single consumers, as for a part set aside.")
def consumers(cases: Path, repositories: Path, as_json: bool, details: bool, only_totals: bool) -> None:
    """Score suites for public Kafka consumers on labelled records. Their code is never run."""
    from prismadv.research.bench import consumer_scores
    from prismadv.research.bench.consumers import load_cases, score_case

    if details and only_totals:
        raise click.UsageError("give --details or --totals, not both")
    loaded = load_cases(cases, repositories)
    scores = [score_case(name, case, repositories) for name, case in loaded.items()]
    shown, totals = [] if only_totals else scores, consumer_scores.totals(scores)
    labels = sorted({case.labels for case in loaded.values()})
    if as_json:
        each = [score.model_dump(exclude=None if details else {"mistakes"}) for score in shown]
        summed = {total.name: total.model_dump(exclude={"name"}) for total in totals}
        click.echo(json.dumps({"labels": labels, "consumers": each, "totals": summed}))
        return
    lines = [line for score in shown if details for line in consumer_scores.details(score)]
    lines += [*consumer_scores.table([*shown, *totals]), f"the records are {' and '.join(labels)}"]
    click.echo("\n".join(map(printable, lines)))
