"""A consumer's code, as text. Nothing here runs it."""

import os
import re
import tokenize
from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from prismadv.documents import NAME_PATTERN, Document, Name, content_hash
from prismadv.errors import TaskError
from prismadv.notebooks import code_cells, without_outputs

MAX_CODE_BYTES = 512 * 2**10
MAX_NOTEBOOK_BYTES = 64 * 2**20  # With its outputs, which are dropped.
MAX_MODULES = 200

_MODULE_FILE = r"^(\w[\w-]*/)*\w[\w.-]*\.(py|sql)$"
# Patterns rather than a parser, since the code may be a fragment or newer than this Python.
_IMPORT = re.compile(
    r"(?m)(?:^|[;:])[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+)?import\b[ \t]*(\([^)]*\)|(?:\\\n|[^\n#;])*)"
)
_QUERY_FILE = re.compile(r"""['"](?:\./)?([\w./-]+\.sql)['"]""")


class Module(Document):
    file: str = Field(pattern=_MODULE_FILE, max_length=500, description="Its path from the task's folder.")
    code: str


class Task(Document):
    name: Name
    file: str = Field(description="The name of the task's file, without its folder.")
    code: str = Field(max_length=MAX_CODE_BYTES)
    modules: tuple[Module, ...] = Field((), max_length=MAX_MODULES, description="The local files that the code uses.")
    omitted: tuple[str, ...] = Field((), description="Local files that were unreadable, or did not fit.")

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if len(self.code) + sum(len(module.code) for module in self.modules) > MAX_CODE_BYTES:
            raise ValueError(f"a task and its modules may hold {MAX_CODE_BYTES // 2**10} KiB")
        return self

    @cached_property
    def code_version(self) -> str:
        modules = {module.file: module.code for module in self.modules}
        return content_hash([self.code, modules] if modules else self.code)


def load_task(path: str | PathLike[str], name: str | None = None) -> Task:
    """Read a task and the local files that it uses; it is named after its file unless `name` is given."""
    file = Path(path)
    if file.suffix.lower() == ".ipynb":
        code = without_outputs(file.name, _read(file, MAX_NOTEBOOK_BYTES))
        _check_size(file, len(code), MAX_CODE_BYTES)
        python = "\n".join(code_cells(file.name, code))
    else:
        code = _read(file, MAX_CODE_BYTES)
        python = "" if file.suffix.lower() == ".sql" else code
    modules, omitted = _local_files(file, python, MAX_CODE_BYTES - len(code.encode()))
    return Task(name=task_name(file, name), file=file.name, code=code, modules=modules, omitted=omitted)


def module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def task_name(file: Path, name: str | None = None) -> str:
    if name is None:
        return re.sub(r"[^A-Za-z0-9_-]+", "_", file.stem).strip("_-")[:100] or "task"
    if not re.fullmatch(NAME_PATTERN, name):
        raise TaskError(f"{name!r} cannot name a task: use up to 100 letters, digits, '_' and '-'")
    return name


def _read(file: Path, limit: int) -> str:
    try:
        _check_size(file, file.stat().st_size, limit)
        with tokenize.open(file) as source:
            return source.read()
    except OSError as error:
        raise TaskError(f"cannot read {file}: {error.strerror}") from error
    except (SyntaxError, UnicodeDecodeError) as error:
        raise TaskError(f"cannot read {file} as source code: {error}") from error


def _check_size(file: Path, size: int, limit: int) -> None:
    if size > limit:
        raise TaskError(f"{file} is larger than the limit of {limit // 2**10} KiB for a task")


def _local_files(task_file: Path, code: str, room: int) -> tuple[tuple[Module, ...], tuple[str, ...]]:
    """Nearest first. A task travels to other machines, so nothing outside its folder is taken, even by a link."""
    folder, seen = task_file.parent.resolve(), {task_file.name}
    modules: list[Module] = []
    omitted: list[str] = []
    waiting = list(_named_files(task_file.name, code))
    for name in waiting:
        if name in seen or len(name) > 200 or not re.fullmatch(_MODULE_FILE, name):
            continue
        seen.add(name)
        # Unlike `Path.is_file`, this does not raise on a folder that may not be entered.
        if not os.path.isfile(file := folder / name) or not file.resolve().is_relative_to(folder):  # noqa: PTH113
            continue
        try:
            text = _read(file, room if len(modules) < MAX_MODULES else -1)
        except TaskError:
            omitted.append(name)
            continue
        room -= len(text.encode())
        modules.append(Module(file=name, code=text))
        waiting += _named_files(name, text) if name.endswith(".py") else ()
    return tuple(modules), tuple(omitted)


def _named_files(file: str, code: str) -> Iterator[str]:
    """Every path that the code's imports and query files could mean."""
    for dots, package, listed in _IMPORT.findall(code):
        base = [*(file.split("/")[: -len(dots)] if dots else []), *filter(None, package.split("."))]
        for name in re.findall(r"(?:^|[,(])[\s\\]*([\w.*]+)", re.sub(r"#.*", "", listed)):
            parts = [*base, *name.split(".")]
            for path in ("/".join(parts[:end]) for end in range(1, min(len(parts), 20) + 1)):
                yield from (f"{path}/__init__.py", f"{path}.py")
    yield from _QUERY_FILE.findall(code)
