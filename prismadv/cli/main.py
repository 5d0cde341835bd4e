"""The `prismadv` command."""

import sys

import click

from prismadv.cli.groups import LazyGroup
from prismadv.errors import PrismaDVError

_BUILT_IN = {
    "backtest": "prismadv.cli.backtest:backtest",
    "bench": "prismadv.cli.bench:bench",
    "corrupt": "prismadv.cli.corrupt:corrupt",
    "export": "prismadv.cli.export:export",
    "generate": "prismadv.cli.generate:generate",
    "import": "prismadv.cli.import_:import_",
    "report": "prismadv.cli.report:report",
    "validate": "prismadv.cli.validate:validate",
}


class _Root(LazyGroup):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except PrismaDVError as error:
            click.echo(f"prismadv: {' '.join(str(error).splitlines())}", err=True)
            ctx.exit(2)


@click.group(
    cls=_Root, built_in=_BUILT_IN, added="prismadv.commands", context_settings={"help_option_names": ["-h", "--help"]}
)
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
