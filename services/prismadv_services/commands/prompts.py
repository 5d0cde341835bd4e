"""`prismadv prompts`."""

from difflib import unified_diff

import click

from prismadv.cli.display import show
from prismadv.model.prompts import ALL_MODULES, default_prompts
from prismadv_services.commands.control import add_version_commands, print_history, reading
from prismadv_services.commands.options import broker_option
from prismadv_services.kafka.catalogue import PromptCatalogue


@click.group()
def prompts() -> None:
    """List, compare, pin and roll back the prompts of a source's tasks."""


@prompts.command("list")
@click.argument("source")
@broker_option
def list_(source: str, broker: str | None) -> None:
    """Every version, oldest first."""
    with reading(PromptCatalogue, broker) as catalogue:
        if history := catalogue.history(source):
            print_history(history)
        else:
            show(f"{source} has no prompts of its own; the defaults are {default_prompts().version}")


@prompts.command()
@click.argument("source")
@click.argument("old", metavar="[A]", default="previous")
@click.argument("new", metavar="[B]", required=False)
@broker_option
def diff(source: str, old: str, new: str | None, broker: str | None) -> None:
    """Compare two versions, named by number or hash; by default the previous and the live one."""
    with reading(PromptCatalogue, broker) as catalogue:
        before = catalogue.find(source, old)[1].instruction
        after = (catalogue.find(source, new)[1] if new else catalogue.live_prompts(source)).instruction
    lines = [
        line
        for name in ALL_MODULES
        for line in unified_diff(before(name).splitlines(), after(name).splitlines(), name, name, lineterm="")
    ]
    show(*lines or ["the prompts are the same"])


add_version_commands(prompts, "source")
