"""Engines measure metrics on a batch. They never judge."""
