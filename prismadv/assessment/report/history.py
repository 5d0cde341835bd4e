"""The batches that a task has seen: verdicts, joined by name to outcomes."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import orjson

from prismadv.assessment.outcomes import FAILED, listed_outcomes
from prismadv.documents import Document
from prismadv.errors import InputError, or_none, os_errors, validation_errors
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
    error: str = ""
    event: VerdictEvent | None = None  # Only the gate's verdicts have one.
    place: str = ""  # Where its verdict was read, which tells it from others of its name.
    number: int = 0
    failed: bool | None = None

    @property
    def violations(self) -> list[Result]:
        violated = (result for result in self.results.values() if result.status == "violated")
        return sorted(violated, key=lambda result: result.severity)


def read_batches(suite: Suite, files: Sequence[Path], outcomes_file: Path | None) -> tuple[list[Batch], list[str]]:
    """Oldest first, with warnings. A file's name may serve a new batch each day, so only events can be repeats."""
    check_size(files)
    found: dict[object, Batch] = {}
    remarks: Counter[str] = Counter()
    warnings = []
    for file in {file.resolve(): file for file in files}.values():
        read = [_batch(place, record) for place, record in _records(file, _content(file))]
        own = [batch for task, batch in read if task in (None, suite.task)]
        found |= {(b.name, b.event.time, b.suite_version, b.decision) if b.event else b.place: b for b in own}
        remarks["Verdicts of other tasks, which were left out"] += len(read) - len(own)
        if not own:
            warnings.append(f"{file} holds no verdict of {suite.task}.")
    batches = list(found.values())
    if all(batch.event for batch in batches):
        batches.sort(key=lambda batch: batch.event.time if batch.event else 0)
    others = sum(batch.suite_version not in (None, suite.version) for batch in batches)
    remarks["Batches that another version of the suite judged, shown as it judged them"] = others
    outcomes = _outcomes(suite, outcomes_file, remarks) if outcomes_file else {}
    for number, batch in reversed(list(enumerate(batches))):
        # An outcome names its batch and no more, so only the last verdict of that name can claim it.
        failed = outcomes.pop(_key(batch.name), None)
        is_whole = batch.event is None or batch.event.is_of_whole_batch
        batches[number] = replace(batch, number=number, failed=failed if is_whole else None)
    remarks["Verdicts with no outcome"] = sum(batch.failed is None for batch in batches) if outcomes_file else 0
    return batches, warnings + [f"{remark}: {count:,}." for remark, count in remarks.items() if count]


def _batch(place: str, record: dict[str, Any]) -> tuple[str | None, Batch]:
    if "error" in record:
        unreadable = _parsed(_Unreadable, "a verdict", place, record)
        return None, Batch(unreadable.batch, "reject", error=unreadable.error, place=place)
    event = _parsed(VerdictEvent, "a verdict", place, record) if "partition" in record else None
    verdict = event or _parsed(_Validated, "a verdict", place, record)
    results = {result.id: result for result in verdict.results}
    return verdict.task, Batch(
        verdict.batch, verdict.decision, results, verdict.rows, verdict.suite_version, event=event, place=place
    )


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
        known[_key(batch)] = known[_key(file.parent / batch)] = failed
    return known


def _key(batch: str | Path) -> str:
    """One spelling of a name that may be a path. The batch itself need not exist."""
    return os.path.abspath(batch)  # noqa: PTH100


def _records(file: Path, content: bytes) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, line in enumerate(content.split(b"\n"), 1):
        if not line.strip():
            continue
        record = or_none(orjson.JSONDecodeError, orjson.loads, line)
        if not isinstance(record, dict):
            raise InputError(f"line {number} of {file} is not a JSON object; the file must hold one a line")
        yield f"line {number} of {file}", record


def _parsed(model: type[_Record], noun: str, place: str, record: dict[str, Any]) -> _Record:
    with validation_errors(f"{place} is not {noun}"):
        return model.model_validate(record)


def _content(file: Path) -> bytes:
    with os_errors(f"cannot read {file}"), file.open("rb") as stream:
        content = stream.read(MAX_INPUT_BYTES + 1)
    check_size([file], len(content))  # A pipe has no size until it is read.
    return content.removeprefix(b"\xef\xbb\xbf")


def check_size(files: Sequence[Path], read: int = 0) -> None:
    if (read or sum(file.stat().st_size for file in files if file.is_file())) > MAX_INPUT_BYTES:
        names = ", ".join(map(str, files))
        raise InputError(f"{names}: more than the limit of {MAX_INPUT_BYTES // 2**20} MiB for a report")
