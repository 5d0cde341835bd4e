"""`prismadv sample`."""

from pathlib import Path

import click

from prismadv.cli.display import show
from prismadv.cli.outputs import refuse_other_kind, write
from prismadv_services.commands.control import acting_owner
from prismadv_services.commands.options import broker_option, owner_option
from prismadv_services.kafka.logs import open_logs
from prismadv_services.settings import ServiceSettings


@click.command()
@click.argument("topic")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="The JSON Lines file to write.")
@click.option("--records", type=click.IntRange(1, 50_000), default=2_000, show_default=True, help="The most to keep.")
@click.option("--seconds", type=click.FloatRange(1), default=20, show_default=True, help="The time limit for reading.")
@owner_option
@broker_option
def sample(topic: str, output: Path, records: int, seconds: float, owner: str | None, broker: str | None) -> None:
    """Draw records from all over a topic, with its rare kinds and without its rare oddities."""
    from prismadv_services.adoption.drawing import Drawer
    from prismadv_services.adoption.sampling import sample_topic

    if output.suffix.lower() in (".csv", ".tsv", ".parquet", ".pq", ".arrow", ".feather"):
        raise click.UsageError("a sample is written as JSON Lines, so end its name in .jsonl")
    if output.suffix.lower() not in (".jsonl", ".ndjson"):
        refuse_other_kind(output, "sample", b'{"')
    settings = ServiceSettings.load(broker=broker)
    with open_logs(settings, acting_owner(settings, owner)) as logs:
        drawn = sample_topic(Drawer(logs, topic, settings.schema_registry, seconds), records)
    write(output, drawn.content)
    show(*drawn.report)
