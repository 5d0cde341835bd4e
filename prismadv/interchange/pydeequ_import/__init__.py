"""Reads PyDeequ calls as constraints. The text is parsed, and never run."""

from prismadv.interchange.pydeequ_import.lines import Refusal, import_line, import_lines
from prismadv.interchange.pydeequ_import.syntax import UnsupportedCall

__all__ = ["Refusal", "UnsupportedCall", "import_line", "import_lines"]
