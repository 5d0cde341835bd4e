"""Records in a schema registry's wire format, as JSON text."""

from prismadv.stream.decoding.decoder import RegistryDecoder
from prismadv.tables.wire.errors import RegistryError, UnusableSchema
from prismadv.tables.wire.framing import is_framed, needs_registry

__all__ = ["RegistryDecoder", "RegistryError", "UnusableSchema", "is_framed", "needs_registry"]
