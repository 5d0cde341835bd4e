"""Calls that hand values to other code: stores, producers, logs, and libraries that are not known."""
