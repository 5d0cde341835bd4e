"""Where a task's files lie on this machine, to import them and to recognise them in a traceback."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from prismadv.evidence.task import Task, module_name

OWN = ""  # The name of the task's own file among its modules'.


@dataclass(frozen=True)
class Layout:
    files: dict[str, str]  # From each Python file's real path to its name; the task's own comes first.
    folders: tuple[Path, ...] = ()  # Those from which its imports start.
    module: str | None = None  # The task's dotted name, if it lies in a package.

    @classmethod
    def of(cls, file: Path, task: Task | None) -> Self:
        files = {os.path.realpath(file): OWN}
        if task is None:
            return cls(files)
        place = file.parent.resolve() / file.name
        root = place.parents[min(task.path.count("/"), len(place.parents) - 1)]
        for module in task.modules:
            if module.file.endswith(".py"):
                files.setdefault(os.path.realpath(root / module.file), module.file)
        # In a layout such as src/app/, imports start above the outermost package.
        inner = [folder for folder in place.parents if folder.is_relative_to(root) and folder != root]
        packages = [folder for folder in inner if (folder / "__init__.py").is_file()]
        home = packages[-1].parent if packages else root
        folders = tuple(dict.fromkeys([home, root, *(folder for folder in [root / "src"] if folder.is_dir())]))
        return cls(files, folders, module_name(place.relative_to(home).as_posix()) if inner else None)

    def name_of(self, file: str) -> str | None:
        """None for a library's file."""
        return self.files.get(os.path.realpath(file)) if file and "\0" not in file else None

    def is_run_by(self, module: str) -> bool:
        """Whether `python -m` with this name runs one of these files."""
        stem = module.replace(".", "/")
        return any(
            self.name_of(f"{folder}/{stem}{end}") is not None
            for folder in self.folders
            for end in (".py", "/__main__.py")
        )
