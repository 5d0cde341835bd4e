"""Consuming what the gate lets through: in whole batches with outcomes, or in a plain poll loop."""

from prismadv.stream.client.batch import Batch
from prismadv.stream.client.consumer import GatedConsumer
from prismadv.stream.client.dropin import Consumer

__all__ = ["Batch", "Consumer", "GatedConsumer"]
