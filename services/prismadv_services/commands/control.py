"""What the commands that read or change live versions share."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click
from pydantic import ValidationError

from prismadv.documents import NAME_PATTERN
from prismadv.errors import PrismaDVError, first_problem
from prismadv.suites.wording import printable

if TYPE_CHECKING:
    from prismadv.stream.events import ChangeAnswer, LivePrompts, LiveSuite, Pointer, Policy, PolicyChange
    from prismadv.stream.topics import Topics
    from prismadv_services.kafka.versioned import VersionedTopic
    from prismadv_services.settings import ServiceSettings

Command = TypeVar("Command", bound=Callable[..., None])
Topic = TypeVar("Topic", bound="VersionedTopic[Any, Any]")

MODE = click.Choice(["off", "shadow", "enforce"])

broker_option = click.option("--broker", metavar="HOST:PORT", help="Default: PRISMADV_BROKER, or localhost:9092.")
owner_option = click.option("--owner", help="Your team. Default: the only one in PRISMADV_OWNERS, or 'default'.")
audit_option = click.option(
    "--audit", type=click.FloatRange(0, 1), metavar="SHARE", help="The share of rejected batches to copy for audit."
)
delivery_option = click.option(
    "--delivery",
    type=click.Choice(["copy", "shared"]),
    help="Copy what passes to gated.<task>, or let the consumer read the source. Default: the task's own, or copy.",
)
wait_option = click.option(
    "--wait",
    type=click.IntRange(1),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the generator's answer.",
)


class RefusalError(PrismaDVError):
    """The generator answered, and refused the change."""


def change_options(command: Command) -> Command:
    """The options that `change` takes as `sending`."""
    return owner_option(broker_option(wait_option(command)))


def stated_policy(**fields: Any) -> "PolicyChange":
    """The fields that were given, once checked."""
    from prismadv.stream.events import Policy

    stated = {name: value for name, value in fields.items() if value is not None}
    try:
        Policy().changed(stated)
    except ValidationError as error:
        raise PrismaDVError(f"invalid {first_problem(error)}") from error
    return stated


def acting_owner(settings: "ServiceSettings", owner: str | None) -> str:
    from prismadv_services.tasks.registration import DEFAULT_OWNER, RegistrationError

    if owner is None:
        return next(iter(settings.owners)) if len(settings.owners) == 1 else DEFAULT_OWNER
    if not re.fullmatch(NAME_PATTERN, owner):
        raise RegistrationError(f"{owner!r} cannot name an owner: use up to 100 letters, digits, '_' and '-'")
    return owner


def ask(sending: dict[str, Any], **fields: Any) -> "ChangeAnswer":
    from prismadv.stream.events import ChangeRequest
    from prismadv_services.settings import ServiceSettings
    from prismadv_services.tasks.registration import RegistrationError, request_change

    settings = ServiceSettings.load(broker=sending["broker"])
    try:
        request = ChangeRequest(**fields)
    except ValidationError as error:
        raise RegistrationError(f"invalid {first_problem(error)}") from error
    owner = acting_owner(settings, sending["owner"])
    answer = request_change(settings.cluster, settings.topics, owner, request, sending["wait"])
    if answer.status == "refused":
        raise RefusalError(printable(f"the generator refused: {answer.reason}"))
    return answer


def change(sending: dict[str, Any], **fields: Any) -> "LiveSuite | LivePrompts":
    """Ask the generator for a change, and print what is in force afterwards."""
    from prismadv.stream.events import LiveSuite

    if (live := ask(sending, **fields).live) is None:
        raise PrismaDVError("the generator's answer does not say what is in force")
    state = f"version {live.number} ({live.version}) is live{' and pinned' * live.pinned}"
    policy = f"; {describe_policy(live.policy)}" if isinstance(live, LiveSuite) else ""
    click.echo(printable(f"{live.task if isinstance(live, LiveSuite) else live.source}: {state}{policy}"))
    return live


def describe_policy(policy: "Policy") -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in policy.model_dump(mode="json").items())


def how_to_consume(topics: "Topics", task: str, source: str, policy: "Policy") -> str:
    if policy.delivery == "copy":
        return f"Consume {topics.gated(task)} with isolation.level=read_committed."
    following = f'`prismadv.Consumer(config, task="{task}")` or `GatedConsumer("{task}", source="{source}")`'
    if policy.mode == "enforce":
        return f"Consume {source} with {following}: a plain consumer would get the withheld records too."
    return f"A consumer of {source} needs no change in {policy.mode} mode. Before you enforce, give it {following}."


@contextmanager
def reading(kind: Callable[..., Topic], broker: str | None) -> Iterator[Topic]:
    """A catalogue that has read its topic to the end."""

    from prismadv_services.settings import ServiceSettings

    settings = ServiceSettings.load(broker=broker)
    with closing(kind(settings.cluster, settings.topics)) as catalogue:
        with _logging_to_stderr():
            catalogue.catch_up()
        yield catalogue


def print_history(history: "list[Pointer]") -> None:
    click.echo(f"{'NUMBER':<7} {'VERSION':<13} {'TIME':<26} {'PARENT':<13} {'STATE':<13} CAUSE")
    for entry in history:
        time = (entry.since or entry.time).isoformat(timespec="seconds")
        state = "live" + ", pinned" * entry.pinned if entry is history[-1] else "-"
        cause = entry.cause + (f": {entry.detail}" if entry.detail else "")
        click.echo(
            printable(f"{entry.number:<7} {entry.version:<13} {time:<26} {entry.parent or '-':<13} {state:<13} {cause}")
        )


@contextmanager
def _logging_to_stderr() -> Iterator[None]:
    """A note about a malformed event must not end up in a suite that is piped to a file."""
    import sys

    import structlog

    before = structlog.get_config()["logger_factory"]
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    try:
        yield
    finally:
        structlog.configure(logger_factory=before)
