"""`prismadv usage`."""

from itertools import combinations
from pathlib import Path
from typing import Any

import click

from prismadv.cli.display import say
from prismadv.cli.outputs import refuse_overwriting, write
from prismadv.errors import InputError, PrismaDVError
from prismadv.suites.wording import printable
from prismadv_services.commands.consumers import consumer_options, find_consumers
from prismadv_services.commands.options import FILE, owner_option


@click.command()
@consumer_options
@click.option("--sample", type=FILE, help="Records with the source's own fields. Default: drawn from the topic.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
@click.option("--html", type=FILE, help="Write a page of fields against consumers.")
@click.option("--odcs", type=FILE, help="Write all demands as one ODCS contract.")
@click.option("--json-schema", type=FILE, help="Write all demands as one JSON Schema.")
@owner_option
def usage(
    source: str | None,
    suite_files: tuple[str, ...],
    broker: str | None,
    sample: Path | None,
    as_json: bool,
    html: Path | None,
    odcs: Path | None,
    json_schema: Path | None,
    owner: str | None,
) -> None:
    """Show who reads each field and what they need of it, and which fields nobody reads."""
    from prismadv.assessment.usage.contracts import as_json_schema, as_odcs, demands_of
    from prismadv.assessment.usage.fields import usage_of
    from prismadv.assessment.usage.page import render_usage
    from prismadv.assessment.usage.wording import describe_usage
    from prismadv.tables import read_sample, table_of_records

    outputs = [file for file in (html, odcs, json_schema) if file]
    refuse_overwriting(outputs, [sample, *map(Path, suite_files)])
    if any(one.resolve() == other.resolve() for one, other in combinations(outputs, 2)):
        raise click.UsageError("give each output a file of its own")
    consumers = find_consumers(source, suite_files, broker)
    if not consumers:
        raise InputError(f"no consumer of {source} is registered, so nothing is known of who reads it")
    drawn = _drawn(source, broker, owner) if source and not sample else []
    records = read_sample(sample) if sample else table_of_records(drawn, columns=()) if drawn else None
    found = usage_of(consumers, records, source)
    demands = demands_of(consumers) if odcs or json_schema else []
    contracts = {file: form(demands, found) for file, form in ((odcs, as_odcs), (json_schema, as_json_schema)) if file}
    if html:
        write(html, render_usage(found))
    for file, contract in contracts.items():
        write(file, contract.text.encode())
    click.echo(found.model_dump_json() if as_json else "\n".join(map(printable, describe_usage(found))))
    for file, contract in contracts.items():
        held = len(demands) - len(contract.left_out)
        rest = ", and lists the rest" * (held < len(demands))
        say(f"{file} holds {held:,} of {len(demands):,} demands in full{rest}")
        for note in contract.notes:
            say(f"{file}: {note}")


def _drawn(topic: str, broker: str | None, owner: str | None) -> list[dict[str, Any]]:
    """From all that were read, since `sample` leaves out the odd records that may hold a rare field."""
    from prismadv_services.adoption.drawing import Drawer
    from prismadv_services.adoption.sampling import tally
    from prismadv_services.commands.control import acting_owner
    from prismadv_services.kafka.logs import open_logs
    from prismadv_services.settings import ServiceSettings

    settings = ServiceSettings.load(broker=broker)
    team = acting_owner(settings, owner)
    try:
        with open_logs(settings, team) as logs:
            pool = Drawer(logs, topic, settings.schema_registry).spread()
    except PrismaDVError as error:
        say(f"cannot draw a sample from {topic}: {error}")
        return []
    if pool.skipped:
        say(f"of the records in {topic}, skipped {tally(pool.skipped)}")
    if not pool.records:
        say(f"cannot draw a sample from {topic}: no record could be read")
    return [record.content for record in pool.records]
