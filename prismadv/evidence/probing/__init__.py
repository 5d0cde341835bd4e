"""Probes: the task run on mutated copies of its sample."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from prismadv.errors import TaskError
from prismadv.evidence.probing.kafka import is_consumer_command

if TYPE_CHECKING:
    from prismadv.evidence.probing.report import ProbeReport
    from prismadv.evidence.task import Task
    from prismadv.tables import Table

SECONDS_ON_FILES, SECONDS_THROUGH_KAFKA = 25, 165


def default_seconds(command: str) -> float:
    return SECONDS_THROUGH_KAFKA if is_consumer_command(command) else SECONDS_ON_FILES


def probe(
    task_file: Path,
    task: "Task",
    sample_file: Path,
    sample: "Table",
    command: str,
    seconds: float | None = None,
    *,
    schema: Path | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> "ProbeReport":
    """This runs the task's code. A command that cannot be started raises `TaskError`.

    `schema` and `progress` are for a Kafka consumer, whose command holds `{broker}` and `{topic}`.
    """
    seconds = default_seconds(command) if seconds is None else seconds
    # Those who only read a report need none of these.
    if is_consumer_command(command):
        from prismadv.evidence.probing.kafka.search import probe_consumer

        return probe_consumer(task_file, task, sample, command, seconds, schema, progress)
    if schema is not None:
        raise TaskError("--schema is for a command with {broker}, {topic} and {registry}")
    from prismadv.evidence.probing.runner import TaskRunner
    from prismadv.evidence.probing.search import probe_table

    return probe_table(TaskRunner(command, task_file, sample_file.name, task=task), task, sample_file, sample, seconds)
