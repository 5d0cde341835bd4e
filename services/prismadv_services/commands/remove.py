"""`prismadv remove`."""

import re
from typing import Any

import click

from prismadv.cli.display import say, show
from prismadv.documents import NAME_PATTERN
from prismadv_services.adoption.removal import remove_task
from prismadv_services.commands.control import acting_owner
from prismadv_services.commands.options import change_options
from prismadv_services.gate_settings import ValidatorSettings


@click.command()
@click.argument("task")
@click.option(
    "--parked",
    type=click.Choice(["drain", "keep", "discard"]),
    help="What becomes of parked or waiting records, if any. drain delivers unchecked what cannot be checked.",
)
@click.option("--delete-topics", is_flag=True, help="Also delete the task's topics, and decisions that no task needs.")
@click.option("--delete-sample", is_flag=True, help="Also delete its stored sample, unless another task uses it.")
@click.option("--force", is_flag=True, help="Go on although it is being read, or unread records would be deleted.")
@change_options
def remove(task: str, owner: str | None, broker: str | None, wait: int, **choices: Any) -> None:
    """Stop gating a task. Run it again to finish a removal that was interrupted, or to delete more."""
    if not re.fullmatch(NAME_PATTERN, task):
        raise click.UsageError(f"{task!r} cannot name a task")
    settings = ValidatorSettings.load(broker=broker)
    removed = remove_task(settings, acting_owner(settings, owner), task, seconds=wait, **choices)
    show(*removed.done)
    for line in removed.warnings:
        say(f"warning: {line}")
