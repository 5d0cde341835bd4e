"""Score generated suites on public consumers, by labelled changes to their records. No consumer is run."""

import json
import time
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from prismadv.documents import Document, load_document
from prismadv.errors import InputError, PrismaDVError
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from prismadv.research.bench.consumer_scores import Mistake, Score
from prismadv.suites.coverage import summarise
from prismadv.suites.suite import Suite
from prismadv.tables import decode_records, read_sample
from prismadv.validation.validator import Validator


class Mutation(Document):
    record: int = Field(ge=0)
    path: tuple[str | int, ...] = Field(min_length=1)
    value: JsonValue = None
    remove: bool = False
    harmful: bool
    why: str

    @model_validator(mode="after")
    def _check_change(self) -> Self:
        if self.remove == ("value" in self.model_fields_set):
            raise ValueError("a mutation has either a value or `remove`")
        return self

    def applied(self, sample: tuple[dict[str, JsonValue], ...]) -> dict[str, JsonValue]:
        record = deepcopy(sample[self.record])
        parent: Any = record
        for step in self.path[:-1]:
            parent = parent[step]
        last = self.path[-1]
        if isinstance(parent, dict) and isinstance(last, int):
            raise KeyError(last)
        if self.remove:
            del parent[last]
        else:
            parent[last] = self.value
        return record

    def __str__(self) -> str:
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")
        return f"record {self.record}, {path} " + ("removed" if self.remove else f"= {_json(self.value).decode()}")


class Case(Document):
    format_version: Literal[1]
    repository: str = Field(pattern=r"^\w[\w.-]*/[\w-][\w.-]*$")
    commit: str
    task: str
    size: Literal["small", "application"]
    labels: str
    sample: tuple[dict[str, JsonValue], ...] = Field(min_length=1)
    mutations: tuple[Mutation, ...]

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        if Path(self.task).is_absolute() or ".." in Path(self.task).parts:
            raise ValueError("the task is a path inside the repository")
        for number, mutation in enumerate(self.mutations):
            try:
                mutation.applied(self.sample)
            except (LookupError, TypeError):
                raise ValueError(f"mutation {number} ({mutation}) names no place in the sample") from None
        return self


def load_cases(folder: Path, repositories: Path) -> dict[str, Case]:
    cases = {file.stem: load_document(Case, file, "case") for file in sorted(folder.glob("*.json"))}
    if not cases:
        raise InputError(f"{folder} holds no cases (*.json)")
    missing = [case for case in cases.values() if not (repositories / case.repository / case.task).is_file()]
    if missing:
        named = ", ".join(f"{case.repository} at {case.commit} (for {case.task})" for case in missing)
        raise InputError(f"check these out as OWNER/NAME under {repositories}: {named}")
    return cases


def score_case(name: str, case: Case, repositories: Path) -> Score:
    """A consumer that gets no suite counts as one that passes everything."""
    started, failure = time.perf_counter(), None
    try:
        suite = _generate(case, repositories / case.repository)
    except PrismaDVError as error:
        suite, failure = Suite(task="task", constraints=()), str(error)
    seconds = time.perf_counter() - started
    validator, coverage = Validator([suite]), summarise(suite)
    mistakes = list(_mistakes(case, validator))
    harmful = sum(mutation.harmful for mutation in case.mutations)
    is_blind = coverage is not None and coverage.is_blind
    is_empty = not suite.blocking
    warned = is_blind or failure is not None
    return Score(
        name=name,
        size=case.size,
        harmful=harmful,
        caught=harmful - sum(mistake.kind == "missed" for mistake in mistakes),
        harmless=len(case.mutations) - harmful,
        harmless_rejected=sum(mistake.kind == "rejected" for mistake in mistakes),
        sample=len(case.sample),
        sample_rejected=sum(mistake.kind == "sample rejected" for mistake in mistakes),
        checked=coverage.checked if coverage else 0,
        read=coverage.read if coverage else 0,
        lost=len(coverage.lost) if coverage else 0,
        blind_warned=int(warned),
        blind_silent=int(is_empty and not warned),
        seconds=round(seconds, 2),
        coverage=failure or (coverage.line if coverage else "no coverage"),
        mistakes=tuple(mistakes),
    )


def _generate(case: Case, checkout: Path) -> Suite:
    with TemporaryDirectory(prefix="prismadv-") as scratch:
        file = Path(scratch, "sample.jsonl")
        file.write_bytes(b"\n".join(map(_json, case.sample)))
        return generate_suite(load_task(checkout / case.task), read_sample(file))


def _mistakes(case: Case, validator: Validator) -> Iterator[Mistake]:
    for number, record in enumerate(case.sample):
        if fired := _fired(validator, record):
            yield Mistake(kind="sample rejected", change=f"record {number}", why="it is unchanged", fired=fired)
    for mutation in case.mutations:
        fired = _fired(validator, mutation.applied(case.sample))
        if bool(fired) != mutation.harmful:
            yield Mistake(kind="rejected" if fired else "missed", change=str(mutation), why=mutation.why, fired=fired)


def _fired(validator: Validator, record: dict[str, JsonValue]) -> tuple[str, ...]:
    """The labels of the checks that block the record, as a batch of its own on a topic."""
    table, undecodable = decode_records([_json(record)], validator.columns)
    if undecodable:
        return tuple(undecodable.values())
    (verdict,) = validator.validate(table, rows_named=0)
    return tuple(result.label for result in verdict.violations if result.severity == "error")


def _json(value: JsonValue) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()
