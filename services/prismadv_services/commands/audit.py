"""`prismadv audit`."""

import signal
from pathlib import Path
from typing import Any

import click

from prismadv.cli.evidence_options import schema_option, writer_schema
from prismadv.evidence.probing.kafka import is_consumer_command
from prismadv.suites.wording import printable
from prismadv_services.commands.options import broker_option


@click.command()
@click.argument("task")
@click.option(
    "--run",
    required=True,
    metavar="COMMAND",
    help="RUNS THE TASK'S CODE on each batch; it must have no side effects. Takes {task}, {batch}, {input}, {output}; "
    "for a Kafka consumer, {broker}, {topic}, {output_topic}, {dead_letter_topic} and {registry}.",
)
@click.option("--source", metavar="TOPIC", help="A shared task's source, if you may not read `suites`.")
@click.option("--sample", metavar="FILE", help="For a Kafka consumer: records on which it works, for its clean run.")
@schema_option
@click.option("--task-file", type=click.Path(exists=True, path_type=Path), help="Stands for {task}.")
@click.option("--format", "file_format", type=click.Choice(["jsonl", "csv"]), default="jsonl", show_default=True)
@click.option("--batch-name", metavar="FILE", help="The batch's name in {input}. Default: batch.jsonl or batch.csv.")
@click.option("--timeout", type=click.FloatRange(0.01, 240), default=60, show_default=True, help="Seconds for one run.")
@click.option("--idle", type=click.FloatRange(0), metavar="SECONDS", help="Stop once no batch has come for so long.")
@click.option("--code-version", help="The version to report. Default: that of the suite which rejected the batch.")
@click.option("--location", "locations", multiple=True, help="Where referenced files may be read; repeatable.")
@broker_option
def audit(
    task: str,
    run: str,
    sample: str | None,
    task_file: Path | None,
    file_format: str,
    batch_name: str | None,
    timeout: float,
    idle: float | None,
    broker: str | None,
    **consuming: Any,
) -> None:
    """Run a registered task on the batches that the gate held back from it, and report the outcomes."""
    from prismadv.evidence.probing.kafka.runner import ConsumerRunner
    from prismadv.evidence.probing.runner import Limits, TaskRunner
    from prismadv.evidence.task import Task, load_task, task_name
    from prismadv.stream.client import GatedConsumer
    from prismadv.tables import read_sample
    from prismadv_services.settings import ServiceSettings
    from prismadv_services.tasks.audit import as_csv, as_json_lines, audit_batches, audit_consumer

    if task_file is None and "{task}" in run:
        raise click.UsageError("{task} in --run needs --task-file")
    if len(consuming["code_version"] or "") > 100:
        raise click.UsageError("--code-version may have up to 100 characters")
    if is_consumer_command(run) != (sample is not None):
        raise click.UsageError("--sample and {broker} in --run need each other")
    settings, file = ServiceSettings.load(broker=broker), task_file or Path(task)
    runner: TaskRunner | ConsumerRunner
    if sample is None:
        # Not warm: each run starts as the real consumer would, and sees the code as it is now.
        runner = TaskRunner(run, file, batch_name or f"batch.{file_format}", Limits(timeout), warm=False)
    else:
        code = load_task(file, probed=True) if task_file else Task(name=task_name(file), file=file.name, code="")
        runner = ConsumerRunner(run, file, code, read_sample(sample).records(), writer_schema())
    consumer = GatedConsumer(
        task,
        settings.broker,
        audit=True,
        topic_prefix=settings.topic_prefix,
        idle_timeout=idle,
        kafka=settings.kafka,
        schema_registry=settings.schema_registry,
        **consuming,
    )
    previous = signal.signal(signal.SIGTERM, lambda *_: consumer.stop())
    try:
        with consumer, runner:
            if isinstance(runner, ConsumerRunner):
                findings = audit_consumer(consumer, runner)
            else:
                findings = audit_batches(consumer, runner, as_csv if file_format == "csv" else as_json_lines)
            for finding in findings:
                click.echo(printable(f"{finding.batch}: {finding.outcome} ({finding.detail})"))
    finally:
        signal.signal(signal.SIGTERM, previous)
