"""Replies by the hash of their request. They are kept as plain text: DSPy's own cache holds pickles."""

import os
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from cachetools import LRUCache

from prismadv.errors import os_errors
from prismadv.model.settings import ModelError


class ReplyCache:
    """Memory and folder each hold at most `max_bytes`. A folder that fails later only costs calls."""

    def __init__(self, max_bytes: int, folder: Path | None = None) -> None:
        self._max_bytes = max_bytes
        self._memory: LRUCache[str, bytes] = LRUCache(max_bytes, getsizeof=len)
        self._folder = folder if max_bytes else None
        self._lock = threading.Lock()
        if self._folder is not None:
            with os_errors(f"cannot keep the model's cache in {folder}", ModelError):
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def get(self, key: str) -> str | None:
        with self._lock, suppress(OSError, UnicodeDecodeError):
            if key in self._memory:
                return self._memory[key].decode()
            if self._folder is not None:
                with (self._folder / f"{key}.reply").open("rb") as file:
                    return file.read(self._max_bytes).decode()
        return None

    def put(self, key: str, reply: str) -> None:
        content = reply.encode(errors="replace")
        if not 0 < len(content) <= self._max_bytes:
            return
        with self._lock, suppress(OSError):
            self._memory[key] = content
            if self._folder is not None:
                descriptor, name = tempfile.mkstemp(".reply", dir=self._folder)
                with os.fdopen(descriptor, "wb") as file:
                    file.write(content)
                Path(name).replace(self._folder / f"{key}.reply")
                self._drop_oldest(self._folder)

    def forget(self, key: str) -> None:
        with self._lock, suppress(OSError):
            self._memory.pop(key, None)
            if self._folder is not None:
                (self._folder / f"{key}.reply").unlink()

    def _drop_oldest(self, folder: Path) -> None:
        room = self._max_bytes
        found = [(file.stat(), file) for file in folder.glob("*.reply")]
        for status, file in sorted(found, key=lambda entry: -entry[0].st_mtime_ns):
            room -= status.st_size
            if room < 0:
                file.unlink(missing_ok=True)
