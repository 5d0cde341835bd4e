"""Options of the commands that search for prompts."""

import click

proposer_option = click.option(
    "--proposer-model", metavar="NAME", help="The model that rewrites the prompts.  [default: --model]"
)
budget_option = click.option(
    "--budget", type=click.IntRange(0), default=15, show_default=True, help="The most proposals to try."
)
max_calls_option = click.option(
    "--max-calls", type=click.IntRange(0), default=3000, show_default=True, help="The most requests of a search."
)
