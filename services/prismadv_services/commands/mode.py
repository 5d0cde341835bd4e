"""`prismadv mode`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from prismadv.errors import PrismaDVError
from prismadv_services.commands.control import (
    MODE,
    Command,
    acting_owner,
    ask,
    audit_option,
    change,
    change_options,
    delivery_option,
    how_to_consume,
    stated_policy,
)

if TYPE_CHECKING:
    from prismadv.stream.events import Delivery, LiveSuite
    from prismadv_services.settings import ServiceSettings

on_failure_option = click.option(
    "--on-failure",
    type=click.Choice(["hold", "deliver"]),
    help="With no suite, an engine error or a timeout: park the records, or deliver them marked as unvalidated.",
)
quarantine_option = click.option(
    "--quarantine",
    type=click.Choice(["batch", "rows"]),
    help="Hold back all of a rejected batch, or only the rows that break row-level checks.",
)
on_drift_option = click.option(
    "--on-drift",
    type=click.Choice(["warn", "reject"]),
    help="Only warn of drift, or also reject a batch whose means or gaps leave the range that the history expects.",
)
key_wait_option = click.option(
    "--key-wait",
    type=click.IntRange(0),
    metavar="SECONDS",
    help="How long a record waits for its key to reach a reference topic. At first 60.",
)


def inference_options(command: Command) -> Command:
    """The command gets them as one argument, `inference`, for `stated_policy(**inference)`."""

    def collect(context: click.Context, option: click.Parameter, value: object) -> None:
        context.params.setdefault("inference", {})[option.name] = value

    option = partial(click.option, expose_value=False, callback=collect, default=None)
    seconds = partial(option, type=click.IntRange(1), metavar="SECONDS")
    for add in (
        seconds("--settle-seconds", help="How long after its commit a batch is called a success. At first 360."),
        seconds(
            "--stall-seconds", help="How long records may wait without a commit before it is a stall. At first 600."
        ),
        option(
            "--dead-letters", metavar="TOPIC", help="Where the consumer sends records that it fails on; '' for none."
        ),
        option("--infer-outcomes/--no-infer-outcomes", help="Infer outcomes from the consumer group's offsets."),
    ):
        command = add(command)
    return command


@click.command()
@click.argument("task")
@click.argument("wanted", metavar="[off|shadow|enforce]", type=MODE, required=False)
@delivery_option
@audit_option
@on_failure_option
@quarantine_option
@on_drift_option
@key_wait_option
@inference_options
@change_options
def mode(
    task: str,
    wanted: str | None,
    delivery: "Delivery | None",
    audit: float | None,
    on_failure: str | None,
    quarantine: str | None,
    on_drift: str | None,
    key_wait: int | None,
    inference: dict[str, Any],
    **sending: Any,
) -> None:
    """Set whether the gate ignores a task's suite, only records its verdicts, or enforces them; and how it delivers."""
    from prismadv.stream.events import LiveSuite
    from prismadv_services.settings import ServiceSettings

    if not (wanted or delivery):
        raise click.UsageError("give off, shadow or enforce, or --delivery")
    policy = stated_policy(
        mode=wanted,
        delivery=delivery,
        audit_share=audit,
        on_failure=on_failure,
        quarantine=quarantine,
        on_drift=on_drift,
        key_wait_seconds=key_wait,
        **inference,
    )
    settings = ServiceSettings.load(broker=sending["broker"])
    before = _prepare(settings, sending, task, delivery) if delivery else None
    live = change(sending, task=task, policy=policy)
    if not isinstance(live, LiveSuite):
        return
    gated = settings.topics.gated(task)
    if before and before.policy.delivery != live.policy.delivery:
        click.echo(f"A `prismadv.Consumer` or `GatedConsumer` on {live.source} runs on through the move.")
        if delivery == "shared":
            click.echo(f"{gated} now gets only released records: replace a plain consumer of it, and keep its group.")
        else:
            click.echo(f"Once it has caught up, a plain consumer of {gated} may take over, with the same group.")
    elif delivery or live.policy.delivery == "shared":
        click.echo(how_to_consume(settings.topics, task, live.source, live.policy))


def _prepare(settings: "ServiceSettings", sending: dict[str, Any], task: str, delivery: "Delivery") -> "LiveSuite":
    """The task as it is, once it has the topics of this delivery: without them its records would only wait."""
    from prismadv.stream.events import LiveSuite
    from prismadv_services.tasks.registration import prepare_topics, topics_command

    # An owner may not read `suites`. This request changes nothing, and is refused for another's task.
    if not isinstance(live := ask(sending, task=task, removal="look").live, LiveSuite):
        raise PrismaDVError(f"no task {task} is registered")
    owner = acting_owner(settings, sending["owner"])
    if not prepare_topics(settings.cluster, settings.topics, owner, task, live.source, delivery):
        command = topics_command(task, live.source, delivery)
        raise PrismaDVError(f"nothing was changed, as you may not create topics: ask an operator to run {command}")
    return live
