"""Where an application ends. Its files travel to other machines, so those of its neighbours must stay unseen."""

import os
import re
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

MAX_CLIMB = 5  # Folders above the task's outermost package.
FOLDER_NAME = r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*"

REPOSITORY_MARKERS = (".git", ".hg", ".svn")
# A copy of a repository, such as an archive or an image holds, has no history to mark its top.
TOP_MARKERS = (".gitignore", "docker-compose.yml", "docker-compose.yaml", "compose.yml", "compose.yaml")
PROJECT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile", "environment.yml")
_COMMON_CODE = re.compile(r"(\w+[_-])?(shared|commons?|libs?)([_-]\w+)?")


@dataclass(frozen=True)
class Bounds:
    start: Path  # The task's folder.
    foreign: tuple[str, ...] = REPOSITORY_MARKERS  # What marks a folder that does not hold the task as another's.
    project: Path | None = None  # Set if only this folder is known to be the application's.
    opened: frozenset[Path] = frozenset()  # The folders that the code puts on `sys.path`.

    def admit(self, path: Path) -> bool:
        """`path` has no links in it."""
        shared = len(Path(os.path.commonpath([path, self.start])).parts)
        aside = [path, *path.parents][: len(path.parts) - shared]  # Those that do not hold the task.
        if not aside:
            return True
        if any(is_marked(folder, REPOSITORY_MARKERS) for folder in aside):
            return False
        if _COMMON_CODE.fullmatch(aside[-1].name) or any(map(path.is_relative_to, self.opened)):
            return True
        if self.project is not None:
            return path.is_relative_to(self.project)
        return shared == len(self.start.parts) or not any(is_marked(folder, self.foreign) for folder in aside)


def find_bounds(start: Path) -> tuple[Path, Bounds]:
    """How far up from a task's folder its application may reach, and what belongs to it below there."""
    folders = [start]
    while not (is_repository := is_marked(folders[-1], REPOSITORY_MARKERS)) and _may_leave(folders[-1]):
        folders.append(folders[-1].parent)
    bounds = Bounds(start) if is_repository else Bounds(start, PROJECT_MARKERS, _project(folders))
    climbed = 0
    for folder in folders:
        climbed = 0 if _is_package(folder) else climbed + 1
        if climbed > MAX_CLIMB:
            return folder, bounds
    return folders[-1], bounds


def is_marked(folder: Path, markers: Iterable[str]) -> bool:
    # In a package, `setup.py` is a module like any other.
    return any(os.path.lexists(folder / name) and not (name == "setup.py" and _is_package(folder)) for name in markers)


def _project(folders: list[Path]) -> Path | None:
    project = next((folder for folder in folders if is_marked(folder, PROJECT_MARKERS + TOP_MARKERS)), None)
    # A subpackage may list requirements of its own.
    while project is not None and project != folders[-1] and _is_package(project) and _is_package(project.parent):
        project = project.parent
    return project


def _is_package(folder: Path) -> bool:
    return os.path.lexists(folder / "__init__.py")


def _may_leave(folder: Path) -> bool:
    home, above = Path(os.path.expanduser("~")).resolve(), folder.parent  # noqa: PTH111
    if not re.fullmatch(FOLDER_NAME, folder.name) or above == above.parent or home.is_relative_to(above):
        return False
    return not above.stat().st_mode & stat.S_ISVTX  # As in `/tmp`, what lies there is anyone's.
