"""The samples of a task that reads several tables."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from prismadv.errors import TaskError

if TYPE_CHECKING:
    from prismadv.tables import Table


class NamedSample(NamedTuple):
    name: str
    file: str  # What it is called in a batch's folder.
    path: Path
    table: "Table"


def place(content: Path | bytes, target: Path) -> Path:
    if isinstance(content, bytes):
        target.write_bytes(content)
    else:
        (shutil.copytree if content.is_dir() else shutil.copyfile)(content, target)
    return target


@contextmanager
def with_copies(command: str, samples: Sequence[NamedSample]) -> Iterator[str]:
    """A Kafka consumer's command, with copies of the tables that are not on its topic for `{NAME}` and `{input}`."""
    if not samples:
        yield command
        return
    with TemporaryDirectory(prefix="prismadv-") as folder:
        try:
            words = [word.replace("{input}", folder) for word in shlex.split(command)]
            for sample in samples:
                copy = place(sample.path, Path(folder, sample.file))
                words = [word.replace(f"{{{sample.name}}}", str(copy)) for word in words]
        except (OSError, ValueError) as error:
            raise TaskError(f"cannot run the command {command!r}: {error}") from error
        yield shlex.join(words)
