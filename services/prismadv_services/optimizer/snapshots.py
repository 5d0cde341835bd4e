"""The store's snapshot in the shared storage location, by which it outlives the topics' retention."""

import gzip
import zlib

import fsspec
from pydantic import ValidationError

from prismadv.errors import first_problem
from prismadv_services.optimizer.store import Snapshot
from prismadv_services.storage.location import StorageError, replace_file, storage_errors


class SnapshotFile:
    def __init__(self, storage: str, topic_prefix: str) -> None:
        self._name = f"optimizer/{topic_prefix}store.json.gz"
        with storage_errors("cannot keep the optimizer's store"):
            self._files, self._path = fsspec.url_to_fs(f"{storage.rstrip('/')}/{self._name}")

    def load(self) -> Snapshot:
        """Raises rather than starting empty, since the next snapshot would replace the unread one."""
        with storage_errors(f"cannot read {self._name}"):
            try:
                content = self._files.cat_file(self._path)
            except FileNotFoundError:
                return Snapshot()
        try:
            return Snapshot.model_validate_json(gzip.decompress(content))
        except (ValidationError, OSError, EOFError, zlib.error) as error:
            cause = first_problem(error) if isinstance(error, ValidationError) else "it is not whole gzip"
            raise StorageError(
                f"cannot read {self._name} in PRISMADV_STORAGE: {cause}; move it away to start from the topics"
            ) from error

    def save(self, snapshot: Snapshot) -> None:
        content = gzip.compress(snapshot.model_dump_json().encode(), compresslevel=3)
        with storage_errors(f"cannot write {self._name}"):
            replace_file(self._files, self._path, content)
