"""Name what was given as a task when it is none, and say what to try."""

import os
import re
from pathlib import Path

from prismadv.errors import TaskError
from prismadv.evidence.loading.disk import MAX_CODE_BYTES, parsed, read_source
from prismadv.evidence.loading.languages import language_of

_TASK_ENDINGS = (".py", ".sql", ".ipynb")
_DATA_ENDINGS = ".csv .tsv .tab .json .jsonl .ndjson .parquet .avro .orc .arrow .feather .xlsx .gz .zst"
_SETTINGS_ENDINGS = ".yaml .yml .toml .ini .cfg .properties .env .xml"
_WANTED = "the Python script, notebook or SQL file that consumes the data"
_PROBE_IT = "--run '... {broker} {topic}'"
_SUITE_KEY = re.compile(rb'"(constraints|code_version)"\s*:')
_HEAD_BYTES = 2**16


def is_program(file: Path) -> bool:
    """Whether a task that has a command can only be run, since it is no Python, notebook or SQL."""
    if os.path.isdir(file):  # noqa: PTH112
        return True
    if file.suffix.lower() in _TASK_ENDINGS or (head := _head(file)) is None or re.match(rb"#!.*python", head):
        return False
    try:
        refuse_other_file(file)
        return parsed(read_source(file, MAX_CODE_BYTES)) is None
    except TaskError:
        return True


def is_suite(file: Path) -> bool:
    head = (_head(file) or b"").lstrip(b"\xef\xbb\xbf \t\r\n")
    return head.startswith(b"{") and b'"task"' in head and _SUITE_KEY.search(head) is not None


def refuse_other_file(file: Path) -> None:
    if os.path.isdir(file):  # noqa: PTH112
        scripts = [name for name in sorted(file.glob("*")) if name.suffix in _TASK_ENDINGS and name.stem != "__init__"]
        script = min(scripts, key=lambda name: not re.search("consum|main", name.stem), default=None)
        example = f", such as {script}" if script else ""
        raise TaskError(
            f"{file} is a folder: give {_WANTED}{example}. Its imports are followed from there. "
            f"A consumer in another language is tried with {_PROBE_IT}"
        )
    ending = file.suffix.lower()
    if ending in _TASK_ENDINGS or (head := _head(file)) is None:
        return
    if language := language_of(ending, head):
        raise TaskError(
            f"{file} is {language} code, and only Python, notebooks and SQL are analysed: give the command that starts "
            f"it with {_PROBE_IT}, or give as the task the Avro schema, JSON Schema or .proto file that it reads"
        )
    if is_suite(file):
        raise TaskError(
            f"{file} is a suite, not a task: give {_WANTED}, check a batch with `prismadv validate`, "
            "or gate a topic with `prismadv register`"
        )
    if ending in _DATA_ENDINGS.split():
        raise TaskError(f"{file} is a data file, not a task: give it with --sample, and as the task {_WANTED}")
    if ending in _SETTINGS_ENDINGS.split():
        raise TaskError(f"{file} holds settings, not code: give {_WANTED}")
    if b"\0" in head:
        raise TaskError(f"{file} is a binary file, not source code: give {_WANTED}, or try it with {_PROBE_IT}")


def _head(file: Path) -> bytes | None:
    try:
        if not file.is_file():
            return None  # A pipe can be read only once.
        with file.open("rb") as source:
            return source.read(_HEAD_BYTES)
    except OSError:
        return None
