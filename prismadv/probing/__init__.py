"""Probes: the task run on mutated copies of its sample."""
