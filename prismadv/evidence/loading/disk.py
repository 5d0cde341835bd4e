"""A folder of source files. A task travels to other machines, so nothing outside it is seen, even by a link."""

import ast
import os
import re
import tokenize
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from prismadv.errors import TaskError, or_none, os_errors
from prismadv.evidence.loading.bounds import FOLDER_NAME, Bounds

MAX_CODE_BYTES = 2 * 2**20
MAX_PATH_LENGTH = 500

MODULE_FILE = rf"^({FOLDER_NAME}/)*\w[\w.-]*\.(py|sql)$"
SOURCE_FILE = rf"^({FOLDER_NAME}/)*{FOLDER_NAME}$"
_FOLDER = rf"({FOLDER_NAME}/)*"
_NOT_SCANNED = ("test", "tests", "migrations", "__pycache__")


class Disk:
    def __init__(self, root: Path, bounds: Bounds | None = None) -> None:
        self.root = root
        self.bounds = bounds or Bounds(root)
        self.has, self.read = cache(self._has), cache(self._read)

    def _has(self, path: str) -> bool:
        is_folder = not path or path.endswith("/")
        # Unlike `Path.is_file`, these do not raise on a folder that may not be entered.
        exists, pattern = (os.path.isdir, _FOLDER) if is_folder else (os.path.isfile, MODULE_FILE)
        if len(path) > MAX_PATH_LENGTH or not re.fullmatch(pattern, path) or not exists(f"{self.root}/{path}"):
            return False
        return (real := (self.root / path).resolve()).is_relative_to(self.root) and self.bounds.admit(real)

    def _read(self, file: str) -> str | None:
        """None if it is unreadable or too large."""
        return or_none(TaskError, read_source, self.root / file, MAX_CODE_BYTES)

    def text(self, file: str) -> str:
        return self.read(file) or ""

    def modules_in(self, folder: str) -> Iterator[str]:
        for parent, folders, names in os.walk(self.root / folder):
            folders[:] = sorted(name for name in folders if name.isidentifier() and name not in _NOT_SCANNED)
            files = (self.path_of(Path(parent, name)) for name in sorted(names) if name.endswith(".py"))
            yield from filter(self.has, files)

    def path_of(self, file: Path) -> str:
        return file.relative_to(self.root).as_posix()


def read_source(file: Path, limit: int) -> str:
    try:
        with os_errors(f"cannot read {file}", TaskError):
            check_size(file, file.stat().st_size, limit)
            with tokenize.open(file) as source:
                return source.read()
    except (SyntaxError, UnicodeDecodeError) as error:
        raise TaskError(f"cannot read {file} as source code: {error}") from error


def parsed(code: str) -> ast.Module | None:
    """None unless this Python takes it as it is."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def check_size(file: Path, size: int, limit: int) -> None:
    if size > limit:
        raise TaskError(f"{file} is larger than the limit of {limit // 2**20} MiB for a task")
