"""Consuming a task's gated topic in whole batches, and reporting how each one went."""

from prismadv.client.batch import Batch
from prismadv.client.consumer import GatedConsumer

__all__ = ["Batch", "GatedConsumer"]
