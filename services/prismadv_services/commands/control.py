"""What the commands that read or change live versions share."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import click
import structlog

from prismadv.cli.display import show
from prismadv.documents import NAME_PATTERN
from prismadv.errors import PrismaDVError, validation_errors
from prismadv.stream.events import ChangeAnswer, ChangeRequest, LivePrompts, LiveSuite, Pointer, Policy, PolicyChange
from prismadv.stream.topics import Topics
from prismadv.suites.wording import printable
from prismadv_services.commands.options import change_options
from prismadv_services.kafka.versioned import VersionedTopic, name_in
from prismadv_services.settings import ServiceSettings
from prismadv_services.tasks.registration import DEFAULT_OWNER, RegistrationError, request_change

Topic = TypeVar("Topic", bound=VersionedTopic[Any, Any])


class RefusalError(PrismaDVError):
    """The generator answered, and refused the change."""


def stated_policy(**fields: Any) -> PolicyChange:
    """The fields that were given, once checked."""
    stated = {name: value for name, value in fields.items() if value is not None}
    with validation_errors("invalid policy"):
        Policy().changed(stated)
    return stated


def acting_owner(settings: ServiceSettings, owner: str | None) -> str:
    if owner is None:
        return next(iter(settings.owners)) if len(settings.owners) == 1 else DEFAULT_OWNER
    if not re.fullmatch(NAME_PATTERN, owner):
        raise RegistrationError(f"{owner!r} cannot name an owner: use up to 100 letters, digits, '_' and '-'")
    return owner


def ask(sending: dict[str, Any], **fields: Any) -> ChangeAnswer:
    settings = ServiceSettings.load(broker=sending["broker"])
    with validation_errors("invalid request", RegistrationError):
        request = ChangeRequest(**fields)
    owner = acting_owner(settings, sending["owner"])
    answer = request_change(settings.cluster, settings.topics, owner, request, sending["wait"])
    if answer.status == "refused":
        raise RefusalError(printable(f"the generator refused: {answer.reason}"))
    return answer


def change(sending: dict[str, Any], **fields: Any) -> LiveSuite | LivePrompts:
    """Ask the generator for a change, and print what is in force afterwards."""
    if (live := ask(sending, **fields).live) is None:
        raise PrismaDVError("the generator's answer does not say what is in force")
    state = f"version {live.number} ({live.version}) is live{' and pinned' * live.pinned}"
    policy = f"; {describe_policy(live.policy)}" if isinstance(live, LiveSuite) else ""
    show(f"{name_in(live)}: {state}{policy}")
    return live


def describe_policy(policy: Policy) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in policy.model_dump(mode="json").items())


def how_to_consume(topics: Topics, task: str, source: str, policy: Policy) -> str:
    if policy.delivery == "copy":
        return f"Consume {topics.gated(task)} with isolation.level=read_committed."
    following = f'`prismadv.Consumer(config, task="{task}")` or `GatedConsumer("{task}", source="{source}")`'
    if policy.mode == "enforce":
        return f"Consume {source} with {following}: a plain consumer would get the withheld records too."
    return f"A consumer of {source} needs no change in {policy.mode} mode. Before you enforce, give it {following}."


@contextmanager
def reading(kind: Callable[..., Topic], broker: str | None) -> Iterator[Topic]:
    """A catalogue that has read its topic to the end."""
    settings = ServiceSettings.load(broker=broker)
    with closing(kind(settings.cluster, settings.topics)) as catalogue:
        # A note about a malformed event must not end up in a suite that is piped to a file.
        before = structlog.get_config()["logger_factory"]
        structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
        try:
            catalogue.catch_up()
        finally:
            structlog.configure(logger_factory=before)
        yield catalogue


def add_version_commands(group: click.Group, subject: str) -> None:
    """`pin`, `unpin` and `rollback`, for the versions of a "task" or of a "source"."""

    def add_pinning(name: str, pinned: bool, text: str) -> None:
        @group.command(name, help=text)
        @click.argument(subject)
        @change_options
        def command(**given: Any) -> None:
            change(given, **{subject: given[subject]}, pinned=pinned)

    add_pinning("pin", True, "Keep the live version, whatever is learned.")
    add_pinning("unpin", False, "Let what is learned replace the live version again.")

    @group.command()
    @click.argument(subject)
    @click.argument("version", default="previous")
    @change_options
    def rollback(version: str, **given: Any) -> None:
        """Make an earlier version live, and pin it; by default the previous one."""
        change(given, **{subject: given[subject]}, rollback=version)


def print_history(history: Sequence[Pointer]) -> None:
    click.echo(f"{'NUMBER':<7} {'VERSION':<13} {'TIME':<26} {'PARENT':<13} {'STATE':<13} CAUSE")
    for entry in history:
        time = (entry.since or entry.time).isoformat(timespec="seconds")
        state = "live" + ", pinned" * entry.pinned if entry is history[-1] else "-"
        cause = entry.cause + (f": {entry.detail}" if entry.detail else "")
        show(f"{entry.number:<7} {entry.version:<13} {time:<26} {entry.parent or '-':<13} {state:<13} {cause}")
