"""The lookup files that travel with a task. Settings and credentials stay where they are."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field

from prismadv.documents import Document
from prismadv.evidence.loading.disk import MAX_PATH_LENGTH, SOURCE_FILE, Disk
from prismadv.evidence.loading.lookup_uses import DATA_FILE, ROOT, looked_up_files
from prismadv.evidence.loading.programs import is_private

MAX_LOOKUPS = 20
MAX_LOOKUP_BYTES = 256 * 2**10

# Unlike code, a data file may name a secret in a header, or give it with no quotes.
_SECRET_FIELD = re.compile(
    r"(?i)passw|passphrase|secret|credential|jaas|(api|access|private|signing|license)[ _.-]?key|"
    r"(?<![a-z])(pwd|dsn|bearer|authorization)(?![a-z])|(token|webhook)s?(?![a-z])"
)
# A table of clients is often keyed by their tokens, and its keys would be written into the suite.
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9])([sr]k_(live|test)_|sk-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza|eyJ)"
    r"(?=[\w-]{0,64}[A-Z\d])[\w-]{16}"
)


class Lookup(Document):
    file: str = Field(max_length=2 * MAX_PATH_LENGTH, description="Its path from the task's folder.")
    text: str = Field("", max_length=MAX_LOOKUP_BYTES)
    left_out: Literal["large", "private", "unreadable"] | None = Field(None, description="Why its text is not here.")


def read_lookups(disk: Disk, task: Path, sources: Mapping[Path, str], room: int) -> tuple[Lookup, ...]:
    """`disk` reaches as far as the application does. Together the files take at most `room` bytes."""
    found: dict[str, Lookup] = {}
    for reader, path in looked_up_files({disk.path_of(file): code for file, code in sources.items()}):
        if len(found) == MAX_LOOKUPS or not DATA_FILE.fullmatch(Path(path).suffix):
            continue
        if path.startswith(f"{ROOT}/"):
            places = [disk.root / path.removeprefix(f"{ROOT}/")]
        else:
            # The working folder is not known: it may be any from the task's own up to the root.
            places = [folder / path for folder in (*task.parents, (disk.root / reader).parent) if path[0] != "/"]
        normal = (Path(os.path.normpath(place)) for place in places)
        if file := next((place for place in normal if _is_within(disk, place)), None):
            name = Path(os.path.relpath(file, task.parent)).as_posix()
            if name not in found:
                found[name] = _read(file, name, min(room, MAX_LOOKUP_BYTES))
                room -= len(found[name].text.encode())
    return tuple(found[name] for name in sorted(found))


def _is_within(disk: Disk, file: Path) -> bool:
    def is_plain(place: Path) -> bool:
        path = disk.path_of(place) if place.is_relative_to(disk.root) else ""
        return len(path) <= MAX_PATH_LENGTH and re.fullmatch(SOURCE_FILE, path) is not None

    return is_plain(file) and os.path.isfile(file) and is_plain(real := file.resolve()) and disk.bounds.admit(real)  # noqa: PTH113


def _read(file: Path, name: str, limit: int) -> Lookup:
    if is_private(name, "") or is_private(file.resolve().name, ""):
        return Lookup(file=name, left_out="private")
    try:
        if file.stat().st_size > limit:
            return Lookup(file=name, left_out="large")
        text = file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError):
        return Lookup(file=name, left_out="unreadable")
    if is_private("", text) or _SECRET_FIELD.search(f"{name}\n{text}") or _TOKEN.search(text):
        return Lookup(file=name, left_out="private")
    return Lookup(file=name, text=text)
