"""Generation as a benchmark asks for it, with each source of evidence on or off."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from prismadv.evidence.probing import probe
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.probing.report import ProbeReport
from prismadv.evidence.probing.runner import TaskRunner
from prismadv.evidence.task import Task, load_task
from prismadv.generation import Source, generate_suite
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Evidence, Proposal, Proposer
from prismadv.generation.from_model.probe_claims import probing_claims
from prismadv.interchange.pydeequ_import import UnsupportedCall, import_line
from prismadv.research.bench.eid_cases import BATCH_FILE, Dataset, write_task
from prismadv.research.bench.environment import without_secrets
from prismadv.research.bench.manifest import read_manifest
from prismadv.suites.suite import Suite
from prismadv.tables import Table, read_sample


@dataclass(frozen=True)
class Generator:
    run: str | None = None
    model: Proposer | None = None
    replay: str | None = None  # The model whose recorded constraints are taken.
    without: tuple[Source, ...] = ()

    def __post_init__(self) -> None:
        if self.run:
            # Refused here, or a mistyped command would be scored as tasks that got no suite.
            TaskRunner(self.run, Path("task.py"), BATCH_FILE)

    def __call__(self, dataset: Dataset, task: Task, sample: Table) -> Suite:
        model = partial(_replayed, dataset.recorded_constraints(task, self.replay)) if self.replay else self.model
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


def suite_for(task: Path, sample: bytes, suffix: str) -> Suite:
    """As `prismadv generate` makes it from a file with this content, by the rules alone."""
    with TemporaryDirectory(prefix="prismadv-bench-") as folder:
        file = Path(folder, f"sample{suffix}")
        file.write_bytes(sample)
        return generate_suite(load_task(task), read_sample(file))


@contextmanager
def _staged(dataset: Dataset, task: Task) -> Iterator[tuple[Path, Path]]:
    """The task's own file holds its assertions, and it looks for its input under the batch's name."""
    with TemporaryDirectory(prefix="prismadv-bench-") as folder:
        shutil.copyfile(dataset.sample, Path(folder, BATCH_FILE))
        yield write_task(task, Path(folder)), Path(folder, BATCH_FILE)


def _environment(dataset: Dataset) -> Callable[[], AbstractContextManager[object]]:
    manifest = read_manifest(dataset.root)
    return without_secrets if manifest and manifest.authorship == "model-written" else nullcontext


def _replayed(recorded: Mapping[str, Any], evidence: Evidence, _: Sequence[Candidate]) -> Proposal:
    """A model's recorded constraints, as if it had just proposed them."""
    candidates = []
    for entry in (entry for column in recorded.values() for entry in column["code"] if entry["validity"]):
        with suppress(UnsupportedCall):
            severity = "error" if entry["level"] == "error" else "warning"
            call = " ".join(entry["suggestion"].splitlines())
            constraint = import_line(call).revised(severity=severity, origin="model")
            lines = tuple(evidence.flow.reads[name] for name in constraint.columns if name in evidence.flow.reads)
            candidates.append(Candidate(constraint, "A recorded model proposed it.", lines))
    return Proposal(candidates)
