"""Generation as a benchmark asks for it, with each source of evidence on or off."""

import shutil
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from prismadv.bench.eid_cases import BATCH_FILE, Dataset, write_task
from prismadv.bench.environment import without_secrets
from prismadv.bench.manifest import read_manifest
from prismadv.bench.replay import replay
from prismadv.generation import Source, generate_suite
from prismadv.generation.evidence import Proposer
from prismadv.probing import probe
from prismadv.probing.report import ProbeReport
from prismadv.probing.runner import TaskRunner
from prismadv.suite import Suite
from prismadv.tables import Table
from prismadv.task import Task


@dataclass(frozen=True)
class Generator:
    run: str | None = None
    model: Proposer | None = None
    recorded_model: str | None = None
    without: tuple[Source, ...] = ()

    def __post_init__(self) -> None:
        if self.run:
            # Refused here, or a mistyped command would be scored as tasks that got no suite.
            TaskRunner(self.run, Path("task.py"), BATCH_FILE)

    def __call__(self, dataset: Dataset, task: Task, sample: Table) -> Suite:
        model = replay(dataset.recorded_constraints(task, self.recorded_model)) if self.recorded_model else self.model
        probes = probe_stripped(dataset, task, sample, self.run) if self.run else None
        return generate_suite(task, sample, probes, model, self.without)


def probe_stripped(dataset: Dataset, task: Task, sample: Table, command: str) -> ProbeReport:
    """The task's own file holds its assertions, and it looks for its input under the batch's name."""
    manifest = read_manifest(dataset.root)
    environment = without_secrets if manifest and manifest.authorship == "model-written" else nullcontext
    with TemporaryDirectory(prefix="prismadv-bench-") as folder, environment():
        task_file, sample_file = write_task(task, Path(folder)), Path(folder, BATCH_FILE)
        shutil.copyfile(dataset.sample, sample_file)
        return probe(task_file, task, sample_file, sample, command)
