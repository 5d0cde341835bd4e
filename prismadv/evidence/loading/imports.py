"""What an import means. The loader asks this of a disk, and the analysis of the files that were taken from it."""

# jedi, grimp, astroid and importlab all resolve against a file system and a `sys.path` that is given to them.
# Here that path is the unknown, and the generator has the code only as text.

import re
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, Protocol

# Applications name their own modules after these: `app/kafka.py`, `app/logging.py`.
_LIBRARIES = sys.stdlib_module_names | frozenset(
    """aiohttp aiokafka airflow alembic asyncpg avro boto3 bytewax cassandra celery clickhouse_driver confluent_kafka
    django duckdb elasticsearch fastapi fastavro faststream faust flask google grpc httpx influxdb jwt kafka loguru
    marshmallow minio mlflow mysql neo4j numpy openai opentelemetry pandas pika polars psycopg psycopg2 pyarrow pydantic
    pykafka pymongo pyspark quixstreams redis requests scipy sklearn snowflake sqlalchemy torch uvicorn websockets
    yaml""".split()  # noqa: SIM905
)


class Files(Protocol):
    """Paths are from the root, with forward slashes. A folder's ends in a slash, and the root's is empty."""

    def has(self, path: str) -> bool: ...

    def text(self, file: str) -> str: ...


class Texts:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._folders = {folder for file in texts for folder in folders_above(file)}

    def has(self, path: str) -> bool:
        return path in self._texts or path in self._folders

    def text(self, file: str) -> str:
        return self._texts[file]


class Found(NamedTuple):
    path: str
    base: str  # The folder that the root must hold for the import to mean this.


def folders_above(file: str) -> list[str]:
    """Nearest first, down to the root."""
    parts = file.split("/")[:-1]
    return ["".join(f"{part}/" for part in parts[:end]) for end in range(len(parts), -1, -1)]


def resolve(files: Files, task: str, module: str, importer: str, level: int = 0) -> Found | None:
    """The file or namespace package that `importer` means, in the application whose script is `task`."""
    parts = module.split(".") if module else []
    if level:
        return _relative(files, parts, folders_above(importer)[level - 1 :])
    if not parts:
        return None
    matches = (
        Found(path, base)
        for base in _bases(files, parts[0], importer, task)
        if (path := _under(files, base, parts)) is not None and not _means_library(files, base, parts, path, importer)
    )
    # As in Python, a folder with no `__init__.py` is the last resort.
    return min(matches, key=lambda found: found.path.endswith("/"), default=None)


def could_be_local(files: Files, task: str, importer: str, top: str) -> bool:
    """False if no absolute import that starts with this name can resolve."""
    return any(_under(files, base, [top]) for base in _bases(files, top, importer, task))


def _relative(files: Files, parts: list[str], folders: list[str]) -> Found | None:
    if not folders or (path := _under(files, folders[0], parts)) is None:
        return None
    in_package = len(folders) > 1 and files.has(f"{folders[0]}__init__.py")
    return Found(path or "/", folders[in_package])


def _bases(files: Files, top: str, importer: str, task: str) -> list[str]:
    """The folders that could be on `sys.path`, likeliest first."""
    folders = dict.fromkeys([*folders_above(importer)[:-1], *folders_above(task)])
    # A package's folder is on the path only when a script in it is run directly.
    ordered = sorted(folders, key=lambda folder: bool(folder) and files.has(f"{folder}__init__.py"))
    installed = (base for folder in ordered for base in _installed(files, folder, top))
    scripts = (files.text(file) for file in (importer, task) if file.endswith(".py") and files.has(file))
    added = dict.fromkeys(name for code in scripts for name in _added_to_path(code))
    return [*ordered, *installed, *(f"{folder}{name}/" for name in added for folder in folders)]


@lru_cache(maxsize=64)
def _added_to_path(code: str) -> tuple[str, ...]:
    """The folders that a file puts on `sys.path`, each below one of the folders above it."""
    lines = re.findall(r"sys\.path\.(?:insert|append)\((.*)", code) if "sys.path" in code else ()
    named = ("/".join(re.findall(r"""['"]([^'"]*)['"]""", line)).split("/") for line in lines)
    return tuple(filter(None, ("/".join(part for part in parts if re.fullmatch(r"\w[\w-]*", part)) for parts in named)))


def _installed(files: Files, folder: str, top: str) -> Iterator[str]:
    """Where a project keeps what it installs: `src/`, or in a monorepo `shared/shared/` and `shared/src/shared/`."""
    yield f"{folder}src/"
    yield from (base for base in (f"{folder}{top}/", f"{folder}{top}/src/") if files.has(f"{base}{top}/__init__.py"))


def _under(files: Files, base: str, parts: list[str]) -> str | None:
    if len(parts) > 1 and not files.has(f"{base}{parts[0]}/"):
        return None
    stem = base + "/".join(parts)
    paths = (f"{stem}/__init__.py", f"{stem}.py", f"{stem}/") if parts else (f"{base}__init__.py", base)
    return next(filter(files.has, paths), None)


def _means_library(files: Files, base: str, parts: list[str], path: str, importer: str) -> bool:
    top, is_package = parts[0], files.has(f"{base}__init__.py")
    if path == f"{base}{top}.py" and (path == importer or (base and _imports(files.text(path), top))):
        return True  # A module that imports its own name wraps the library of that name.
    if top not in _LIBRARIES:
        return False
    if path.endswith("/") or path == importer:
        return True
    if len(parts) > 1:
        return is_package and (top in sys.stdlib_module_names or _imports(files.text(path), top))
    return bool(base) or is_package or importer.startswith(f"{top}/")


def _imports(code: str, top: str) -> bool:
    return re.search(rf"(?m)^[ \t]*(?:from|import)[ \t]+{re.escape(top)}\b", code) is not None
