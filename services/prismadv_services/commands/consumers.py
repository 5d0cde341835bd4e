"""The consumers that a command asks about: those of a source, or those of some suite files."""

from collections.abc import Sequence

import click

from prismadv.assessment import Consumer
from prismadv.suites.suite import load_suite
from prismadv_services.commands.options import broker_option, stacked

# What `find_consumers` takes.
consumer_options = stacked(
    click.option("--source", metavar="TOPIC", help="Take the live suites of this topic's consumers."),
    click.option(
        "--suite", "suite_files", metavar="SUITE.json", multiple=True, help="Take this file, with no Kafka; repeatable."
    ),
    broker_option,
)


def find_consumers(source: str | None, suite_files: Sequence[str], broker: str | None) -> list[Consumer]:
    """A source's by name, from the `suites` topic alone; or the files' in their order, with no Kafka client loaded."""
    if bool(source) == bool(suite_files):
        raise click.UsageError("give either --source TOPIC or --suite SUITE.json")
    if suite_files:
        return [Consumer(suite.task, None, None, suite) for suite in map(load_suite, dict.fromkeys(suite_files))]
    from prismadv_services.commands.control import reading
    from prismadv_services.kafka.catalogue import Catalogue

    with reading(Catalogue, broker) as catalogue:
        return [
            Consumer(task, live.owner, live.policy.mode, catalogue.live_suite(task))
            for task, live in sorted(catalogue.live.items())
            if live.source == source
        ]
