"""The validator service: the gate itself."""
