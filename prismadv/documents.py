"""What the stored formats have in common, and how they are read from files and written to them."""

import hashlib
import os
import shutil
from os import PathLike
from pathlib import Path
from typing import Annotated, TypeVar
from uuid import uuid4

import orjson
from pydantic import BaseModel, ConfigDict, StringConstraints

from prismadv.errors import InputError, PrismaDVError, os_errors, validation_errors

# Names become parts of topic names, metric labels and storage paths.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,99}$"
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
_Model = TypeVar("_Model", bound=BaseModel)


class Document(BaseModel):
    """Immutable, hashable, and strict about unknown keys, so that a typing error never disables a check."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)


def content_hash(content: object) -> str:
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()[:12]


def load_document(
    model: type[_Model],
    path: str | PathLike[str],
    noun: str,
    max_bytes: int | None = None,
    kind: type[PrismaDVError] = InputError,
) -> _Model:
    """Reads a JSON file. Whatever is wrong with it is raised as `kind`, in words that call it a `noun`."""
    with validation_errors(f"{Path(path)} is not a valid {noun}", kind):
        return model.model_validate_json(read_text(Path(path), noun, max_bytes, kind))


def read_text(file: Path, noun: str, max_bytes: int | None, kind: type[PrismaDVError]) -> str:
    with os_errors(f"cannot read {file}", kind), file.open("rb") as stream:
        content = stream.read(None if max_bytes is None else max_bytes + 1)  # A pipe has no size until it is read.
    if max_bytes is not None and len(content) > max_bytes:
        raise kind(f"{file} is larger than the limit of {max_bytes // 2**20} MiB for a {noun}")
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise kind(f"{file} is not a valid {noun}: it is not UTF-8 text") from error


def save_document(document: BaseModel, path: str | PathLike[str], kind: type[PrismaDVError] = InputError) -> None:
    write_whole(path, f"{document.model_dump_json(indent=2)}\n".encode(), kind)


def write_whole(path: str | PathLike[str], content: bytes, kind: type[PrismaDVError] = InputError) -> None:
    """A failure is raised as `kind`, and leaves the earlier file whole."""
    with os_errors(f"cannot write {path}", kind):
        if Path(path).parent == Path("/dev") or (Path(path).exists() and not Path(path).is_file()):
            # Such as /dev/stdout, which must not be replaced.
            Path(path).write_bytes(content)
        else:
            _replace(Path(os.path.realpath(path)), content)


def _replace(file: Path, content: bytes) -> None:
    partial = file.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("xb") as stream:
            if file.exists():
                shutil.copymode(file, partial)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
