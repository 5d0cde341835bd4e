"""A consumer's code, as text. Nothing here runs it."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property
from operator import not_
from os import PathLike
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from prismadv.documents import NAME_PATTERN, Document, Name, content_hash
from prismadv.errors import TaskError
from prismadv.evidence.loading.bounds import FOLDER_NAME, Bounds, find_bounds
from prismadv.evidence.loading.disk import MAX_CODE_BYTES as MAX_CODE_BYTES
from prismadv.evidence.loading.disk import MAX_PATH_LENGTH, MODULE_FILE, SOURCE_FILE, Disk, check_size, read_source
from prismadv.evidence.loading.entries import QUALIFIED_NAME, check_entry, find_entry
from prismadv.evidence.loading.gathering import MAX_MODULES, Gathered, gather, lowest_disk
from prismadv.evidence.loading.imports import Texts, resolve
from prismadv.evidence.loading.lookups import MAX_LOOKUPS, Lookup, read_lookups
from prismadv.evidence.loading.other_files import is_program, refuse_other_file
from prismadv.evidence.loading.programs import read_program
from prismadv.evidence.loading.table_definitions import table_definitions
from prismadv.evidence.loading.versions import version_of
from prismadv.evidence.notebooks import code_cells, without_outputs

MAX_NOTEBOOK_BYTES = 64 * 2**20  # With its outputs, which are dropped.
MAX_ENTRIES = 100
SUITE = "suite"  # The language of a task that has no code. Its registration holds the suite.
_SCHEMA_LANGUAGES = ("Avro", "JSON Schema", "Protobuf")

_FOLDER = rf"^({FOLDER_NAME}(/{FOLDER_NAME})*)?$"
_Entry = Annotated[str, Field(pattern=rf"^.+:{QUALIFIED_NAME}$")]


class Module(Document):
    file: str = Field(pattern=SOURCE_FILE, max_length=MAX_PATH_LENGTH, description="Its path from the root.")
    code: str


class Task(Document):
    name: Name
    file: str = Field(description="The name of the task's file, without its folder.")
    code: str = Field(max_length=MAX_CODE_BYTES)
    modules: tuple[Module, ...] = Field((), max_length=MAX_MODULES, description="The local files that the code uses.")
    omitted: tuple[str, ...] = Field((), description="Local files that were unreadable, or did not fit.")
    # These are written only when set, so that an older service still reads the other tasks.
    folder: str = Field("", pattern=_FOLDER, exclude_if=not_, description="The task's folder, from the root.")
    entries: tuple[_Entry, ...] = Field(
        (), max_length=MAX_ENTRIES, exclude_if=not_, description="Handlers of a record, as `FILE:qualified.name`."
    )
    language: str = Field(
        "", max_length=100, exclude_if=not_, description="What the task is, unless Python, a notebook or SQL."
    )
    digest: str = Field(
        "", pattern=r"^([0-9a-f]{12})?$", exclude_if=not_, description="The code version, where not all code travels."
    )
    lookups: tuple[Lookup, ...] = Field(
        (), max_length=MAX_LOOKUPS, exclude_if=not_, description="The data files in which the code looks keys up."
    )

    @model_validator(mode="after")
    def _fits(self) -> Self:
        texts = [self.code, *(module.code for module in self.modules), *(lookup.text for lookup in self.lookups)]
        if sum(map(len, texts)) > MAX_CODE_BYTES:
            raise ValueError(f"a task and its modules may hold {MAX_CODE_BYTES // 2**20} MiB")
        if not self.language and not all(re.fullmatch(MODULE_FILE, module.file) for module in self.modules):
            raise ValueError("the modules of a Python task are .py and .sql files")
        if strays := [entry for entry in self.entries if entry.rpartition(":")[0] not in self.sources]:
            raise ValueError(f"the entry {strays[0]} is in none of the task's files")
        return self

    @property
    def path(self) -> str:
        """The task's file, from the root."""
        return f"{self.folder}/{self.file}" if self.folder else self.file

    @property
    def sources(self) -> dict[str, str]:
        """The text of each file by its path from the root, the task's own first."""
        return {self.path: self.code} | {other.file: other.code for other in self.modules if other.file != self.path}

    @property
    def is_schema(self) -> bool:
        return self.language in _SCHEMA_LANGUAGES

    @property
    def needs_sample(self) -> bool:
        return not self.is_schema and self.language != SUITE

    @cached_property
    def code_version(self) -> str:
        lookups = {lookup.file: lookup.text for lookup in self.lookups if not lookup.left_out}
        return content_hash([self._version_of_code, lookups]) if lookups else self._version_of_code

    def has_version(self, version: str | None) -> bool:
        """What was stored before lookup files counted has the version of the code alone."""
        return version in (self.code_version, self._version_of_code)

    @cached_property
    def _version_of_code(self) -> str:
        modules = {module.file: module.code for module in self.modules}
        return self.digest or version_of(self.path, self.code, modules, self.entries)

    def locate(self, module: str, importer: str, level: int = 0) -> str | None:
        """The file that an import in `importer` means, which may be an omitted one, or None for a library.

        A namespace package is its folder with a slash at the end; the root itself is a lone slash.
        """
        found = resolve(self._files, self.path, module, importer, level)
        return found.path if found else None

    @cached_property
    def _files(self) -> Texts:
        return Texts(dict.fromkeys(self.omitted, "") | self.sources)


