"""A malformed control event is logged, counted and skipped. It never stops a service."""

from typing import TypeVar

import structlog
from prometheus_client import CollectorRegistry, Counter
from pydantic import BaseModel, ValidationError

from prismadv.errors import PrismaDVError, first_problem

log = structlog.get_logger(__name__)

Model = TypeVar("Model", bound=BaseModel)


class EventParser:
    """A service has one, since it owns a metric."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._malformed = Counter(
            "prismadv_malformed_events", "Control events that were skipped.", ["topic"], registry=registry
        )

    def watch(self, topic: str) -> None:
        """Start the topic's count at zero, so that the first malformed event shows as an increase."""
        self._malformed.labels(topic)

    def parse(self, model: type[Model], value: bytes | None, topic: str, **position: object) -> Model | None:
        """The event, or None once it has been reported. `position` goes into the log."""
        try:
            return model.model_validate_json(value or b"")
        except ValidationError as error:
            self.skip(first_problem(error), topic, **position)
        except (PrismaDVError, RecursionError) as error:
            self.skip(str(error), topic, **position)
        except Exception as error:
            # pydantic lets through whatever else a model's own checks raise, and a restart would meet the event again.
            self.skip(repr(error), topic, **position)
        return None

    def skip(self, cause: str, topic: str, **position: object) -> None:
        self._malformed.labels(topic).inc()
        log.warning("skipped a malformed event", topic=topic, cause=cause[:500], **position)
