"""Records in a schema registry's wire format, as JSON text."""

from collections.abc import Mapping, Sequence

from prismadv.errors import PrismaDVError


class RegistryError(PrismaDVError):
    """The schema registry cannot be reached, which says nothing about the records."""


class RegistryDecoder:
    def __init__(self, properties: Mapping[str, str | int | float | bool]) -> None:
        raise RegistryError("schema registries are not supported")

    def to_json(self, topic: str, values: Sequence[bytes]) -> list[bytes | str]:
        """For each value its JSON text, or why it cannot be decoded."""
        raise NotImplementedError
