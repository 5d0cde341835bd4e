"""From a table and tasks to a labelled benchmark in a folder."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import polars as pl

from prismadv.assessment.backtest.choosing import choose_faults
from prismadv.documents import save_document
from prismadv.errors import InputError, TaskError, os_errors
from prismadv.evidence.faults import corrupt, open_sheet
from prismadv.evidence.probing.runner import Limits
from prismadv.evidence.task import Task, load_task, task_name
from prismadv.model import ModelSettings
from prismadv.model.briefing import summarise
from prismadv.research.bench.eid_cases import BATCH_FILE, Dataset, columns_read, write_task
from prismadv.research.bench.manifest import MANIFEST_FILE, BatchEntry, Manifest, TaskEntry
from prismadv.research.synthesis.execution import Executor
from prismadv.suites.suite import InputOptions
from prismadv.tables import Table, read_sample

Progress = Callable[[str], None]
_MIN_ROWS = 10
_RESULTS = {"succeeded": "success", "crashed": "error", "timed_out": "timeout"}


@dataclass(frozen=True)
class Recipe:
    """With a model, it writes `count` tasks; without, those of `files` are taken."""

    command: str
    model: ModelSettings | None
    options: InputOptions
    table: Path
    timeout: int
    count: int
    files: Sequence[Path]
    batches: int
    seed: int


def synthesize_benchmark(recipe: Recipe, folder: Path, progress: Progress) -> Manifest:
    """This runs the tasks' code. The benchmark is built elsewhere, so a failure leaves the folder empty."""
    with os_errors(f"cannot write {folder}"):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is not an empty folder")
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="prismadv-synthesis-") as stage:
            manifest = _build(recipe, Dataset(Path(stage), task_name(recipe.table)), progress)
            for part in Path(stage).iterdir():
                shutil.move(part, folder)
        save_document(manifest, folder / MANIFEST_FILE)
    return manifest


def _build(recipe: Recipe, dataset: Dataset, progress: Progress) -> Manifest:
    halves = split_table(recipe.table, recipe.options, recipe.seed)
    for file, content in zip((dataset.sample, dataset.clean_batch), halves, strict=True):
        _write(file, content)
    sample, clean = read_sample(dataset.sample), read_sample(dataset.clean_batch)
    sheet = open_sheet(dataset.clean_batch, clean)
    limits = Limits(seconds=recipe.timeout)
    executor = Executor(recipe.command, dataset.sample, dataset.clean_batch, limits, recipe.model is not None)
    written = list(
        _models_tasks(recipe.model, recipe.count, sample, executor, progress)
        if recipe.model
        else _users_tasks(recipe.files, executor)
    )
    tasks = [task for _, task in written if task is not None]
    if not tasks:
        raise TaskError(f"none of the {len(written)} tasks passed verification, so there is no benchmark")

    read = {name for task in tasks for name in columns_read(task, clean)}
    faults = dict(enumerate(choose_faults(clean, sheet, read, recipe.batches, recipe.seed), 1))
    if not faults:
        raise InputError(f"no fault applies to {recipe.table}")
    for number, fault in faults.items():
        _write(dataset.batch(number), corrupt(sheet, clean, [fault], recipe.seed).to_bytes())
    harmful = {task.file: _label(dataset, task, executor, progress) for task in tasks}
    return Manifest(
        dataset=dataset.name,
        authorship="model-written" if recipe.model else "user-written",
        model=recipe.model.name if recipe.model else None,
        command=recipe.command,
        seed=recipe.seed,
        sample_rows=sample.rows,
        batch_rows=clean.rows,
        tasks=tuple(entry for entry, _ in written),
        batches=tuple(
            BatchEntry(
                number=number,
                **fault.model_dump(include={"operator", "columns", "share", "options"}),
                seed=recipe.seed,
                harms=tuple(file for file, numbers in harmful.items() if number in numbers),
            )
            for number, fault in faults.items()
        ),
    )


def split_table(file: Path, options: InputOptions, seed: int) -> tuple[bytes, bytes]:
    """Random halves, each in the table's order, since tasks may rely on it."""
    table = read_sample(file, options)
    if table.rows < _MIN_ROWS:
        raise InputError(f"{file} has {table.rows} rows, and a benchmark needs at least {_MIN_ROWS}")
    rows = Random(seed).sample(range(table.rows), table.rows)
    sample, batch = sorted(rows[: table.rows // 2]), sorted(rows[table.rows // 2 :])
    # The layout has no place for options, so a file that needs them is rewritten. Others stay as tasks know them.
    if table.format == "csv" and options == InputOptions():
        with suppress(InputError, UnicodeError):
            sheet = open_sheet(file, table)
            return sheet.take(sample).to_bytes(), sheet.take(batch).to_bytes()
    flat = table.frame.with_columns(
        pl.Series(one.name, [None if cell is None else json.dumps(cell, default=str) for cell in one.to_list()])
        for one in table.frame
        if one.dtype == pl.List
    )
    return flat[sample].write_csv().encode(), flat[batch].write_csv().encode()


def _models_tasks(
    settings: ModelSettings, count: int, sample: Table, executor: Executor, progress: Progress
) -> Iterator[tuple[TaskEntry, Task | None]]:
    from prismadv.model import Connection

    connection = Connection(settings)  # It says so if DSPy is missing, which the next import needs.
    from prismadv.research.synthesis.authoring import Author

    for entry, task in Author(connection, summarise(sample, settings.share_values), executor.verify).tasks(count):
        progress(f"{entry.file}: {entry.status}" + (f", since {entry.failures[-1]}" if entry.failures else ""))
        yield entry, task
    progress(f"{settings.name}: {connection.usage}")


def _users_tasks(files: Iterable[Path], executor: Executor) -> Iterator[tuple[TaskEntry, Task]]:
    seen: dict[str, str] = {}
    for file in {file.resolve(): file for file in files}.values():
        if file.suffix != ".py":
            raise TaskError(f"{file} is not a .py file, and the layout holds only Python scripts")
        task = load_task(file, root=file.parent)
        for name, code in task.sources.items():
            if seen.setdefault(name, code) != code:
                raise TaskError(f"two different files are named {name}, and the layout has one folder for all")
        if failure := executor.verify(task):
            raise TaskError(f"{file} cannot label batches: {failure} (its batch is CSV, and named {BATCH_FILE})")
        yield TaskEntry(file=task.file, status="verified"), task


def _label(dataset: Dataset, task: Task, executor: Executor, progress: Progress) -> set[int]:
    """Writes the task and its labels, and gives the numbers of the batches that harm it."""
    write_task(task, dataset.scripts)
    statuses = dict(zip(dataset.numbers, executor.run_on(task, list(map(dataset.batch, dataset.numbers))), strict=True))
    for number, status in statuses.items():
        label = {
            "result_on_corrupted_new_data": _RESULTS[status],
            "result_on_clean_new_data": "success",  # Verification saw to that.
            "clean_data_is_safe": True,
            "corrupted_data_is_safe": status == "succeeded",
        }
        _write(dataset.label_file(task, number), json.dumps(label, indent=2).encode())
    harmful = {number for number, status in statuses.items() if status != "succeeded"}
    progress(f"{task.file}: fails on {len(harmful)} of {len(statuses)} batches")
    return harmful


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
