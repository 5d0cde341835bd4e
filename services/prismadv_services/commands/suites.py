"""`prismadv suites`."""

import sys
from pathlib import Path
from typing import Any

import click
import orjson

from prismadv.cli.display import show
from prismadv.errors import PrismaDVError
from prismadv.suites.diff import describe_versions
from prismadv.suites.suite import load_suite, save_suite
from prismadv.suites.wording import printable
from prismadv_services.commands.control import (
    RefusalError,
    add_version_commands,
    ask,
    change,
    describe_policy,
    print_history,
    reading,
)
from prismadv_services.commands.options import broker_option, change_options
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.versioned import VersionError


@click.group()
def suites() -> None:
    """List, compare, pin, roll back and regenerate a task's suites. A version is named by its number or its hash."""


@suites.command("list")
@click.argument("task")
@broker_option
def list_(task: str, broker: str | None) -> None:
    """Every version, oldest first."""
    catalogue = _catalogue(task, broker)
    print_history(catalogue.history(task))
    click.echo(describe_policy(catalogue.live[task].policy))


@suites.command("show")
@click.argument("task")
@click.argument("version", required=False)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Save it here instead.")
@broker_option
def show_(task: str, version: str | None, output: Path | None, broker: str | None) -> None:
    """Print a version as JSON; by default the live one."""
    catalogue = _catalogue(task, broker)
    _, suite = catalogue.find(task, version or catalogue.live[task].version)
    if output:
        save_suite(suite, output)
    else:
        click.echo(orjson.dumps(suite.to_dict(), option=orjson.OPT_INDENT_2).decode())


@suites.command()
@click.argument("names", metavar="[TASK] A B", nargs=-1)
@broker_option
def diff(names: tuple[str, ...], broker: str | None) -> None:
    """Compare two versions of a task or, with no TASK, two files."""
    if len(names) == 2:
        old, new = map(load_suite, names)
    elif len(names) == 3:
        catalogue = _catalogue(names[0], broker)
        old, new = (catalogue.find(names[0], version)[1] for version in names[1:])
    else:
        raise click.UsageError("give a task and two versions, or two files")
    show(*describe_versions(old, new))


add_version_commands(suites, "task")


@suites.command()
@click.argument("tasks", metavar="TASK...", nargs=-1)
@click.option("--all", "every", is_flag=True, help="All of the owner's tasks.")
@click.option("--yes", is_flag=True, help="Publish what is shown without asking.")
@change_options
def regenerate(tasks: tuple[str, ...], every: bool, yes: bool, **sending: Any) -> None:
    """Derive suites again from the stored registrations, as after an upgrade. Shows each diff, and then asks."""
    if every == bool(tasks):
        raise click.UsageError("name tasks, or give --all")
    if every and not (tasks := ask(sending, regenerate="look").tasks):
        click.echo("this owner has no task")
    if failed := [task for task in dict.fromkeys(tasks) if not _regenerate(task, yes, sending)]:
        raise PrismaDVError(printable(f"not regenerated: {', '.join(failed)}"))


def _regenerate(task: str, yes: bool, sending: dict[str, Any]) -> bool:
    """False if the generator refused, which does not stop the other tasks."""
    try:
        found = ask(sending, task=task, regenerate="look").regeneration
        if found is None or found.version == found.parent:
            click.echo(f"{task}: the suite is up to date")
            return True
        show(f"{task}: {found.parent} -> {found.version}", *(f"  {line}" for line in found.changes))
        if yes or _confirmed(f"Publish this suite for {task}?"):
            change(sending, task=task, regenerate=found.model_copy(update={"changes": ()}))
        else:
            click.echo(f"{task}: nothing is published")
    except RefusalError as error:
        click.echo(printable(f"{task}: {error}"), err=True)
        return False
    return True


def _confirmed(question: str) -> bool:
    """With no input to read, as in a pipeline, the answer is no."""
    click.echo(f"{question} [y/N] ", nl=False)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        click.echo()
    return answer.strip().lower() in ("y", "yes")


def _catalogue(task: str, broker: str | None) -> Catalogue:
    with reading(Catalogue, broker) as catalogue:
        if task not in catalogue.live:
            raise VersionError(printable(f"no task {task} is registered"))
        return catalogue
