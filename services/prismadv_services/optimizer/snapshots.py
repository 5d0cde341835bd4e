"""The store's snapshot in the shared storage location, by which it outlives the topics' retention."""

import gzip
import zlib

from pydantic import ValidationError

from prismadv.errors import first_problem
from prismadv_services.optimizer.store import Snapshot
from prismadv_services.storage.location import StorageError, read_stored, write_stored


class SnapshotFile:
    def __init__(self, storage: str, topic_prefix: str) -> None:
        self._storage, self._name = storage, f"optimizer/{topic_prefix}store.json.gz"

    def load(self) -> Snapshot:
        """Raises rather than starting empty, since the next snapshot would replace the unread one."""
        if (content := read_stored(self._storage, self._name)) is None:
            return Snapshot()
        try:
            return Snapshot.model_validate_json(gzip.decompress(content))
        except (ValidationError, OSError, EOFError, zlib.error) as error:
            cause = first_problem(error) if isinstance(error, ValidationError) else "it is not whole gzip"
            raise StorageError(
                f"cannot read {self._name} in PRISMADV_STORAGE: {cause}; move it away to start from the topics"
            ) from error

    def save(self, snapshot: Snapshot) -> None:
        write_stored(self._storage, self._name, gzip.compress(snapshot.model_dump_json().encode(), compresslevel=3))
