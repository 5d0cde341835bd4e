"""A file for each task in the storage location, such as its history. The optimizer writes them for the commands."""

from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from prismadv.assessment.history import History
from prismadv.assessment.history.history import MAX_HISTORY_BYTES
from prismadv.documents import Document
from prismadv.errors import validation_errors
from prismadv_services.storage.location import StorageError, delete_stored, read_stored, write_stored

Content = TypeVar("Content", bound=Document)


@dataclass(frozen=True)
class TaskFiles(Generic[Content]):
    storage: str
    topic_prefix: str
    folder: str
    kind: type[Content]

    def save(self, task: str, content: Content) -> None:
        write_stored(self.storage, self._name(task), content.model_dump_json().encode())

    def delete(self, task: str) -> None:
        delete_stored(self.storage, self._name(task))

    def load(self, task: str) -> Content | None:
        content = read_stored(self.storage, self._name(task), limit=MAX_HISTORY_BYTES)
        with validation_errors(f"cannot read {self._name(task)} in PRISMADV_STORAGE", StorageError):
            return None if content is None else self.kind.model_validate_json(content)

    def _name(self, task: str) -> str:
        return f"{self.folder}/{self.topic_prefix}{task}.json"


HistoryFiles = partial(TaskFiles[History], folder="histories", kind=History)
