"""Batches kept for learning: Parquet files in the storage location, with each record's JSON text as one row."""

import io
import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress

import fsspec
import polars as pl

from prismadv.tables import Table, decode_records
from prismadv_services.storage.location import StorageError, read_stored, storage_errors, url_of

_FORMAT = {"prismadv.format": "1"}
# A verdict supplies the name, so it must not be able to point anywhere else.
_NAME = re.compile(r"batches/[A-Za-z0-9._-]+@[0-9]+-[0-9]+-[0-9]+\.parquet")


def keep_batch(storage: str, source: str, partition: int, offsets: tuple[int, int], records: Sequence[bytes]) -> str:
    """Returns the batch's name. The text is kept, not a table: its odd values are what we learn from."""
    name, content = f"batches/{source}@{partition}-{offsets[0]}-{offsets[1]}.parquet", io.BytesIO()
    pl.Series("record", records, pl.Binary).to_frame().write_parquet(content, statistics=False, metadata=_FORMAT)
    with storage_errors("cannot keep a batch"), fsspec.open(url_of(storage, name), "wb") as file:
        file.write(content.getbuffer())
    return name


def load_batch(storage: str, name: str) -> Table | None:
    """None if the batch has expired, or is not one that a validator wrote whole."""
    if not _NAME.fullmatch(name) or (content := read_stored(storage, name, "a kept batch")) is None:
        return None
    try:
        if not _FORMAT.items() <= pl.read_parquet_metadata(content).items():
            raise StorageError(f"{name} is in a format that this release cannot read")
        return decode_records(pl.read_parquet(content)["record"].to_list())[0]
    except pl.exceptions.PolarsError:
        return None


def prune(storage: str, max_age_seconds: float, max_bytes: int, spare: Collection[str] = ()) -> int:
    """Delete the batches that are too old, and the oldest of the rest until they fit. Returns how many."""
    with storage_errors("cannot prune the kept batches"):
        files, root = fsspec.url_to_fs(storage.rstrip("/"))
        found = files.find(f"{root}/batches", detail=True)
        ages = {path: time.time() - _written(files, path, info) for path, info in found.items()}
        spared = {f"{root}/{name}" for name in spare} & found.keys()
        size, deleted = sum(found[path]["size"] for path in spared), 0
        for path in sorted(found.keys() - spared, key=ages.__getitem__):
            size += found[path]["size"]
            if size > max_bytes or ages[path] > max_age_seconds:
                with suppress(FileNotFoundError):
                    files.rm_file(path)
                deleted += 1
    return deleted


def _written(files: fsspec.AbstractFileSystem, path: str, info: dict[str, object]) -> float:
    listed = info.get("mtime")
    return listed if isinstance(listed, float) else float(files.modified(path).timestamp())
