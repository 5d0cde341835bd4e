"""The options that several commands have. Nothing here loads a Kafka client."""

import re
from collections.abc import Callable, Sequence
from functools import partial, reduce
from pathlib import Path

import click

from prismadv.cli.evidence_options import probe_seconds_option, run_option
from prismadv.cli.options import entry_option, input_options, root_option
from prismadv.documents import NAME_PATTERN
from prismadv.suites.constraints.metrics import REFERENCE_NAME

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

FILE = click.Path(path_type=Path, dir_okay=False)


def stacked(*options: Decorator) -> Decorator:
    """One decorator for all these, in their order."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def seconds_option(name: str, least: int, default: int, text: str) -> Decorator:
    return click.option(
        name, type=click.IntRange(least), default=default, show_default=True, metavar="SECONDS", help=text
    )


def check_names(_context: click.Context, _option: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if not re.fullmatch(NAME_PATTERN, name):
            raise click.BadParameter(f"{name!r}: use up to 100 letters, digits, '_' and '-'")
    return names


def _topics(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    topics: dict[str, str] = {}
    for pair in given:
        name, _, topic = pair.partition("=")
        if not (re.fullmatch(REFERENCE_NAME, name) and re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic)):
            raise click.BadParameter(f"{pair!r} is not NAME=TOPIC, such as customers=crm.customers")
        if name in topics:
            raise click.BadParameter(f"it gives two topics for {name!r}")
        topics[name] = topic
    return topics


def _into_policy(context: click.Context, option: click.Parameter, value: object) -> None:
    context.params.setdefault("policy", {})[option.name] = value


MODE = click.Choice(["off", "shadow", "enforce"])

broker_option = click.option("--broker", metavar="HOST:PORT", help="Default: PRISMADV_BROKER, or localhost:9092.")
owner_option = click.option("--owner", help="Your team. Default: the only one in PRISMADV_OWNERS, or 'default'.")
delivery_option = click.option(
    "--delivery",
    type=click.Choice(["copy", "shared"]),
    help="Copy what passes to gated.<task>, or let the consumer read the source. Default: the task's own, or copy.",
)
wait_option = seconds_option("--wait", 1, 120, "How long to wait for the generator's answer.")
# What `control.change` takes as `sending`.
change_options = stacked(owner_option, broker_option, wait_option)

# The command gets these as one argument, `policy`, under the names that a policy has for them.
_policy = partial(click.option, expose_value=False, callback=_into_policy, default=None)
_period = partial(_policy, type=click.IntRange(1), metavar="SECONDS")
inference_options = stacked(
    _policy("--infer-outcomes/--no-infer-outcomes", help="Infer outcomes from the consumer group's offsets."),
    _policy("--dead-letters", metavar="TOPIC", help="Where the consumer sends records that it fails on; '' for none."),
    _period("--stall-seconds", help="How long records may wait without a commit before it is a stall. At first 600."),
    _period("--settle-seconds", help="How long after its commit a batch is called a success. At first 360."),
)
policy_options = stacked(
    _policy(
        "--audit",
        "audit_share",
        type=click.FloatRange(0, 1),
        metavar="SHARE",
        help="The share of rejected batches to copy for audit.",
    ),
    _policy(
        "--on-failure",
        type=click.Choice(["hold", "deliver"]),
        help="With no suite, an engine error or a timeout: park the records, or deliver them marked as unvalidated.",
    ),
    _policy(
        "--quarantine",
        type=click.Choice(["batch", "rows"]),
        help="Hold back all of a rejected batch, or only the rows that break row-level checks.",
    ),
    _policy(
        "--on-drift",
        type=click.Choice(["warn", "reject"]),
        help="Only warn of drift, or also reject a batch whose means or gaps leave the range that the history expects.",
    ),
    _period(
        "--key-wait",
        "key_wait_seconds",
        type=click.IntRange(0),
        help="How long a record waits for its key to reach a reference topic. At first 60.",
    ),
    inference_options,
)

# The fields of `registering.TaskOptions`.
task_options = stacked(
    click.option(
        "--sample",
        "samples",
        metavar="[NAME=]FILE",
        multiple=True,
        help="Records on which the task works. Default: drawn from the source, unless TASK is a schema or a suite. "
        "For several tables, NAME=FILE for each, the source's first.",
    ),
    click.option(
        "--reference",
        "references",
        metavar="NAME=TOPIC",
        multiple=True,
        callback=_topics,
        help="A table that the task looks keys up in, and the compacted topic that holds it. Repeat it for each.",
    ),
    click.option("--name", help="The task's name. Default: its file's."),
    click.option("--edited", metavar="SUITE", help="A copy of the task's suite whose edits are to go live."),
    root_option,
    entry_option,
    run_option,
    probe_seconds_option,
    input_options,
)
