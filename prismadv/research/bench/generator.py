"""Generation as a benchmark asks for it, with each source of evidence on or off."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from prismadv.evidence.probing import probe
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.probing.report import ProbeReport
from prismadv.evidence.probing.runner import TaskRunner
from prismadv.evidence.task import Task
from prismadv.generation import Source, generate_suite
from prismadv.generation.evidence import Proposer
from prismadv.generation.from_model.probe_claims import probing_claims
from prismadv.research.bench.eid_cases import BATCH_FILE, Dataset, write_task
from prismadv.research.bench.environment import without_secrets
from prismadv.research.bench.manifest import read_manifest
from prismadv.research.bench.replay import replay
from prismadv.suites.suite import Suite
from prismadv.tables import Table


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
        if model is None or not self.run:
            return generate_suite(task, sample, probes, model, self.without)
        with _staged(dataset, task) as (task_file, sample_file):
            samples = [NamedSample("sample", BATCH_FILE, sample_file, sample)]
            settled = probing_claims(model, task_file, samples, self.run, around=_environment(dataset))
            return generate_suite(task, sample, probes, settled, self.without)


def probe_stripped(dataset: Dataset, task: Task, sample: Table, command: str) -> ProbeReport:
    with _staged(dataset, task) as (task_file, sample_file), _environment(dataset)():
        return probe(task_file, task, sample_file, sample, command)


@contextmanager
def _staged(dataset: Dataset, task: Task) -> Iterator[tuple[Path, Path]]:
    """The task's own file holds its assertions, and it looks for its input under the batch's name."""
    with TemporaryDirectory(prefix="prismadv-bench-") as folder:
        shutil.copyfile(dataset.sample, Path(folder, BATCH_FILE))
        yield write_task(task, Path(folder)), Path(folder, BATCH_FILE)


def _environment(dataset: Dataset) -> Callable[[], AbstractContextManager[object]]:
    manifest = read_manifest(dataset.root)
    return without_secrets if manifest and manifest.authorship == "model-written" else nullcontext
