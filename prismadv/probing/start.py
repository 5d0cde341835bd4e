"""Get the task to run on its sample, or a part of it, and start the search."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from random import Random

from prismadv.analysis import analyse
from prismadv.errors import InputError
from prismadv.faults import open_sheet
from prismadv.probing.report import ProbeReport, brief
from prismadv.probing.runner import Run, TaskRunner
from prismadv.probing.search import Search
from prismadv.profile import column_kinds, profile_columns
from prismadv.tables import Table
from prismadv.task import Task

_SUBSET_ROWS = 600


def probe(
    task_file: Path, task: Task, sample_file: Path, sample: Table, command: str, seconds: float = 25
) -> ProbeReport:
    """This runs the task's code. A command that cannot be started raises `TaskError`."""
    deadline = time.monotonic() + seconds
    runners = [TaskRunner(command, task_file, sample_file.name, warm=warm) for warm in (True, False)]
    try:
        whole = open_sheet(sample_file, sample)
    except InputError as error:
        return ProbeReport(code_version=task.code_version, failure=brief(str(error)))
    reads = list(analyse(task, column_kinds(sample)).reads)
    # Some libraries do not survive a fork, so a task that fails warm is tried cold.
    causes: dict[int, str] = {}
    for runner in runners[not runners[0].is_warm :]:
        with thread_pool(runner) as pool:
            for rows in _selections(sample, reads):
                sheet = whole.take(rows)
                first, second = _run_twice(runner, pool, sheet.to_bytes(), max(deadline - time.monotonic(), 1))
                failed = next((run for run in (second, first) if run.status != "succeeded"), None)
                if failed is None:
                    search = Search(runner, pool, sheet, sample, rows, (first, second), deadline)
                    return search.report(task, reads)
                if time.monotonic() >= deadline or causes.get(len(rows)) == failed.exception:
                    break
                causes[len(rows)] = failed.exception
        if time.monotonic() >= deadline:
            break
    assert failed is not None
    place = f" at {task.file}:{failed.line}" if failed.line else ""
    failure = f"the task fails on the unchanged sample{place}: {failed.exception}"
    return ProbeReport(code_version=task.code_version, failure=brief(failure))


@contextmanager
def thread_pool(runner: TaskRunner) -> Iterator[ThreadPoolExecutor]:
    """The runner closes first, so that an interrupt need not wait for runs."""
    pool = ThreadPoolExecutor(runner.width)
    try:
        with runner:
            yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _run_twice(runner: TaskRunner, pool: ThreadPoolExecutor, batch: bytes, seconds: float) -> list[Run]:
    return list(pool.map(lambda trace: runner.run(batch, seconds, trace), (True, False)))


def _selections(sample: Table, reads: Sequence[str]) -> Iterator[list[int]]:
    """Of a large sample, first a part that has every category which the task reads."""
    if sample.rows > _SUBSET_ROWS:
        rows = set(Random(0).sample(range(sample.rows), _SUBSET_ROWS * 3 // 4))
        for name, column in profile_columns(sample).items():
            if name in reads and column.categories:
                rows.update(column.values.arg_unique())
        yield sorted(rows)
    yield list(range(sample.rows))
