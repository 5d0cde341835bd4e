from confluent_kafka import Message
from prometheus_client import CollectorRegistry
from pydantic import BaseModel, model_validator

from prismadv_services.kafka.events import EventParser


class Share(BaseModel):
    whole: int

    @model_validator(mode="after")
    def _divide(self):
        assert 1 / self.whole
        return self


def test_an_event_that_breaks_its_own_checks_is_counted_and_skipped():
    registry = CollectorRegistry()
    assert EventParser(registry).parse(Share, Message(topic="shares", value=b'{"whole": 0}')) is None
    assert registry.get_sample_value("prismadv_malformed_events_total", {"topic": "shares"}) == 1
