"""What a batch's records say: rows to judge, and records that nobody could read."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from fsspec.implementations.local import LocalFileSystem

from prismadv.errors import InputError, validation_errors
from prismadv.stream.decoding import RegistryDecoder, UnusableSchema
from prismadv.stream.reference import BatchReference, LocationError
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.storage.location import storage_errors


@dataclass(frozen=True)
class Contents:
    """Records are named by their position in the batch. Tombstones appear nowhere."""

    # Each record as JSON text, or else the Parquet file that the batch's one record stands for.
    texts: Mapping[int, bytes] = field(default_factory=dict)
    file: Path | None = None
    unreadable: Mapping[int, str] = field(default_factory=dict)
    # Why we cannot read the batch, through no fault of its records.
    failure: str | None = None


class Opener:
    def __init__(self, settings: ValidatorSettings) -> None:
        self._locations = settings.locations
        self._decoder = RegistryDecoder(settings.schema_registry) if settings.schema_registry else None

    @contextmanager
    def open(self, batch: SourceBatch) -> Iterator[Contents]:
        """An outage of the registry or of the storage raises, since it says nothing about the records."""
        if batch.is_reference and (value := batch.records[0][0]) is not None:
            with TemporaryDirectory(prefix="prismadv-") as folder:
                try:
                    contents = Contents(file=_fetch(value, self._locations.get(batch.source, ()), Path(folder)))
                except (InputError, LocationError) as error:
                    contents = Contents(unreadable={0: str(error)})
                yield contents
        else:
            yield self.records(batch)

    def records(self, batch: SourceBatch) -> Contents:
        values = {at: record[0] for at, record in enumerate(batch.records) if record[0] is not None}
        return Contents(values) if self._decoder is None else _decoded(self._decoder, batch, values)


def _decoded(decoder: RegistryDecoder, batch: SourceBatch, values: Mapping[int, bytes]) -> Contents:
    try:
        texts = decoder.to_json(batch.source, list(values.values()), [batch.records[at][3] for at in values])
    except UnusableSchema as error:
        return Contents(failure=str(error))
    decoded = dict(zip(values, texts, strict=True))
    return Contents(
        {at: text for at, text in decoded.items() if isinstance(text, bytes)},
        unreadable={at: cause for at, cause in decoded.items() if isinstance(cause, str)},
    )


def _fetch(value: bytes, allowed: Sequence[str], folder: Path) -> Path:
    """A file on a mounted volume stays where it is; any other is copied to `folder`."""
    with validation_errors("not a reference"):
        reference = BatchReference.model_validate_json(value)
    with storage_errors("cannot read a referenced batch"):
        files, path = reference.locate(allowed)
        file = Path(path) if isinstance(files, LocalFileSystem) else folder / "batch.parquet"
        if not files.isfile(path):
            raise InputError("the referenced file does not exist")
        if not isinstance(files, LocalFileSystem):
            with files.open(path) as remote, file.open("wb") as copy:
                shutil.copyfileobj(remote, copy)
        with file.open("rb") as stream:
            if stream.read(4) != b"PAR1":
                raise InputError("the referenced file is not Parquet")
            stream.seek(0)
            if hashlib.file_digest(stream, "sha256").hexdigest() != reference.sha256:
                raise InputError("the referenced file does not match its checksum")
    return file
