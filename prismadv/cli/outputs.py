"""Writing a command's result without losing a user's file."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from pathlib import Path

from prismadv.errors import InputError, os_errors


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    for output, source in product(outputs, filter(None, inputs)):
        with suppress(OSError):  # Reading or writing reports it.
            if output.samefile(source):
                raise InputError(f"writing {output} would overwrite the input {source}")


def refuse_other_kind(output: Path, kind: str, start: bytes) -> None:
    """For a command whose inputs are not all among its arguments, as a task's modules are not."""
    with suppress(OSError):
        if output.is_file():
            with output.open("rb") as old:
                if old.read(len(start)) not in (b"", start):
                    raise InputError(f"writing {output} would overwrite a file that is no {kind}; name another")


def write(file: Path, content: bytes) -> None:
    """In place, since the file may be mounted by itself, or be where the shell sends standard output."""
    with os_errors(f"cannot write {file}"):
        file.write_bytes(content)
