"""A batch that is too large for Kafka travels as one record that names a Parquet file."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self
from urllib.parse import unquote

from pydantic import Field

from prismadv.documents import Document
from prismadv.errors import InputError, PrismaDVError

if TYPE_CHECKING:
    import fsspec
    import polars


class LocationError(PrismaDVError):
    """A referenced file may not be read or cannot be reached, which says nothing about its data."""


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

    def read(self, locations: Sequence[str]) -> "polars.DataFrame":
        """The file may have been replaced since the gate saw it, so the checksum is checked again."""
        import polars

        try:
            files, path = self.locate(locations)
            if not files.isfile(path):
                raise FileNotFoundError(path)
            content = files.cat_file(path)
        except PrismaDVError:
            raise
        except Exception as error:  # Each of fsspec's stores has errors of its own.
            raise LocationError(f"cannot read {self.location} ({type(error).__name__})") from error
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise InputError(f"{self.location} does not match its checksum")
        try:
            return polars.read_parquet(io.BytesIO(content))
        except (polars.exceptions.PolarsError, polars.exceptions.PanicException, OSError) as error:
            raise InputError(f"{self.location} is not a Parquet table") from error

    def locate(self, locations: Sequence[str]) -> tuple["fsspec.AbstractFileSystem", str]:
        """The file system and the path, if they lie in one of these folders."""
        import fsspec
        from fsspec.implementations.local import LocalFileSystem

        roots = [root for root in locations if root and self.location.startswith(root.rstrip("/") + "/")]
        # fsspec reads `::` as a chain of addresses.
        if not roots or "::" in self.location or ".." in unquote(self.location).replace("\\", "/").split("/"):
            raise LocationError(f"{self.location} is outside the allowed `locations`")
        files, path = fsspec.url_to_fs(self.location)
        if isinstance(files, LocalFileSystem):
            path = Path(path).resolve()
            # Strict, so that a volume which is not mounted is an outage and not a missing file.
            if not any(path.is_relative_to(Path(fsspec.url_to_fs(root)[1]).resolve(strict=True)) for root in roots):
                raise LocationError(f"{self.location} is a link to a place outside the allowed `locations`")
        return files, str(path)
