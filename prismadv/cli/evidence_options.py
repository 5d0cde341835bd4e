"""Options that add probes or a model to generation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, cast

import click

from prismadv.cli.display import say

if TYPE_CHECKING:
    from prismadv.generation.candidates import Candidate
    from prismadv.generation.evidence import Evidence, Proposal, Proposer
    from prismadv.probing.report import ProbeReport
    from prismadv.tables import Table
    from prismadv.task import Task

run_option = click.option(
    "--run",
    metavar="COMMAND",
    help="RUNS THE TASK'S CODE on changed copies of the sample. Takes {task}, {batch}, {input} and {output}.",
)
probe_seconds_option = click.option(
    "--probe-seconds", type=click.FloatRange(1), default=25, show_default=True, help="The time budget of --run."
)
model_option = click.option("--model", metavar="NAME", help="A language model to consult, such as openai/gpt-5.")


@contextmanager
def proposing(model: str | None) -> Iterator["Proposer | None"]:
    """The model's proposer, if one is named; what it cost is reported afterwards."""
    if model is None:
        yield None
        return
    from prismadv.model import ModelProposer, ModelSettings

    proposer = ModelProposer(ModelSettings.load(name=model))
    used = []

    def propose(evidence: "Evidence", rules: Sequence["Candidate"]) -> "Proposal":
        # The call budget is for one task.
        used.append(proposer.renewed())
        return cast("Proposal", used[-1](evidence, rules))

    yield propose
    for one in used:
        say(f"{model}: {one.usage}")


def probed(
    task_file: Path, task: "Task", sample_file: Path, sample: "Table", command: str | None, seconds: float
) -> "ProbeReport | None":
    if command is None:
        return None
    from prismadv.probing import probe

    say(f"running {task.file} on changed copies of the sample, with your rights, for up to {seconds:g} s")
    return probe(task_file, task, sample_file, sample, command, seconds)
