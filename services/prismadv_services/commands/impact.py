"""`prismadv impact`."""

from pathlib import Path

import click

from prismadv.cli.display import say
from prismadv.cli.options import StatedInput, input_options
from prismadv.cli.outputs import refuse_overwriting, write
from prismadv_services.commands.consumers import consumer_options, find_consumers
from prismadv_services.commands.options import FILE


@click.command()
@click.argument("file")
@consumer_options
@click.option("--sample", metavar="FILE", help="Today's records, to compare the proposal with.")
@click.option("--previous", metavar="SCHEMA", help="Today's schema; only what is new in FILE is reported.")
@click.option("--entry", metavar="NAME", help="The message or record type, in a schema that has several.")
@click.option("--strict", is_flag=True, help="Exit 1 unless every consumer is safe.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--markdown", type=FILE, help="Also write the answer as Markdown, for a pull request.")
@click.option("--junit", type=FILE, help="Also write it as JUnit XML, with a test for each consumer.")
@input_options
def impact(
    file: str,
    source: str | None,
    suite_files: tuple[str, ...],
    broker: str | None,
    sample: str | None,
    previous: str | None,
    entry: str | None,
    strict: bool,
    as_json: bool,
    markdown: Path | None,
    junit: Path | None,
    stated: StatedInput,
) -> None:
    """Say which consumers proposed records or a proposed schema would break.

    FILE holds records, or an Avro, JSON Schema or Protobuf schema. Exits 0 if no consumer would break, 1 if one would,
    and 2 if it could not do its job.
    """
    from prismadv.assessment.impact import rendering
    from prismadv.assessment.impact.assessing import assess

    inputs = [Path(name) for name in (file, sample, previous, *suite_files) if name]
    refuse_overwriting(filter(None, (markdown, junit)), inputs)
    consumers = find_consumers(source, suite_files, broker)
    found = assess(
        file, consumers, source=source, sample=sample, previous=previous, entry=entry, options=stated.options
    )
    click.echo(found.model_dump_json() if as_json else "\n".join(rendering.as_text(found)))
    if as_json and not consumers:
        say(rendering.summary(found))
    if markdown:
        write(markdown, rendering.as_markdown(found).encode())
    if junit:
        write(junit, rendering.as_junit(found, strict))
    click.get_current_context().exit(int(found.fails(strict)))
