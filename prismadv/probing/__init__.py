"""Probes: the task run on mutated copies of its sample."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prismadv.probing.report import ProbeReport
    from prismadv.tables import Table
    from prismadv.task import Task


def probe(
    task_file: Path, task: "Task", sample_file: Path, sample: "Table", command: str, seconds: float = 25
) -> "ProbeReport":
    """This runs the task's code. A command that cannot be started raises `TaskError`."""
    from prismadv.probing import start  # Those who only read a report need none of it.

    return start.probe(task_file, task, sample_file, sample, command, seconds)
