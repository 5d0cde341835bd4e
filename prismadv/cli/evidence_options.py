"""Options that add probes or a model to generation."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from prismadv.cli.display import say
from prismadv.cli.options import Command
from prismadv.evidence.probing import SECONDS_ON_FILES, SECONDS_THROUGH_KAFKA, default_seconds, probe
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.probing.report import ProbeReport
from prismadv.evidence.task import Task

if TYPE_CHECKING:
    from prismadv.generation.evidence import Proposer
    from prismadv.model import Connection, ModelProposer

_PROMPTS_FILE = "prismadv.prompts_file"
_SCHEMA_FILE = "prismadv.schema_file"

run_option = click.option(
    "--run",
    metavar="COMMAND",
    help="RUNS THE TASK'S CODE on changed copies of the sample. Takes {task}, {batch}, {input}, {output} and "
    "a table's {NAME}; for a Kafka consumer, {broker}, {topic}, {output_topic}, {dead_letter_topic} and {registry}.",
)
schema_option = click.option(
    "--schema",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    expose_value=False,
    callback=lambda context, _, file: context.meta.update({_SCHEMA_FILE: file}),
    help="For --run with {registry}: the Avro, Protobuf or JSON schema in which records are written.",
)


def probe_seconds_option(command: Command) -> Command:
    """Adds the parameter `probe_seconds`, and `--schema`, which `writer_schema` finds in the command's context."""
    return click.option(
        "--probe-seconds",
        type=click.FloatRange(1),
        help=f"The time budget of --run.  [default: {SECONDS_ON_FILES}, or {SECONDS_THROUGH_KAFKA} with {{broker}}]",
    )(schema_option(command))


def writer_schema() -> Path | None:
    context = click.get_current_context(silent=True)
    return context.meta.get(_SCHEMA_FILE) if context else None


def model_option(command: Command) -> Command:
    """Adds the parameter `model`, and `--prompts`, which `load_model` finds in the command's context."""
    command = click.option(
        "--prompts",
        metavar="FILE",
        expose_value=False,
        callback=lambda context, _, file: context.meta.update({_PROMPTS_FILE: file}),
        help="The model's prompts, as `prismadv optimize` writes them.",
    )(command)
    return click.option("--model", metavar="NAME", help="A language model to consult, such as openai/gpt-5.")(command)


def load_model(model: str | None) -> "ModelProposer | None":
    context = click.get_current_context(silent=True)
    file = context.meta.get(_PROMPTS_FILE) if context else None
    if model is None:
        if file is not None:
            raise click.UsageError("--prompts needs --model")
        return None
    from prismadv.model import ModelProposer, ModelSettings, load_prompts

    return ModelProposer(ModelSettings.load(name=model), None if file is None else load_prompts(file))


def load_connection(model: str) -> "Connection":
    from prismadv.model import Connection, ModelSettings

    return Connection(ModelSettings.load(name=model))


@contextmanager
def proposing(model: str | None) -> Iterator["Proposer | None"]:
    """The model's proposer, if one is named; what it cost is reported afterwards."""
    if (proposer := load_model(model)) is None:
        yield None
        return
    used = []

    def propose(*evidence: Any) -> Any:
        # The call budget is for one task.
        used.append(proposer.renewed())
        return used[-1](*evidence)

    yield propose
    for one in used:
        say(f"{model}: {one.usage}")


def probed(
    file: Path, task: Task, samples: Sequence[NamedSample], command: str | None, seconds: float | None, named: bool
) -> dict[str, ProbeReport]:
    """By table, and empty with no command. Unless the samples are `named`, there is just one."""
    schema = writer_schema()
    if command is None:
        if schema is not None:
            raise click.UsageError("--schema needs --run")
        return {}
    from prismadv.evidence.probing.several_tables import probe_tables

    seconds = seconds or default_seconds(command)
    say(f"running {task.file} on changed copies of the sample, with your rights, for up to {seconds:g} s")
    try:
        if named:
            return probe_tables(file, task, samples, command, seconds, schema=schema, progress=_show_status)
        [(name, _, path, table)] = samples
        return {name: probe(file, task, path, table, command, seconds, schema=schema, progress=_show_status)}
    finally:
        _show_status("")


def _show_status(text: str) -> None:
    """One line that is rewritten, on a terminal alone."""
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{text[: shutil.get_terminal_size().columns - 1]}", err=True, nl=False)