def load_task(
    path: str | PathLike[str],
    name: str | None = None,
    root: str | PathLike[str] | None = None,
    entries: Iterable[str] = (),
    *,
    probed: bool = False,
) -> Task:
    """Read a task and the local files that it uses; it is named after its file unless `name` is given.

    `root` is the application's folder, which is otherwise found from the imports. `entries` name handlers of a record,
    as `MODULE:FUNCTION` or `MODULE:Class.method`. A task may be a schema, whose one entry names the record's type.
    One that is `probed` by a command may be any file or folder.
    """
    from prismadv.evidence.schemas.files import schema_language

    given, root, entries = Path(path), None if root is None else Path(root), list(entries)
    if language := schema_language(given):
        return _load_schema(given, language, name, root, entries)
    if probed and is_program(given):
        return _load_program(given, name, bool(root or entries))
    code, python = _read_task(given)
    file = given.parent.resolve() / given.name
    highest = Disk(*find_bounds(file.parent)) if root is None else Disk(_stated_root(root, file), Bounds(file.parent))
    handlers = sorted({find_entry(highest, file, entry) for entry in entries})
    if len(handlers) > MAX_ENTRIES:
        raise TaskError(f"a task may have {MAX_ENTRIES} entries")
    also = [module for module, _ in handlers if module != file]
    room = MAX_CODE_BYTES - len(code.encode())

    def gathered_beside(held: list[Path], room: int) -> tuple[Disk, Gathered]:
        own = lowest_disk(highest, file, python, also, held) if root is None else highest
        return own, gather(own, own.path_of(file), python, [*map(own.path_of, also)], room)

    disk, gathered = gathered_beside([], room)
    left = room - _size(gathered.texts.values())
    definitions = table_definitions(highest, disk.root, [python, *gathered.texts.values()], left)
    for whole in (file, *(disk.root / taken for taken in gathered.texts)):
        definitions.pop(whole, None)
    if definitions:
        disk, gathered = gathered_beside([*definitions], room - _size(definitions.values()))
        if len(gathered.texts) + len(definitions) <= MAX_MODULES:
            gathered.texts = {disk.path_of(source): text for source, text in definitions.items()} | gathered.texts
    place = disk.path_of(file)
    for module, function in handlers:
        check_entry(disk.path_of(module), function, {place: python} | gathered.texts)
    left = room - _size(gathered.texts.values())
    sources = {disk.root / module: text for module, text in gathered.texts.items() if module.endswith(".py")}
    return Task(
        name=task_name(file, name),
        file=file.name,
        code=code,
        modules=tuple(Module(file=module, code=text) for module, text in gathered.texts.items()),
        omitted=tuple(gathered.omitted),
        folder=posixpath.dirname(place),
        entries=tuple(f"{disk.path_of(module)}:{function}" for module, function in handlers),
        lookups=read_lookups(highest, file, {file: python} | sources, left),
    )


def module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def task_name(file: Path, name: str | None = None) -> str:
    if name is None:
        return re.sub(r"[^A-Za-z0-9_-]+", "_", file.stem).strip("_-")[:100] or "task"
    if not re.fullmatch(NAME_PATTERN, name):
        raise TaskError(f"{name!r} cannot name a task: use up to 100 letters, digits, '_' and '-'")
    return name


def _load_schema(given: Path, language: str, name: str | None, root: Path | None, entries: list[str]) -> Task:
    from prismadv.evidence.schemas import read_shape
    from prismadv.evidence.schemas.files import SchemaFiles

    types = [entry.rpartition(":")[2] for entry in entries]
    if len(types) > 1 or not all(re.fullmatch(QUALIFIED_NAME, entry) for entry in types):
        raise TaskError("a schema takes one --entry, the name of the record's type")
    file = given.parent.resolve() / given.name
    files = SchemaFiles.on_disk(file, root and _stated_root(root, file))
    read_shape(files, types[0] if types else None, reader=True)
    if len(files.texts) > MAX_MODULES:
        raise TaskError(f"a schema may use {MAX_MODULES:,} files")
    return Task(
        name=task_name(file.with_name(re.sub(r"(?i)(?<=.)\.schema(?=\.json$)", "", file.name)), name),
        file=file.name,
        code=files.texts[files.main],
        modules=tuple(Module(file=other, code=text) for other, text in files.texts.items() if other != files.main),
        folder=posixpath.dirname(files.main),
        entries=tuple(f"{files.main}:{entry}" for entry in types),
        language=language,
    )


def _load_program(given: Path, name: str | None, has_python_options: bool) -> Task:
    if has_python_options:
        raise TaskError(f"{given} is not analysed, so it takes no --root or --entry: give its folder as the task")
    program, place = read_program(given), given.resolve() if given.is_dir() else given
    return Task(
        name=task_name(place, name),
        file=place.name,
        code=program.code,
        modules=tuple(Module(file=file, code=text) for file, text in program.texts.items()),
        omitted=tuple(program.omitted),
        language=program.language,
        digest=program.digest,
    )


def _read_task(file: Path) -> tuple[str, str]:
    """Its text, and the Python in that."""
    refuse_other_file(file)
    if file.suffix.lower() == ".ipynb":
        code = without_outputs(file.name, read_source(file, MAX_NOTEBOOK_BYTES))
        check_size(file, len(code), MAX_CODE_BYTES)
        return code, "\n".join(code_cells(file.name, code))
    code = read_source(file, MAX_CODE_BYTES)
    return code, "" if file.suffix.lower() == ".sql" else code


def _size(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) for text in texts)


def _stated_root(root: Path, file: Path) -> Path:
    if not root.is_dir():
        raise TaskError(f"the root {root} is not a folder")
    if not file.is_relative_to(root.resolve()):
        raise TaskError(f"{file} is not under the root {root}")
    if not re.fullmatch(_FOLDER, "/".join(file.relative_to(root.resolve()).parts[:-1])):
        raise TaskError(f"a folder between {root} and {file.name} is hidden, or has ':' in its name: give a lower root")
    return root.resolve()
