"""Clients and frameworks that read the topic, and bring each record to the task."""

from prismadv.evidence.code.operations.frameworks import bytewax, clients, cloudevents, faust, handlers, quix

SUBSCRIPTIONS = ("subscriber", "consumes", "agent")  # The decorators that make a function a handler.

__all__ = ["SUBSCRIPTIONS", "bytewax", "clients", "cloudevents", "faust", "handlers", "quix"]
