"""`prismadv mode`."""

from typing import Any

import click

from prismadv_services.commands.control import MODE, audit_option, change, change_options, stated_policy


@click.command()
@click.argument("task")
@click.argument("wanted", metavar="off|shadow|enforce", type=MODE)
@audit_option
@change_options
def mode(task: str, wanted: str, audit: float | None, **sending: Any) -> None:
    """Set whether the gate ignores a task's suite, only records its verdicts, or enforces them."""
    change(sending, task=task, policy=stated_policy(mode=wanted, audit_share=audit))
