"""Records in a schema registry's wire format, as JSON text."""

from prismadv.decoding.decoder import RegistryDecoder, is_framed
from prismadv.decoding.errors import RegistryError

__all__ = ["RegistryDecoder", "RegistryError", "is_framed"]
