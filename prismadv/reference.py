"""A batch that is too large for Kafka travels as one record that names a Parquet file."""

import hashlib
import io
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field

from prismadv.documents import Document
from prismadv.errors import InputError

if TYPE_CHECKING:
    import polars


class BatchReference(Document):
    """The value of a record that has the header `prismadv.reference`."""

    format: Literal[1] = 1
    location: str = Field(max_length=2000, pattern=r"^[^\x00-\x1f*?\[\]]+$", description="A path or an fsspec URL.")
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$", description="Of the file's bytes.")

    @classmethod
    def to(cls, location: str) -> Self:
        import fsspec

        with fsspec.open(location) as file:
            return cls(location=location, sha256=hashlib.file_digest(file, "sha256").hexdigest())

    def read(self) -> "polars.DataFrame":
        """The file may have been replaced since the gate saw it, so the checksum is checked again."""
        import fsspec
        import polars

        with fsspec.open(self.location) as file:
            content = file.read()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise InputError(f"{self.location} does not match its checksum")
        return polars.read_parquet(io.BytesIO(content))
