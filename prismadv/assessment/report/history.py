"""The batches that a task has seen: verdicts, joined by name to outcomes."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import orjson
from pydantic import ValidationError

from prismadv.assessment.history import BatchSummary
from prismadv.assessment.outcomes import FAILED, listed_outcomes
from prismadv.documents import Document
from prismadv.errors import InputError, first_problem
from prismadv.stream.events import Outcome, VerdictEvent
from prismadv.suites.suite import Suite
from prismadv.suites.verdict import Result, Verdict

MAX_INPUT_BYTES = 64 * 2**20

_Record = TypeVar("_Record", bound=Document)


class _Validated(Verdict):
    batch: str


class _Unreadable(Document):
    """What `validate --json` prints for a batch that it could not read."""

    batch: str
    decision: str
    results: tuple[Result, ...]
    error: str


@dataclass(frozen=True)
class Batch:
    name: str
    decision: str
    results: dict[str, Result] = field(default_factory=dict)
    rows: int | None = None
    suite_version: str | None = None
    time: datetime | None = None
    """Only the gate's verdicts have one."""
    remark: str = ""
    whole: bool = True
    """Whether the task got the very rows that were checked, so that its outcome says something of the verdict."""
    failed: bool | None = None
    summary: BatchSummary | None = None
    """Only the gate's verdicts have one."""

    @property
    def violations(self) -> list[Result]:
        violated = (result for result in self.results.values() if result.status == "violated")
        return sorted(violated, key=lambda result: result.severity)


@dataclass(frozen=True)
class History:
    batches: Sequence[Batch] = ()
    """Oldest first."""
    warnings: Sequence[str] = ()


def read_history(suite: Suite, verdict_files: Sequence[Path], outcomes_file: Path | None = None) -> History:
    """A batch's last verdict and last known outcome hold."""
    check_size(verdict_files)
    found: dict[str, Batch] = {}
    remarks: Counter[str] = Counter()
    for file in verdict_files:
        for place, record in _records(file, _content(file)):
            task, batch = _batch(place, record)
            if task in (None, suite.task):
                found[batch.name] = batch
            else:
                remarks["Verdicts of other tasks, which were left out"] += 1
    batches = list(found.values())
    if all(batch.time for batch in batches):
        batches.sort(key=lambda batch: batch.time or datetime.min)
    others = sum(batch.suite_version not in (None, suite.version) for batch in batches)
    remarks["Verdicts of other versions of the suite, which count only for the constraints that they share"] = others
    if outcomes_file is not None:
        outcomes = _outcomes(suite, outcomes_file, remarks)
        batches = [replace(b, failed=outcomes.get(_key(b.name))) if b.whole else b for b in batches]
        remarks["Verdicts with no outcome"] = sum(batch.failed is None for batch in batches)
    return History(batches, [f"{remark}: {count:,}." for remark, count in remarks.items() if count])


def _batch(place: str, record: dict[str, Any]) -> tuple[str | None, Batch]:
    if "error" in record:
        unreadable = _parsed(_Unreadable, "a verdict", place, record)
        return None, Batch(unreadable.batch, "reject", remark=unreadable.error)
    verdict: VerdictEvent | _Validated
    if "partition" in record:
        verdict = _parsed(VerdictEvent, "a verdict", place, record)
    else:
        verdict = _parsed(_Validated, "a verdict", place, record)
    results = {result.id: result for result in verdict.results}
    batch = Batch(verdict.batch, verdict.decision, results, verdict.rows, verdict.suite_version)
    if isinstance(verdict, VerdictEvent):
        batch = replace(batch, time=verdict.time, whole=verdict.is_of_whole_batch, remark=_treatment(verdict))
        batch = replace(batch, summary=verdict.batch_summary())
    return verdict.task, batch


def _treatment(event: VerdictEvent) -> str:
    if event.unvalidated is not None:
        return f"Delivered unchecked: {event.unvalidated}"
    if event.partial:
        return "Only the offending rows were held back."
    return "" if event.mode == "enforce" else f"Mode: {event.mode}."


def _outcomes(suite: Suite, file: Path, remarks: Counter[str]) -> dict[str, bool]:
    content = _content(file)
    known: dict[str, bool] = {}
    if content.lstrip()[:1] in (b"{", b""):
        for place, record in _records(file, content):
            event = _parsed(Outcome, "an outcome", place, record)
            other_code = suite.code_version is not None and event.code_version not in (None, suite.code_version)
            if other_code or event.task not in (None, suite.task):
                remarks["Outcomes of other tasks or other code, which were left out"] += 1
            elif event.outcome in FAILED:
                known[_key(event.batch)] = FAILED[event.outcome]
        return known
    for _, batch, failed in listed_outcomes(file):
        # As for `calibrate`, a path may be relative to the file or to the working folder.
        known[_key(batch)] = known[_key(str(file.parent / batch))] = failed
    return known


def _key(batch: str) -> str:
    """One spelling of a name that may be a path. The batch itself need not exist."""
    return os.path.abspath(batch)  # noqa: PTH100


def _records(file: Path, content: bytes) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, line in enumerate(content.split(b"\n"), 1):
        if not line.strip():
            continue
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError:
            record = None
        if not isinstance(record, dict):
            raise InputError(f"line {number} of {file} is not a JSON object; the file must hold one a line")
        yield f"line {number} of {file}", record


def _parsed(model: type[_Record], noun: str, place: str, record: dict[str, Any]) -> _Record:
    try:
        return model.model_validate(record)
    except ValidationError as error:
        raise InputError(f"{place} is not {noun}: {first_problem(error)}") from error


def _content(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    # A pipe has no size until it is read.
    if len(content) > MAX_INPUT_BYTES:
        raise _too_large([file])
    return content.removeprefix(b"\xef\xbb\xbf")


def check_size(files: Sequence[Path]) -> None:
    if sum(file.stat().st_size for file in files if file.is_file()) > MAX_INPUT_BYTES:
        raise _too_large(files)


def _too_large(files: Sequence[Path]) -> InputError:
    names = ", ".join(map(str, files))
    return InputError(f"{names}: more than the limit of {MAX_INPUT_BYTES // 2**20} MiB for a report")
