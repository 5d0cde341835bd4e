"""Constraints from what the probes found."""
