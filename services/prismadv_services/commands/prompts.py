"""`prismadv prompts`."""

from difflib import unified_diff
from typing import Any

import click

from prismadv.model.prompts import ALL_MODULES, default_prompts
from prismadv.suites.wording import printable
from prismadv_services.commands.control import broker_option, change, change_options, print_history, reading


@click.group()
def prompts() -> None:
    """List, compare, pin and roll back the prompts of a source's tasks."""


@prompts.command("list")
@click.argument("source")
@broker_option
def list_(source: str, broker: str | None) -> None:
    """Every version, oldest first."""
    from prismadv_services.kafka.catalogue import PromptCatalogue

    with reading(PromptCatalogue, broker) as catalogue:
        if history := catalogue.history(source):
            print_history([*history])
        else:
            click.echo(printable(f"{source} has no prompts of its own; the defaults are {default_prompts().version}"))


@prompts.command()
@click.argument("source")
@click.argument("old", metavar="[A]", default="previous")
@click.argument("new", metavar="[B]", required=False)
@broker_option
def diff(source: str, old: str, new: str | None, broker: str | None) -> None:
    """Compare two versions, named by number or hash; by default the previous and the live one."""
    from prismadv_services.kafka.catalogue import PromptCatalogue

    with reading(PromptCatalogue, broker) as catalogue:
        before = catalogue.find(source, old)[1].instruction
        after = (catalogue.find(source, new)[1] if new else catalogue.live_prompts(source)).instruction
    lines = [
        line
        for name in ALL_MODULES
        for line in unified_diff(before(name).splitlines(), after(name).splitlines(), name, name, lineterm="")
    ]
    for line in lines or ["the prompts are the same"]:
        click.echo(printable(line))


@prompts.command()
@click.argument("source")
@change_options
def pin(source: str, **sending: Any) -> None:
    """Keep the live version, whatever is learned."""
    change(sending, source=source, pinned=True)


@prompts.command()
@click.argument("source")
@change_options
def unpin(source: str, **sending: Any) -> None:
    """Let what is learned replace the live version again."""
    change(sending, source=source, pinned=False)


@prompts.command()
@click.argument("source")
@click.argument("version", default="previous")
@change_options
def rollback(source: str, version: str, **sending: Any) -> None:
    """Make an earlier version live, and pin it; by default the previous one."""
    change(sending, source=source, rollback=version)
