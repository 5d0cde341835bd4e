"""A consumer's code, as text. Nothing here runs it."""

import re
import tokenize
from functools import cached_property
from os import PathLike
from pathlib import Path

from pydantic import Field

from prismadv.documents import NAME_PATTERN, Document, Name, content_hash
from prismadv.errors import TaskError

MAX_CODE_BYTES = 512 * 2**10


class Task(Document):
    name: Name
    file: str = Field(description="The name of the task's file, without its folder.")
    code: str = Field(max_length=MAX_CODE_BYTES)

    @cached_property
    def code_version(self) -> str:
        return content_hash(self.code)


def load_task(path: str | PathLike[str], name: str | None = None) -> Task:
    """Read a task from a file; it is named after the file unless `name` is given."""
    file = Path(path)
    try:
        if file.stat().st_size > MAX_CODE_BYTES:
            raise TaskError(f"{file} is larger than the limit of {MAX_CODE_BYTES // 2**10} KiB for a task")
        with tokenize.open(file) as source:
            code = source.read()
    except OSError as error:
        raise TaskError(f"cannot read {file}: {error.strerror}") from error
    except (SyntaxError, UnicodeDecodeError) as error:
        raise TaskError(f"cannot read {file} as source code: {error}") from error
    return Task(name=task_name(file, name), file=file.name, code=code)


def task_name(file: Path, name: str | None = None) -> str:
    if name is None:
        return re.sub(r"[^A-Za-z0-9_-]+", "_", file.stem).strip("_-")[:100] or "task"
    if not re.fullmatch(NAME_PATTERN, name):
        raise TaskError(f"{name!r} cannot name a task: use up to 100 letters, digits, '_' and '-'")
    return name
