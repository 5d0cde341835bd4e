"""Get the task to run on its sample, or a part of it, and start the search."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple, TypeVar

from prismadv.errors import InputError, TaskError
from prismadv.evidence.code import analyse
from prismadv.evidence.faults import open_sheet
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.probing.literals import Literals
from prismadv.evidence.probing.mutations import ColumnMutations
from prismadv.evidence.probing.record_mutations import RecordMutations
from prismadv.evidence.probing.report import MAX_ROWS, ProbeReport, brief
from prismadv.evidence.probing.runner import Batch, Run, TaskRunner
from prismadv.evidence.probing.search import Search
from prismadv.evidence.probing.trials import RunningTask, Trials
from prismadv.evidence.profile import Discriminator, RecordTree, discriminators, profile_columns
from prismadv.evidence.task import Task
from prismadv.tables import Table

_SUBSET_ROWS = 600
_Part = TypeVar("_Part")


class SampleError(TaskError):
    """The task does not get through its unchanged sample."""


class AmongTables(NamedTuple):
    """Which of several tables is probed."""

    name: str
    samples: Sequence[NamedSample]
    reads: Sequence[str]
    only: Mapping[str, Collection[str]]  # The faults to try, for the columns that do not get all.
    looked_up: list[int]  # Its rows that other tables find, if any. A part needs them all, and the rest show nothing.


def probe(
    task_file: Path,
    task: Task,
    sample_file: Path,
    sample: Table,
    command: str,
    seconds: float,
    among: AmongTables | None = None,
) -> ProbeReport:
    """This runs the task's code. A command that cannot be started raises `TaskError`."""
    deadline = time.monotonic() + seconds
    tables, only = (among.samples, among.only) if among else ((), {})
    file = next((table.file for table in tables if among and table.name == among.name), sample_file.name)
    runner = TaskRunner(command, task_file, file, task=task, tables=tables)
    try:
        whole = open_sheet(sample_file, sample)
    except InputError as error:
        return ProbeReport(code_version=task.code_version, failure=brief(str(error)))
    reads = list(among.reads if among else analyse(task, sample).reads)
    tree = RecordTree(sample.records()) if sample.format == "jsonl" else None
    kinds = next(iter(discriminators(tree)), None) if tree else None
    sources = task.sources.values()
    parts = list(_selections(sample, reads, _examples(tree, kinds), among.looked_up if among else []))
    try:
        with started(runner, task, parts, lambda rows: whole.take(rows).to_bytes(), deadline, trace=True) as (
            running,
            rows,
        ):
            mutations = (
                RecordMutations(whole, tree, rows, kinds, reads, "\n".join(sources))
                if tree
                else ColumnMutations(whole, sample, rows, reads)
            )
            results = Search(Trials(running, mutations), Literals(sources), only).results()
    except SampleError as error:
        return ProbeReport(code_version=task.code_version, failure=str(error))
    return _report(task, sample, running.clean[0], results)


@contextmanager
def started(
    runner: TaskRunner,
    task: Task,
    parts: Sequence[_Part],
    batch_of: Callable[[_Part], Batch],
    deadline: float,
    trace: bool = False,
) -> Iterator[tuple[RunningTask, _Part]]:
    """The task, and the first of these parts of its sample that it gets through. If there is none, `SampleError`."""
    causes: dict[int, str] = {}
    # Some libraries do not survive a fork, so a task that fails warm is tried cold.
    for is_warm in dict.fromkeys([runner.is_warm, False]):
        runner.is_warm = is_warm
        with thread_pool(runner) as pool:
            for number, part in enumerate(parts):
                run = partial(runner.run, batch_of(part), max(deadline - time.monotonic(), 1))
                first, second = pool.map(run, (trace, False))
                if first.status == second.status == "succeeded":
                    yield RunningTask(runner, pool, (first, second), deadline), part
                    return
                failed = first if second.status == "succeeded" else second
                if failed.status == "timed_out":
                    raise SampleError("the time budget ran out before the task finished on the unchanged sample")
                if causes.get(number) == failed.exception:
                    break
                causes[number] = failed.exception
    raise SampleError(failure_on_sample(failed, task.path))


def failure_on_sample(run: Run, task_file: str) -> str:
    file, line = run.module_line or (task_file, run.line)
    return brief(f"the task fails on the unchanged sample{f' at {file}:{line}' if line else ''}: {run.exception}")


@contextmanager
def thread_pool(runner: TaskRunner) -> Iterator[ThreadPoolExecutor]:
    """The runner closes first, so that an interrupt need not wait for runs."""
    pool = ThreadPoolExecutor(runner.width)
    try:
        with runner:
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _report(task: Task, sample: Table, traced: Run, results: dict[str, object]) -> ProbeReport:
    known = {"code_version": task.code_version, "sample_rows": sample.rows, "reached": sorted(traced.reached)}
    if sample.format == "jsonl":
        known |= {"on_records": True, "reached_in": {file: sorted(lines) for file, lines in traced.reached_in.items()}}
    report = ProbeReport.model_validate(known | results)
    is_new = report.on_records or report.out_of_time or any(finding.needs_format_2 for finding in report.findings)
    return report.model_copy(update={"format": 2}) if is_new else report


def _examples(tree: RecordTree | None, kinds: Discriminator | None) -> Iterator[int]:
    """Rows that show each kind of record, and each path in each kind."""
    if tree is None:
        return
    groups = list(kinds.rows.values()) if kinds else []
    group_of = {row: number for number, rows in enumerate(groups) for row in rows}
    yield from (row for rows in groups for row in rows[:MAX_ROWS])
    for path in tree.paths.values():
        yield from {(group_of.get(p.row), p.kind): p.row for p in tree.places(path) if p.kind != "absent"}.values()


def _selections(
    sample: Table, reads: Sequence[str], examples: Iterable[int], looked_up: list[int]
) -> Iterator[list[int]]:
    """Of a large sample, first a part that has the examples, and every category which the task reads."""
    if looked_up:
        yield from [looked_up] * (len(looked_up) < sample.rows)
    elif sample.rows > _SUBSET_ROWS:
        rows = set(Random(0).sample(range(sample.rows), _SUBSET_ROWS * 3 // 4)).union(examples)
        for name, column in profile_columns(sample).items():
            if name in reads and column.is_column and column.categories:
                rows.update(column.values.arg_unique())
        yield sorted(rows)
    yield list(range(sample.rows))
