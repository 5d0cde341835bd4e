"""`--reference`, and what an owner should know of a task's other tables."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import click

from prismadv.suites.constraints.metrics import REFERENCE_NAME, Membership

if TYPE_CHECKING:
    from prismadv.suites.suite import Suite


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


reference_option = click.option(
    "--reference",
    "references",
    metavar="NAME=TOPIC",
    multiple=True,
    callback=_topics,
    help="A table that the task looks keys up in, and the compacted topic that holds it. Repeat it for each.",
)


def table_of(source: str, taken: Collection[str]) -> str:
    """A name for the source's table, by which the analysis may know it in the code."""
    name = source.rpartition(".")[2]
    name = name if re.fullmatch(REFERENCE_NAME, name) else "source"
    while name.lower() in map(str.lower, taken):
        name = f"source_{name}"[:64]
    return name


def remarks_on_tables(suite: "Suite", topics: Mapping[str, str]) -> Iterator[str]:
    named = {c.metric.reference for c in suite.of_table().active if isinstance(c.metric, Membership)}
    for name in sorted(named - topics.keys()):
        yield f"no --reference gives a topic for {name}, so the validators need its file in their `references`"
    for name in sorted(topics.keys() - named):
        yield f"no check looks a key up in {name}, so the gate does not read {topics[name]}"
    if others := sorted({check.table for check in suite.active if check.table}):
        yield f"the gate judges only the source's records, so it leaves out the checks on {', '.join(others)}"
