"""`prismadv register`."""

from pathlib import Path
from typing import Any

import click

from prismadv.cli.display import show, warn_if_blind
from prismadv.cli.options import strict_option
from prismadv.stream.events import Policy
from prismadv.suites.coverage import summarise
from prismadv.suites.suite import save_suite
from prismadv_services.commands.control import acting_owner, how_to_consume, stated_policy
from prismadv_services.commands.options import (
    MODE,
    broker_option,
    delivery_option,
    owner_option,
    policy_options,
    seconds_option,
    task_options,
)
from prismadv_services.storage.location import StorageSettings
from prismadv_services.tasks.registration import RegistrationError


@click.command()
@click.argument("task_file", metavar="TASK", type=click.Path(path_type=Path))
@click.option("--source", required=True, metavar="TOPIC", help="The topic that the task consumes.")
@click.option("--group", help="The task's consumer group, for `status`, the sample, and where a shared task begins.")
@owner_option
@click.option("--mode", type=MODE, help="Use shadow for a first run. Default: the task's present mode, or enforce.")
@delivery_option
@policy_options
@broker_option
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Also save the live suite here.")
@seconds_option("--wait", 0, 120, "How long to wait for the generator's answer; 0 only sends.")
@strict_option
@task_options
def register(
    task_file: Path,
    source: str,
    group: str | None,
    owner: str | None,
    mode: str | None,
    delivery: str | None,
    policy: dict[str, Any],
    broker: str | None,
    output: Path | None,
    wait: int,
    strict: bool,
    **given: Any,
) -> None:
    """Send a task's code and a sample to the generator, which publishes the suite that gates it.

    TASK may also be a schema, or a suite that is to go live as it is.
    """
    from prismadv_services.commands.registering import Registrar, TaskOptions, submit

    options = TaskOptions(**given)
    if (output or strict) and not wait:
        raise click.UsageError(f"{'-o' if output else '--strict'} needs the generator's answer, so --wait cannot be 0")
    if output and output.resolve() in (file.resolve() for file in (task_file, *options.files(source).values()) if file):
        raise RegistrationError(f"-o would overwrite {output}")
    settings = StorageSettings.load(broker=broker)
    owner = acting_owner(settings, owner)
    policy = stated_policy(mode=mode, delivery=delivery, **policy)
    task, registrar = options.load(task_file), Registrar(settings, owner, source, group)
    request = registrar.build(task_file, task, options, policy, strict)
    if delivery == "shared" and group:
        request = request.model_copy(update={"start": registrar.start(task.name)})
    if (answer := submit(settings, owner, request, wait)) is None or (suite := answer.suite) is None:
        return
    if answer.status == "refused":
        click.echo(f"{task.name}: nothing is published or changed, because of --strict")
    if coverage := summarise(suite):
        show(coverage.line)
    if answer.status == "refused":
        warn_if_blind(suite)
        click.get_current_context().exit(1)
    usage = how_to_consume(settings.topics, task.name, source, answer.policy or Policy())
    show(*(f"note: {note}" for note in suite.notes), usage)
    if delivery == "shared":
        click.echo(f"{settings.topics.gated(task.name)} gets only the records that are released from quarantine.")
    warn_if_blind(suite)
    if output:
        save_suite(suite, output)
