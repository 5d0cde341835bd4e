"""`prismadv topics`."""

from typing import Any

import click

from prismadv.stream.events import Delivery
from prismadv_services.commands.options import broker_option, check_names, delivery_option
from prismadv_services.kafka.admin import create_control_topics, create_task_topics
from prismadv_services.kafka.catalogue import present_delivery
from prismadv_services.settings import ServiceSettings


@click.command()
@broker_option
@click.option("--topic-prefix", help="Default: PRISMADV_TOPIC_PREFIX, or none.")
@click.option("--owner", "owners", multiple=True, callback=check_names, help="An owner beside PRISMADV_OWNERS.")
@click.option("--task", "tasks", multiple=True, callback=check_names, help="A task whose topics to create too.")
@click.option("--source", help="The topic that those tasks consume.")
@delivery_option
@click.option(
    "--replication-factor", type=click.IntRange(1, 32767), help="Default: PRISMADV_REPLICATION_FACTOR, or the broker's."
)
def topics(
    owners: tuple[str, ...], tasks: tuple[str, ...], source: str | None, delivery: Delivery | None, **overrides: Any
) -> None:
    """Create the topics that the services and a task need. Existing ones only gain the partitions that they lack."""
    if bool(tasks) != (source is not None):
        raise click.UsageError("--task and --source go together")
    if delivery and not tasks:
        raise click.UsageError("--delivery needs --task and --source")
    settings = ServiceSettings.load(**overrides)
    created = create_control_topics(settings.cluster, settings.topics, [*settings.owners, *owners])
    if source is not None:
        for task in tasks:
            chosen = delivery or present_delivery(settings.cluster, settings.topics, task)
            created += create_task_topics(settings.cluster, settings.topics, task, source, chosen)
    click.echo("\n".join(f"created {name}" for name in created) or "all topics exist")
