"""An outage and a bad record must never be taken for each other."""

from prismadv.errors import PrismaDVError


class RegistryError(PrismaDVError):
    """The schema registry cannot be used, which says nothing about the records."""


class UnusableSchema(RegistryError):
    """A record's schema exists, but we cannot use it. The fault is ours, and waiting does not mend it."""


class Undecodable(Exception):
    """The message is the record's cause. It travels in a header, so it holds none of the record's values."""
