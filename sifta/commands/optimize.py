"""`prismadv optimize`."""

from pathlib import Path

import click

from prismadv.cli.display import say
from prismadv.cli.evidence_options import (
    load_connection,
    load_model,
    model_option,
    probe_seconds_option,
    probed,
    run_option,
)
from prismadv.cli.options import StatedInput, input_options, root_option
from prismadv.cli.samples import read_samples
from prismadv.errors import InputError
from prismadv.evidence.task import load_task
from sifta.commands.search_options import budget_option, max_calls_option, proposer_option


@click.command()
@click.argument("task_files", metavar="TASK...", nargs=-1, required=True)
@click.option("--sample", required=True, metavar="FILE", help="Rows on which the tasks work.")
@click.option(
    "--outcomes",
    required=True,
    multiple=True,
    metavar="FILE",
    help="A CSV file with the columns batch and outcome. Give one for each task, in the same order.",
)
@click.option("-o", "--output", required=True, metavar="PROMPTS", help="Where to write the prompts that won.")
@model_option
@proposer_option
@budget_option
@max_calls_option
@run_option
@probe_seconds_option
@root_option
@input_options
def optimize(
    task_files: tuple[str, ...],
    sample: str,
    outcomes: tuple[str, ...],
    output: str,
    model: str | None,
    proposer_model: str | None,
    budget: int,
    max_calls: int,
    run: str | None,
    probe_seconds: float | None,
    root: str | None,
    stated: StatedInput,
) -> None:
    """Tune a model's prompts on the outcomes of a dataset's tasks."""
    from prismadv.generation.evidence import gather
    from prismadv.model import save_prompts
    from sifta.outcomes import read_outcomes
    from sifta.prompts import Case, SiftaSettings, retrain

    if len(outcomes) != len(task_files):
        raise click.UsageError(f"give --outcomes once for each task: {len(task_files)}, not {len(outcomes)}")
    if (student := load_model(model)) is None:
        raise click.UsageError("give --model; without one, `prismadv calibrate` learns from outcomes")
    _check_output(Path(output))
    proposer = None if proposer_model is None else load_connection(proposer_model)
    [given] = read_samples({"sample": Path(sample)}, stated.options())
    cases = []
    for task_file, outcomes_file in zip(task_files, outcomes, strict=True):
        task, observed = load_task(task_file, root=root), read_outcomes(Path(outcomes_file), given.table.options)
        probes = probed(Path(task_file), task, [given], run, probe_seconds, named=False)
        cases.append(Case(gather(task, given.table, probes.get(given.name)), observed))
    try:
        retrained = retrain(cases, student, proposer, SiftaSettings(budget=budget, max_calls=max_calls), say)
    finally:
        for name, used in ((model, student), (proposer_model, proposer)):
            if used is not None:
                say(f"{name}: {used.usage}")
    save_prompts(retrained.prompts, output)
    click.echo(f"{output}: {retrained.summary}")


def _check_output(file: Path) -> None:
    """Before any call is paid for. A file that holds no prompts is refused, not overwritten."""
    from prismadv.model import load_prompts

    if file.is_dir() or not file.parent.is_dir():
        raise InputError(f"cannot write {file}: it must be a file in a folder that exists")
    if file.is_file() and file.stat().st_size:
        load_prompts(file)
