from unittest.mock import Mock

import pytest

from prismadv.stream.events import ChangeRequest, LiveSuite
from prismadv_services.generator.changes import decide
from prismadv_services.settings import ServiceSettings
from prismadv_services.tasks.registration import RegistrationError


def test_a_rollback_brings_back_no_reference_topic_that_the_owner_has_lost():
    live = LiveSuite(task="billing", owner="team", source="orders", version="new", number=2)
    earlier = live.model_copy(update={"version": "old", "number": 1, "references": {"customers": "people"}})
    registry = Mock(**{"published.return_value": live, "catalogue.find.return_value": (earlier, None)})
    registry.catalogue.live = {"billing": live}
    settings = ServiceSettings(owners={"team": ["orders"]})
    with pytest.raises(RegistrationError, match="reference topic people"):
        decide(settings, registry, "team", ChangeRequest(task="billing", rollback="1"))
