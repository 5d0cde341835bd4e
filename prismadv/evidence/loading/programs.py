"""A task that is only run, never analysed: any file or folder. Its sources travel so that errors can cite them."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from prismadv.documents import content_hash
from prismadv.errors import TaskError
from prismadv.evidence.loading.bounds import REPOSITORY_MARKERS, is_marked
from prismadv.evidence.loading.disk import MAX_CODE_BYTES, MAX_PATH_LENGTH, SOURCE_FILE
from prismadv.evidence.loading.gathering import MAX_MODULES
from prismadv.evidence.loading.languages import COMPILED, LANGUAGES, language_of

MAX_FILES = 50_000

# Python in a folder has no script to begin from, so it is not analysed either.
_SOURCES = {ending: name for ending, name in LANGUAGES.items() if ending not in COMPILED}
_SOURCES |= {".py": "Python folder", ".sql": "SQL folder"}
_DEPENDENCIES = {"node_modules", "bower_components", "vendor", "third_party", "site-packages", "venv", "__pycache__"}
_TESTS = {"test", "tests", "__tests__", "testdata", "fixtures"}
# Away from the top and from a build file, these are packages like any other.
_PRODUCTS = {"target", "build", "dist", "out", "obj", "_build", "deps", "coverage", "data"}
_NOT_THE_PROGRAM = re.compile(r"(_test\.go|\.(test|spec|min|bundle)\.[cm]?[jt]sx?)$")
_PRIVATE_NAME = re.compile(r"(?i)secret|credential|passw|config|settings|(^|[/._-])(conf|env|keys?|tokens?)[/._-]")
_PRIVATE_TEXT = re.compile(
    r"PRIVATE KEY-----|\bAKIA[0-9A-Z]{16}\b|://[^\s/:@]{1,100}:[^\s/@$%{]{1,100}@|"
    r"""(?i:password|passwd|secret|api[_.-]?key|token)(?:_CONFIG)?["']?\s{0,9}(?::?=|:|,)\s{0,9}\\?["'][^\s"'$%{]{6}"""
)
_MAY_HOLD_A_SECRET = re.compile(r"(?i)passw|secret|api[_.-]?key|token|credential|auth[_.]user|jaas")
_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "build.sbt", "package.json", "Cargo.toml", "mix.exs")
_SCHEMAS = (".avsc", ".proto")
WITHHELD = "(this line is withheld)"


@dataclass
class Program:
    language: str
    digest: str
    code: str = ""
    texts: dict[str, str] = field(default_factory=dict)
    omitted: list[str] = field(default_factory=list)


def read_program(path: Path) -> Program:
    try:
        return _read_folder(path.resolve()) if path.is_dir() else _read_file(path)
    except OSError as error:
        raise TaskError(f"cannot read {error.filename or path}: {error.strerror}") from error


def _read_file(file: Path) -> Program:
    digest, text = _content(file)
    language = language_of(file.suffix.lower(), (text or "")[:200].encode())
    if language is None or text is None or _PRIVATE_TEXT.search(text):
        return Program(language or ("binary" if text is None else "unknown"), digest, omitted=[file.name])
    return Program(language, digest, without_secrets(text))


def _read_folder(folder: Path) -> Program:
    files = list(islice(_files_in(folder), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise TaskError(f"{folder} holds more than {MAX_FILES:,} files: give the consumer's own folder")
    sources = [file for file in files if _language(file) and not _NOT_THE_PROGRAM.search(file)]
    if not files:
        raise TaskError(f"{folder} holds no program: give the consumer's folder, or the file that is run")
    if not sources:
        return Program("binary", content_hash({file: _content(folder / file)[0] for file in files}))
    [(language, _)] = Counter(map(_language, sources)).most_common(1)
    program, digests, room = Program(language, ""), {}, MAX_CODE_BYTES
    for file in sorted(sources, key=lambda file: (_language(file) != language, file.count("/"), file)):
        digests[file], text = _content(folder / file)
        has_room = len(program.texts) < MAX_MODULES
        if text is not None and has_room and len(text.encode()) <= room and not is_private(file, text):
            program.texts[file] = text = without_secrets(text)
            room -= len(text.encode())
        elif len(program.omitted) < MAX_MODULES:
            program.omitted.append(file)
    digests |= {file: _content(folder / file)[0] for file in files if file.endswith(_SCHEMAS)}
    program.digest = content_hash(digests)
    return program


def is_private(file: str, text: str) -> bool:
    """It is named like settings or credentials, or seems to hold a secret."""
    return bool(_PRIVATE_NAME.search(file) or _PRIVATE_TEXT.search(text))


def without_secrets(text: str) -> str:
    """Lines keep their numbers, and the text does not grow."""

    def may_tell(line: str) -> bool:
        return _MAY_HOLD_A_SECRET.search(line) is not None and any(mark in line for mark in "\"'`=")

    return "\n".join(WITHHELD[: len(line)] if may_tell(line) else line for line in text.split("\n"))


def _language(file: str) -> str:
    is_nameable = len(file) <= MAX_PATH_LENGTH and re.fullmatch(SOURCE_FILE, file)
    return _SOURCES.get(Path(file).suffix.lower(), "") if is_nameable else ""


def _files_in(folder: Path) -> Iterator[str]:
    """No link is followed: what one leads to is either found by its own path, or lies outside."""
    for parent, folders, names in os.walk(folder):
        place = Path(parent).relative_to(folder)
        is_top = not place.parts or any(name in _BUILD_FILES or name.endswith(".csproj") for name in names)
        skipped = _DEPENDENCIES | _TESTS | (_PRODUCTS if is_top else set())
        folders[:] = sorted(
            name
            for name in folders
            if not (name.startswith(".") or name in skipped)
            and not is_marked(Path(parent, name), (*REPOSITORY_MARKERS, "pyvenv.cfg"))
        )
        for name in sorted(names):
            file, path = Path(parent, name), (place / name).as_posix()
            if not name.startswith(".") and path.isprintable() and not file.is_symlink() and file.is_file():
                yield path


def _content(file: Path) -> tuple[str, str | None]:
    """Its hash, and its text unless it is binary or too large. A checkout's line ends change neither."""
    with file.open("rb") as source:
        head = source.read(MAX_CODE_BYTES + 1)
        if len(head) > MAX_CODE_BYTES or b"\0" in head or file.suffix.lower() in COMPILED:
            source.seek(0)
            return hashlib.file_digest(source, "sha256").hexdigest()[:12], None
    head = head.replace(b"\r\n", b"\n")
    return hashlib.sha256(head).hexdigest()[:12], head.decode("utf-8-sig", errors="replace")
