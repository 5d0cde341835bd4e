"""`prismadv bench sifta`."""

from pathlib import Path

import click

from prismadv.cli.bench import dataset_option, path_argument
from prismadv.cli.display import say
from prismadv.cli.evidence_options import load_connection, load_model, model_option, run_option
from sifta.commands.search_options import budget_option, max_calls_option, proposer_option


@click.command()
@path_argument
@dataset_option
@run_option
@model_option
@proposer_option
@budget_option
@max_calls_option
@click.option("--splits", type=click.IntRange(1), default=2, show_default=True, help="Random splits to pool.")
def sifta(
    path: Path,
    names: tuple[str, ...],
    run: str | None,
    model: str | None,
    proposer_model: str | None,
    budget: int,
    max_calls: int,
    splits: int,
) -> None:
    """Compare untuned prompts, SIFTA, GEPA and calibration on EIDBench."""
    from prismadv.assessment.scores import score_table
    from prismadv.research.bench.eid_cases import find_datasets
    from sifta.bench import Comparison
    from sifta.prompts import SiftaSettings

    if proposer_model and not model:
        raise click.UsageError("--proposer-model needs --model")
    student, proposer = load_model(model), None if proposer_model is None else load_connection(proposer_model)
    comparison = Comparison(SiftaSettings(budget=budget, max_calls=max_calls), student, proposer, run, say)
    for scenario, rows in comparison.score(find_datasets(path, names), splits).items():
        click.echo("\n".join([f"{scenario}:", *score_table(rows), ""]))
    if student is None:
        click.echo("untuned prompts, SIFTA and GEPA need a model: give --model")
    for name, used in ((model, student), (proposer_model, proposer)):
        if used is not None:
            say(f"{name}: {used.usage}")
