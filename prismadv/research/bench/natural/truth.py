"""What a batch does to a task, found by running it and kept on disk by content."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

import xxhash

from prismadv.assessment.backtest.result import Truth
from prismadv.assessment.backtest.trials import TRUTHS
from prismadv.documents import Document, load_document, save_document
from prismadv.errors import InputError, TaskError, os_errors
from prismadv.evidence.faults import Change
from prismadv.evidence.probing import damage, outputs
from prismadv.evidence.probing.damage import Baseline
from prismadv.evidence.probing.report import brief
from prismadv.evidence.probing.runner import TaskRunner
from prismadv.evidence.probing.trials import failure_on_sample
from prismadv.evidence.profile import RecordTree
from prismadv.tables import Table

_LIBRARIES = ("numpy", "pandas", "polars", "scikit-learn")


class Label(Document):
    truth: Truth
    detail: str = ""


class Clean(NamedTuple):
    """An input on which the task works, and with whose output another is compared."""

    content: bytes
    table: Table


class Labeller:
    """The runner starts no process while every label is in the cache. Tasks must be deterministic."""

    def __init__(self, task: Path, runner: TaskRunner, folder: Path) -> None:
        self._task, self._cache = task, folder
        versions = [found.version for name in _LIBRARIES for found in distributions(name=name)]
        code = [Path(str(file)).read_bytes() for file in (task, __file__, damage.__file__, outputs.__file__)]
        self._setting = _digest([*code, repr((sys.version, versions)).encode()])
        self._run = cache(lambda content: runner.run(content))
        self._baselines: dict[bytes, Baseline] = {}

    def label(self, content: bytes, clean: Clean, change: Change | None = None) -> Label:
        """`content` is `clean` after the `change`, or else another period."""
        described = repr((change.description, change.columns) if change else None)
        file = self._cache / _digest([self._setting.encode(), content, clean.content, described.encode()])
        with suppress(InputError):
            return load_document(Label, file, "label")
        table = clean.table
        tree = RecordTree(table.records()) if table.format == "jsonl" else None
        if clean.content not in self._baselines:
            usual = self._run(clean.content)
            if usual.status != "succeeded":
                raise TaskError(failure_on_sample(usual, self._task.name))
            self._baselines[clean.content] = Baseline(usual, usual, tree or table.frame)
        # In another period every value is new, and an output of another length is no damage.
        columns = change.columns if change else table.frame.columns
        rows = len(change.rows) if change and change.cells else table.rows
        run = self._run(content)
        seen = self._baselines[clean.content].compare(run, [*columns, *(tree.within(columns) if tree else ())], rows)
        label = Label(truth=TRUTHS[seen.effect], detail=brief(seen.detail))
        if run.status != "timed_out":
            with os_errors(f"cannot write to {self._cache}"):
                self._cache.mkdir(parents=True, exist_ok=True)
            save_document(label, file)
        return label


def _digest(parts: Iterable[bytes]) -> str:
    return xxhash.xxh128_hexdigest(b"".join(map(xxhash.xxh128_digest, parts)))
