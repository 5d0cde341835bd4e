"""The `prismadv` command. Subcommands are imported only when called, which keeps start-up short."""

import sys
from importlib import import_module
from importlib.metadata import entry_points
from typing import cast

import click

from prismadv.errors import PrismaDVError

_BUILT_IN = {
    "export": "prismadv.cli.export:export",
    "generate": "prismadv.cli.generate:generate",
    "import": "prismadv.cli.import_:import_",
    "validate": "prismadv.cli.validate:validate",
}


def _added_commands() -> dict[str, str]:
    return {entry.name: entry.value for entry in entry_points(group="prismadv.commands")}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_BUILT_IN | _added_commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        target = _BUILT_IN.get(cmd_name) or _added_commands().get(cmd_name)
        if target is None:
            return None
        module, attribute = target.split(":")
        return cast(click.Command, getattr(import_module(module), attribute))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except PrismaDVError as error:
            click.echo(f"prismadv: {' '.join(str(error).splitlines())}", err=True)
            ctx.exit(2)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="prismadv")
def cli() -> None:
    """A task-aware data gate for Kafka: it holds back only the batches that would break a consumer."""


def main() -> None:
    try:
        cli(prog_name="prismadv")
    except Exception:
        # Python's own exit status would be 1, which means "rejected".
        sys.excepthook(*sys.exc_info())
        sys.exit(2)
