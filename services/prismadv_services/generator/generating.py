"""From a registration to a suite. The task's code is read, never run."""

from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from prismadv.errors import PrismaDVError
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.probing.several_tables import reads_by_table
from prismadv.evidence.task import SUITE
from prismadv.generation import generate_suite
from prismadv.generation.evidence import Proposer
from prismadv.generation.keep_edits import keep_edits
from prismadv.model import ModelError, Prompts
from prismadv.stream.events import NO_SAMPLE, Registration, Sample, TaskRecord
from prismadv.suites.suite import MAX_SUITE_BYTES, Suite
from prismadv.tables import Table, read_sample
from prismadv_services.runtime.model import Models
from prismadv_services.storage.location import unpack_sample
from prismadv_services.tasks.registration import RegistrationError


def generate(
    owner: str, registration: Registration, previous: Suite | None, model: Proposer | None, storage: str | None
) -> Suite:
    """The edits and lessons of `previous` are kept. A task that is a suite has nothing else."""
    task = registration.task
    if task.language == SUITE and previous is not None:
        suite = previous
    else:
        first = registration.table or "sample"
        samples = [
            NamedSample(name, sample.file, Path(sample.file), _read(sample, owner, storage))
            for name, sample in {first: registration.sample, **registration.other_samples}.items()
            if sample != NO_SAMPLE
        ]
        probes = ({first: registration.probes} if registration.probes else {}) | registration.other_probes
        tables, files = {one.name: one.table for one in samples}, {one.name: one.file for one in samples}
        suite = generate_suite(task, tables, probes, model, files=files)
        if previous is not None:
            has_lessons = any(constraint.lesson for constraint in previous.constraints)
            reads = set(chain(*reads_by_table(task, samples).values())) if has_lessons else ()
            suite = keep_edits(suite, previous, task, reads)
    if is_too_large(suite):
        raise RegistrationError(f"the suite would be larger than the limit of {MAX_SUITE_BYTES // 2**20} MiB")
    return suite


def regenerate(record: TaskRecord, live: Suite, models: Models | None, prompts: Prompts, storage: str | None) -> Suite:
    """From the stored registration. Raises rather than do without some of the model's work."""
    model = models.for_run(prompts) if models else None
    suite = generate(record.owner, record.registration, live, model, storage)
    if model is not None and (missed := model.usage.failures + model.usage.refused):
        raise ModelError(f"{missed} calls to the model failed or were over the budget")
    return suite


def is_too_large(suite: Suite) -> bool:
    return len(suite.model_dump_json().encode()) > MAX_SUITE_BYTES


def _read(sample: Sample, owner: str, storage: str | None) -> Table:
    with TemporaryDirectory(prefix="prismadv-sample-") as folder:
        file = Path(folder, sample.file)
        file.write_bytes(unpack_sample(sample, owner, storage))
        try:
            return read_sample(file, sample.input)
        except PrismaDVError as error:
            raise RegistrationError(str(error).replace(str(file), sample.file)) from error
