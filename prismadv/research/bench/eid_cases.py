"""The tasks, batches and labels of a benchmark in EIDBench's layout."""

import re
import tokenize
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from io import BytesIO
from operator import getitem
from pathlib import Path
from typing import Any

import yaml

from prismadv.errors import InputError, TaskError, os_errors
from prismadv.evidence.code import analyse
from prismadv.evidence.task import Module, Task, load_task
from prismadv.tables import Table

BATCH_FILE = "new_data.csv"
TASKS = Path("benchmarks", "EIDBench-synth")
ASSERTION_BLOCK = re.compile(r"^[ \t]*# ASSERTION_START.*?# ASSERTION_END[^\n]*\n?", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Dataset:
    root: Path
    name: str

    @property
    def scripts(self) -> Path:
        return self.root / TASKS / self.name / "scripts" / "general"

    @property
    def sample(self) -> Path:
        return self.clean_batch.with_name("previous_data.csv")

    @property
    def clean_batch(self) -> Path:
        return self._folder(1) / "files_with_clean_new_data" / BATCH_FILE

    @property
    def numbers(self) -> list[int]:
        """The protocol's batches start at 1."""
        return sorted(int(folder.name) for folder in self._folder(1).parent.glob("[1-9]*") if folder.name.isdigit())

    def tasks(self) -> list[Task]:
        """As a generator may see them: without their assertion blocks. An imported script without labels is no task."""
        scripts = [load_task(file, root=self.scripts) for file in sorted(self.scripts.glob("*.py"))]
        imported = {module.file for script in scripts for module in script.modules}
        return [stripped(task) for task in scripts if task.file not in imported or self.label_file(task, 1).exists()]

    def batch(self, number: int) -> Path:
        return self._folder(number) / "files_with_corrupted_new_data" / BATCH_FILE

    def label_file(self, task: Task, number: int) -> Path:
        return self._folder(number) / "output_validation" / Path(task.file).stem / "basic_metrics_evaluation.json"

    def is_harmful(self, task: Task, number: int) -> bool:
        return not _field(self.label_file(task, number), "corrupted_data_is_safe")

    def accessed_columns(self, task: Task) -> set[str] | None:
        file = self.root / TASKS / self.name / "annotations" / "general" / f"{Path(task.file).stem}.yaml"
        return set(_field(file, "annotations", "accessed_columns")) if file.exists() else None

    def recorded_constraints(self, task: Task, model: str) -> dict[str, Any]:
        folder = self._folder(1) / "constraints" / Path(task.file).stem
        files = [file for file in folder.glob("post_processed_prismadv--*") if file.name.split("--")[1] == model]
        if not files:
            raise InputError(f"{folder} has no recorded suite of {model}")
        return dict(_field(max(files), "constraints"))

    def _folder(self, number: int) -> Path:
        return self.root / "data_processed" / self.name / "general" / str(number)


def stripped(task: Task) -> Task:
    modules = tuple(Module(file=module.file, code=ASSERTION_BLOCK.sub("", module.code)) for module in task.modules)
    return Task.model_validate(task.model_dump() | {"code": ASSERTION_BLOCK.sub("", task.code), "modules": modules})


def columns_read(task: Task, table: Table) -> set[str]:
    with suppress(TaskError):
        return set(analyse(task, table).reads)
    return set()


def write_task(task: Task, folder: Path) -> Path:
    for file, code in task.sources.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        content = code.encode()
        with suppress(SyntaxError, UnicodeError, LookupError):  # A wrong coding line is the run's to report.
            content = code.encode(tokenize.detect_encoding(BytesIO(content).readline)[0])
        (folder / file).write_bytes(content)
    return folder / task.path


def find_datasets(root: Path, names: tuple[str, ...] = ()) -> list[Dataset]:
    found = sorted(folder.parent.name for folder in (root / TASKS).glob("*/scripts"))
    if not found:
        raise InputError(f"{root} has no tasks under {TASKS}")
    for name in set(names) - set(found):
        raise InputError(f"{root} has no dataset {name!r}, but {', '.join(found)}")
    return [Dataset(root, name) for name in found if name in names or not names]


def read_yaml(file: Path) -> Any:
    try:
        with os_errors(f"cannot read {file}"):
            return yaml.load(file.read_bytes(), yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not valid YAML") from error


def _field(file: Path, *path: str) -> Any:
    try:
        return reduce(getitem, path, read_yaml(file))
    except (KeyError, TypeError) as error:
        raise InputError(f"{file} has no {'.'.join(path)}") from error
