"""`prismadv adopt`."""

from pathlib import Path
from typing import Any

import click

from prismadv.cli.display import show
from prismadv.stream.events import LiveSuite
from prismadv.suites.suite import Suite
from prismadv_services.adoption.groups import AdoptionError, Group
from prismadv_services.adoption.moving import Reset, Route
from prismadv_services.commands.control import acting_owner, describe_policy, reading, stated_policy
from prismadv_services.commands.options import (
    change_options,
    delivery_option,
    inference_options,
    seconds_option,
    task_options,
)
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.logs import open_logs

# Seen with librdkafka 2.16. Every gated topic has transaction markers, whether or not its source does.
_CLOSING = (
    "If the consumer uses librdkafka, as confluent-kafka does, check that it sets enable.auto.commit=false or "
    "enable.auto.offset.store=false. With the defaults it can skip unread records of a gated topic when it closes."
)


@click.command()
@click.argument("task")
@click.option("--source", metavar="TOPIC", help="The topic that the task consumes.")
@click.option("--group", help="The task's consumer group.")
@delivery_option
@click.option("--back", is_flag=True, help="Move the group back to the source. TASK is then the task's name.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option(
    "--uncommitted",
    type=click.Choice(["earliest", "latest"]),
    help="The consumer's auto.offset.reset, for a partition on which the group has committed nothing.",
)
@click.option("--force", is_flag=True, help="Move the group even if records would be lost or repeated.")
@seconds_option("--move-wait", 0, 600, "How long to wait for the gate to catch up and for the group to stop.")
@inference_options
@change_options
@task_options
def adopt(
    task: str,
    source: str | None,
    group: str | None,
    delivery: str | None,
    back: bool,
    dry_run: bool,
    uncommitted: Reset | None,
    force: bool,
    move_wait: int,
    policy: dict[str, Any],
    owner: str | None,
    broker: str | None,
    wait: int,
    **given: Any,
) -> None:
    """Put a running consumer behind the gate, with no record lost or repeated. It is safe to run again."""
    from prismadv_services.commands.adopting import Adoption, refuse_if_blind
    from prismadv_services.commands.registering import TaskOptions

    if not back and not (source and group):
        raise click.UsageError("give the consumer's topic with --source, and its group with --group")
    options, settings = TaskOptions(**given), ValidatorSettings.load(broker=broker)
    owner, stated = acting_owner(settings, owner), stated_policy(delivery=delivery, **policy)
    if back and stated:
        raise click.UsageError("--back changes no policy: use `prismadv mode`")
    # No task's name has a dot, so on the way back this is the file that was adopted.
    code = options.load(Path(task)) if not back or "." in task else None
    name = code.name if code else options.name or task
    live, suite = _live(name, broker)
    if live and source not in (None, live.source):
        raise AdoptionError(f"the task {name} is registered on {live.source}: choose another name with --name")
    if back and live is None:
        raise AdoptionError(f"no task is named {name}")
    if live:
        source, group = live.source, group or live.group
    if not (source and group):
        raise AdoptionError(f"the task {name} was registered without a group: give it with --group")
    if live and delivery not in (None, live.policy.delivery):
        raise AdoptionError(f"the task {name} has another delivery: move it with `prismadv mode {name} --delivery`")
    gated, is_shared = settings.topics.gated(name), (live.policy.delivery if live else delivery) == "shared"
    with open_logs(settings, owner) as logs:
        logs.bounds(gated if back else source)
        ends = (gated, source) if back else (source, gated)
        route = Route(logs, Group(settings.cluster, group), *ends, uncommitted, force)
        if not is_shared and route.is_done():
            show(f"The group {group} is on {route.destination} already.")
            if live and live.policy.changed(stated) != live.policy:
                show("Its policy stays as it is: change it with `prismadv mode`.")
            return
        adoption = Adoption(settings, route, owner, dry_run, stated, is_shared)
        if code and not back:
            # A task that is a suite has that suite's version for its own.
            is_live = suite is not None and (code.has_version(suite.code_version) or code.code_version == suite.version)
            is_live = is_live and live is not None and options.references in ({}, live.references)
            if live and suite and is_live and (live.group, live.policy.changed(stated)) == (group, live.policy):
                show(f"{name}: version {live.number} ({live.version}) is already live", describe_policy(live.policy))
                refuse_if_blind(suite)
            else:
                adoption.register(Path(task), code, options, live, suite, wait)
                live = _live(name, broker)[0]
        if not is_shared and (not back or route.group.members()):
            show(_CLOSING)
        if live and is_shared:
            (adoption.leave if back else adoption.stay)(live)
        elif live:
            adoption.move(live, move_wait)
        if dry_run:
            show("Nothing was changed.")


def _live(name: str, broker: str | None) -> tuple[LiveSuite | None, Suite | None]:
    with reading(Catalogue, broker) as catalogue:
        return catalogue.live.get(name), catalogue.live_suite(name)
