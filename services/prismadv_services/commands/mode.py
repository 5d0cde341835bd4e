"""`prismadv mode`."""

from typing import Any

import click

from prismadv.errors import PrismaDVError
from prismadv.stream.events import Delivery, LiveSuite
from prismadv_services.commands.control import acting_owner, ask, change, how_to_consume, stated_policy
from prismadv_services.commands.options import MODE, change_options, delivery_option, policy_options
from prismadv_services.settings import ServiceSettings
from prismadv_services.tasks.registration import prepare_topics, topics_command


@click.command()
@click.argument("task")
@click.argument("wanted", metavar="[off|shadow|enforce]", type=MODE, required=False)
@delivery_option
@policy_options
@change_options
def mode(task: str, wanted: str | None, delivery: Delivery | None, policy: dict[str, Any], **sending: Any) -> None:
    """Set whether the gate ignores a task's suite, only records its verdicts, or enforces them; and how it delivers."""
    if not (wanted or delivery):
        raise click.UsageError("give off, shadow or enforce, or --delivery")
    policy = stated_policy(mode=wanted, delivery=delivery, **policy)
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


def _prepare(settings: ServiceSettings, sending: dict[str, Any], task: str, delivery: Delivery) -> LiveSuite:
    """The task as it is, once it has the topics of this delivery: without them its records would only wait."""
    # An owner may not read `suites`. This request changes nothing, and is refused for another's task.
    if not isinstance(live := ask(sending, task=task, removal="look").live, LiveSuite):
        raise PrismaDVError(f"no task {task} is registered")
    owner = acting_owner(settings, sending["owner"])
    if not prepare_topics(settings.cluster, settings.topics, owner, task, live.source, delivery):
        command = topics_command(task, live.source, delivery)
        raise PrismaDVError(f"nothing was changed, as you may not create topics: ask an operator to run {command}")
    return live
