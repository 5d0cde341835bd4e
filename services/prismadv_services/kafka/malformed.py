"""A malformed control event is logged, counted and skipped. It never stops a service."""

from typing import TypeVar

import structlog
from confluent_kafka import Message
from prometheus_client import CollectorRegistry, Counter
from pydantic import BaseModel, ValidationError

from prismadv.errors import PrismaDVError, first_problem

log = structlog.get_logger(__name__)

Model = TypeVar("Model", bound=BaseModel)


class EventParser:
    """A service has one, since it owns a metric. Without a registry it only logs."""

    def __init__(self, registry: CollectorRegistry | None = None) -> None:
        self._malformed = Counter(
            "prismadv_malformed_events", "Control events that were skipped.", ["topic"], registry=registry
        )

    def watch(self, topic: str) -> None:
        """Start the topic's count at zero, so that the first malformed event shows as an increase."""
        self._malformed.labels(topic)

    def parse(self, model: type[Model], message: Message) -> Model | None:
        """The event, or None once it has been reported."""
        try:
            return model.model_validate_json(message.value() or b"")
        except ValidationError as error:
            self.skip(first_problem(error), message)
        except Exception as error:
            # pydantic lets through whatever else a model's own checks raise, and a restart would meet the event again.
            self.skip(str(error) if isinstance(error, PrismaDVError | RecursionError) else repr(error), message)
        return None

    def skip(self, cause: str, message: Message) -> None:
        self._malformed.labels(message.topic()).inc()
        position = {"topic": message.topic(), "partition": message.partition(), "offset": message.offset()}
        log.warning("skipped a malformed event", cause=cause[:500], **position)
