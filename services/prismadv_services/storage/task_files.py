"""A file for each task in the storage location, such as its history. The optimizer writes them for the commands."""

from contextlib import suppress
from typing import Generic, TypeVar

import fsspec
from pydantic import ValidationError

from prismadv.assessment.history import History
from prismadv.assessment.history.history import MAX_HISTORY_BYTES
from prismadv.documents import Document
from prismadv.errors import first_problem
from prismadv_services.storage.location import StorageError, replace_file, storage_errors

Content = TypeVar("Content", bound=Document)


class TaskFiles(Generic[Content]):
    folder: str
    kind: type[Content]

    def __init__(self, storage: str, topic_prefix: str) -> None:
        self._storage = storage.rstrip("/")
        self._prefix = topic_prefix

    def save(self, task: str, content: Content) -> None:
        with storage_errors(f"cannot write {self._name(task)}"):
            files, path = fsspec.url_to_fs(f"{self._storage}/{self._name(task)}")
            replace_file(files, path, content.model_dump_json().encode())

    def delete(self, task: str) -> None:
        with storage_errors(f"cannot delete {self._name(task)}"), suppress(FileNotFoundError):
            files, path = fsspec.url_to_fs(f"{self._storage}/{self._name(task)}")
            files.rm_file(path)

    def load(self, task: str) -> Content | None:
        with storage_errors(f"cannot read {self._name(task)}"):
            try:
                with fsspec.open(f"{self._storage}/{self._name(task)}") as file:
                    content = file.read(MAX_HISTORY_BYTES)
            except FileNotFoundError:
                return None
        try:
            return self.kind.model_validate_json(content)
        except ValidationError as error:
            raise StorageError(f"cannot read {self._name(task)} in PRISMADV_STORAGE: {first_problem(error)}") from error

    def _name(self, task: str) -> str:
        return f"{self.folder}/{self._prefix}{task}.json"


class HistoryFiles(TaskFiles[History]):
    folder, kind = "histories", History
