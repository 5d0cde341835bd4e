from unittest.mock import Mock

import pytest

from prismadv.evidence.task import Task
from prismadv.stream.events import ChangeRequest, LiveSuite
from prismadv_services.generator import renewals
from prismadv_services.generator.changes import decide
from prismadv_services.settings import ServiceSettings
from prismadv_services.tasks.registration import RegistrationError
from tests.support.gate import suite


def test_a_rollback_brings_back_no_reference_topic_that_the_owner_has_lost():
    live = LiveSuite(task="billing", owner="team", source="orders", version="new", number=2)
    earlier = live.model_copy(update={"version": "old", "number": 1, "references": {"customers": "people"}})
    registry = Mock(**{"published.return_value": live, "catalogue.find.return_value": (earlier, None)})
    registry.catalogue.live = {"billing": live}
    settings = ServiceSettings(owners={"team": ["orders"]})
    with pytest.raises(RegistrationError, match="reference topic people"):
        decide(settings, registry, "team", ChangeRequest(task="billing", rollback="1"))


@pytest.mark.parametrize(("code", "is_other"), [("x = 1", False), ("x = 2", True)])
def test_a_suite_from_before_lookup_files_counted_is_not_said_to_be_of_other_code(monkeypatch, code, is_other):
    task = Task(name="billing", file="billing.py", code="x = 1", lookups=[{"file": "rates.csv", "text": "n"}])
    old = suite("billing", "n > 0").revised(
        code_version=Task(name="billing", file="billing.py", code=code).code_version
    )
    live = LiveSuite(task="billing", owner="team", source="orders", version=old.version, number=1)
    known = {"published.return_value": live, "catalogue.find.return_value": (live, old)}
    record = Mock(**{"registration.task": task, "registration.strict": False})
    registry = Mock(tasks={"billing": record}, **known, **{"is_registering.return_value": False})
    monkeypatch.setattr(renewals, "regenerate", lambda *_: old.revised(code_version=task.code_version))
    answer = renewals.Renewals(Mock(), registry, None).decide("team", ChangeRequest(task="billing", regenerate="look"))
    assert any(change.startswith("code: ") for change in answer.regeneration.changes) == is_other
