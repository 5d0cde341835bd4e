"""Options that the commands which read a task or a data file share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import click

from prismadv.suites.suite import InputOptions

Command = TypeVar("Command", bound=Callable[..., Any])


root_option = click.option(
    "--root", metavar="DIR", help="The application's folder; no file outside it is read.  [default: from the imports]"
)
entry_option = click.option(
    "--entry",
    "entries",
    metavar="MODULE:FUNCTION",
    multiple=True,
    help="A function or Class.method that gets a record; repeatable. For a schema, the record's type.",
)

strict_option = click.option("--strict", is_flag=True, help="Exit 1 if the suite is blind: empty, or mostly lost.")


class StatedInput(NamedTuple):
    """What the command line says of how a text file is read."""

    separator: str | None
    encoding: str | None
    nulls: tuple[str, ...]

    def options(self, defaults: InputOptions | None = None) -> InputOptions:
        stated = {name: value for name, value in self._asdict().items() if value}
        return (defaults or InputOptions()).model_copy(update=stated)


def input_options(command: Command) -> Command:
    """Adds the parameter `stated`, a `StatedInput`."""

    @click.option("--separator", metavar="CHAR", callback=_separator, help=r"The CSV separator; \t is a tab.")
    @click.option("--encoding", metavar="NAME", help="The encoding of a text file, such as cp1252 or utf-16.")
    @click.option(
        "--null", "nulls", metavar="TEXT", multiple=True, help="A spelling of a missing value in CSV; repeatable."
    )
    @wraps(command)
    def with_stated(separator: str | None, encoding: str | None, nulls: tuple[str, ...], **others: Any) -> Any:
        return command(stated=StatedInput(separator, encoding, nulls), **others)

    return cast(Command, with_stated)


def _separator(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    value = "\t" if value in (r"\t", "tab") else value
    if value is not None and len(value) != 1:
        raise click.BadParameter("give one character")
    return value
