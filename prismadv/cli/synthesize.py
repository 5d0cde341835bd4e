"""`prismadv bench synthesize`."""

import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import click

from prismadv.cli.display import say, show
from prismadv.cli.options import StatedInput, input_options

_path = click.Path(path_type=Path)


@click.command()
@click.argument("table", type=_path)
@click.option("-o", "--output", required=True, metavar="DIR", type=_path, help="A new or empty folder.")
@click.option("--model", metavar="NAME", help="The language model that writes the tasks.")
@click.option("--run-model-code", is_flag=True, help="Allow the model's code to RUN WITH YOUR RIGHTS, unreviewed.")
@click.option("--count", type=click.IntRange(1, 100), default=10, show_default=True, help="Tasks to ask the model for.")
@click.option("--task", "files", multiple=True, metavar="FILE", type=_path, help="A task of your own; repeatable.")
@click.option(
    "--run",
    metavar="COMMAND",
    help="RUNS THE TASKS. Takes {task}, {batch}, {input} and {output}.  [default with --model: this Python]",
)
@click.option("--batches", type=click.IntRange(1, 1000), default=25, show_default=True, help="Faulty batches to make.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True, help="For the split and faults.")
@click.option("--timeout", type=click.IntRange(1, 3600), default=60, show_default=True, help="Seconds for one run.")
@input_options
def synthesize(
    output: Path, model: str | None, run_model_code: bool, run: str | None, stated: StatedInput, **recipe: Any
) -> None:
    """Build a benchmark for `bench eid` from a table, with a model's tasks or your own."""
    if bool(model) == bool(recipe["files"]):
        raise click.UsageError("give either --model with --run-model-code, or --task with --run")
    if model and not run_model_code:
        raise click.UsageError("this runs the model's code with your rights: allow that with --run-model-code")
    if recipe["files"] and not run:
        raise click.UsageError("--task needs --run, such as --run 'python {task} {batch}'")
    from prismadv.evidence.probing.runner import TaskRunner
    from prismadv.model import ModelSettings
    from prismadv.research.synthesis.benchmark import Recipe, synthesize_benchmark

    command = run or shlex.quote(sys.executable) + " {task} --input {input} --output {output}"
    if model:
        TaskRunner(command, Path("task.py"), recipe["table"].name)  # Refuses a bad command before any call.
    settings = ModelSettings.load(name=model) if model else None
    manifest = synthesize_benchmark(Recipe(command, settings, stated.options(), **recipe), output, say)
    statuses = Counter(task.status for task in manifest.tasks)
    kept = len(manifest.tasks) - statuses["discarded"]
    harmful = sum(len(batch.harms) for batch in manifest.batches)
    show(
        f"{output}: {kept} {manifest.authorship} task{'s' * (kept != 1)} ({statuses['repaired']} repaired, "
        f"{statuses['discarded']} more discarded); {harmful} of {kept * len(manifest.batches)} labels say harmful"
    )
