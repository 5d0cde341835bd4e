"""What becomes of one registration. The task's code is read, never run."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import structlog

from prismadv.errors import PrismaDVError
from prismadv.events import Registration, RegistrationAnswer
from prismadv.generation import generate_suite
from prismadv.generation.edits import keep_edits
from prismadv.suite import MAX_SUITE_BYTES, Suite
from prismadv.tables import read_sample
from prismadv_services.generator.registry import Registry
from prismadv_services.registration import RegistrationError
from prismadv_services.storage import StorageSettings, unpack_sample

if TYPE_CHECKING:
    from prismadv.model import ModelProposer

MAX_REGISTRATION_BYTES = 4 * 2**20
MAX_CLOCK_LEAD = timedelta(minutes=5)

log = structlog.get_logger(__name__)


class Registrar:
    def __init__(self, settings: StorageSettings, registry: Registry, model: "ModelProposer | None" = None) -> None:
        self._model = model
        self._settings = settings
        self._registry = registry

    def decide(self, owner: str, registration: Registration) -> RegistrationAnswer:
        """Raises only `BrokerError`, after which it is safe to call again."""
        self._registry.catch_up()
        try:
            self._admit(owner, registration)
            if answer := self._unchanged(registration):
                return answer
            suite = self._generate(owner, registration)
        except PrismaDVError as error:
            return RegistrationAnswer(registration=registration.id, status="refused", reason=str(error)[:2000])
        except Exception as error:
            # Trying again would fail again, and hold up every other owner.
            log.exception("generation failed", task=registration.task.name)
            reason = f"generation failed with {type(error).__name__}; the generator's log has the details"
            return RegistrationAnswer(registration=registration.id, status="refused", reason=reason)
        live = self._registry.publish(owner, registration, suite)
        return RegistrationAnswer(registration=registration.id, status="published", number=live.number, suite=suite)

    def _admit(self, owner: str, registration: Registration) -> None:
        task = registration.task.name
        if not self._settings.may_name(owner, registration.source):
            raise RegistrationError(
                f"the owner {owner} may not name the source {registration.source}: see the setting `owners`"
            )
        if self._registry.owner_of(task) not in (None, owner):
            raise RegistrationError(f"the task name {task} belongs to another owner: choose another with --name")
        # The time tells a replay from a return to earlier code, so a wrong clock must not lock the task.
        if registration.time > datetime.now(UTC) + MAX_CLOCK_LEAD:
            raise RegistrationError("the registration's time lies in the future: check the sender's clock")
        record = self._registry.tasks.get(task)
        if record and registration.time < record.registration.time and not _alike(registration, record.registration):
            raise RegistrationError(f"a later registration of {task}, made at {record.registration.time}, is in force")

    def _unchanged(self, registration: Registration) -> RegistrationAnswer | None:
        task, catalogue = registration.task.name, self._registry.catalogue
        record, live, suite = self._registry.tasks.get(task), catalogue.live.get(task), catalogue.live_suite(task)
        if record and live and suite and live.number >= record.number and _alike(registration, record.registration):
            return RegistrationAnswer(registration=registration.id, status="unchanged", number=live.number, suite=suite)
        return None

    def _generate(self, owner: str, registration: Registration) -> Suite:
        sample = registration.sample
        with TemporaryDirectory(prefix="prismadv-sample-") as folder:
            file = Path(folder, sample.file)
            file.write_bytes(unpack_sample(sample, owner, self._settings.storage))
            try:
                model = None if self._model is None else self._model.renewed()
                suite = generate_suite(registration.task, read_sample(file, sample.input), registration.probes, model)
            except PrismaDVError as error:
                raise RegistrationError(str(error).replace(str(file), sample.file)) from error
        if previous := registration.edited or self._registry.catalogue.live_suite(suite.task):
            suite = keep_edits(suite, previous)
        if len(suite.model_dump_json().encode()) > MAX_SUITE_BYTES:
            raise RegistrationError(f"the suite would be larger than the limit of {MAX_SUITE_BYTES // 2**20} MiB")
        return suite


def _alike(one: Registration, other: Registration) -> bool:
    """Whether they ask for the same. Two senders may compress the same sample differently."""
    incidental: dict[str, Any] = {"id": True, "time": True, "sample": {"content": True}}
    return one.model_dump(exclude=incidental) == other.model_dump(exclude=incidental)
