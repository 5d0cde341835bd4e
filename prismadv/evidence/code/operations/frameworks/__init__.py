"""Clients and frameworks that read the topic, and bring each record to the task."""

SUBSCRIPTIONS = ("subscriber", "consumes", "agent")  # The decorators that make a function a handler.
