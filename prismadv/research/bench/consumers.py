"""Score generated suites on public consumers, by labelled changes to their records. No consumer is run."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, JsonValue, model_validator

from prismadv.assessment.scores import share, tabulate
from prismadv.documents import Document, load_document
from prismadv.errors import InputError, PrismaDVError
from prismadv.research.bench.generator import suite_for
from prismadv.suites.coverage import summarise
from prismadv.suites.suite import Suite
from prismadv.tables import decode_records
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


class Mistake(NamedTuple):
    kind: Literal["missed", "rejected", "sample rejected"]
    change: str
    why: str
    fired: tuple[str, ...]


class Score(NamedTuple):
    name: str
    size: str
    counts: dict[str, float]
    coverage: str
    mistakes: list[Mistake]

    def as_json(self, details: bool) -> dict[str, object]:
        mistakes = {"mistakes": [mistake._asdict() for mistake in self.mistakes]} if details else {}
        return {"name": self.name, **self.counts, "size": self.size, "coverage": self.coverage, **mistakes}

    def details(self) -> Iterator[str]:
        yield f"{self.name}: {self.coverage}"
        for mistake in self.mistakes:
            yield f"  {mistake.kind}: {mistake.change}: {mistake.why}"
            yield from (f"      fired: {label}" for label in mistake.fired)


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
        suite = suite_for(repositories / case.repository / case.task, b"\n".join(map(_json, case.sample)), ".jsonl")
    except PrismaDVError as error:
        suite, failure = Suite(task="task", constraints=()), str(error)
    seconds = time.perf_counter() - started
    coverage, mistakes = summarise(suite), list(_mistakes(case, Validator([suite])))
    harmful, wrong = sum(mutation.harmful for mutation in case.mutations), Counter(one.kind for one in mistakes)
    # A suite is blind if it is empty or mostly lost. The user may or may not get a warning or an error for it.
    is_warned = failure is not None or (coverage is not None and coverage.is_blind)
    counts = {
        "consumers": 1,
        "harmful": harmful,
        "caught": harmful - wrong["missed"],
        "harmless": len(case.mutations) - harmful,
        "harmless_rejected": wrong["rejected"],
        "sample": len(case.sample),
        "sample_rejected": wrong["sample rejected"],
        "checked": coverage.checked if coverage else 0,
        "read": coverage.read if coverage else 0,
        "lost": len(coverage.lost) if coverage else 0,
        "blind_warned": int(is_warned),
        "blind_silent": int(not suite.blocking and not is_warned),
        "seconds": round(seconds, 2),  # To load the task and generate its suite.
    }
    return Score(name, case.size, counts, failure or (coverage.line if coverage else "no coverage"), mistakes)


def totals(scores: Sequence[Score]) -> dict[str, dict[str, float]]:
    """For each size, then for all."""
    sizes = sorted({score.size for score in scores}, reverse=True)
    groups = {size: [score for score in scores if score.size == size] for size in sizes} | {"total": list(scores)}
    return {
        name: {key: round(sum(score.counts[key] for score in group), 2) for key in scores[0].counts}
        for name, group in groups.items()
    }


def table(scores: Sequence[Score], sums: Mapping[str, Mapping[str, float]]) -> list[str]:
    rows = [(score.name, *_cells(score.counts)) for score in scores]
    rows += [(f"{name} ({counts['consumers']})", *_cells(counts)) for name, counts in sums.items()]
    rates = ("harmful caught", "harmless rejected", "sample rejected")
    return tabulate(("", *rates, "checked/read/lost", "blind: warned/silent", "seconds"), rows)


def _cells(counts: Mapping[str, float]) -> Iterator[str]:
    for part, whole in (("caught", "harmful"), ("harmless_rejected", "harmless"), ("sample_rejected", "sample")):
        yield share(counts[part], counts[whole])
    for cell in ("{checked}/{read}/{lost}", "{blind_warned}/{blind_silent}", "{seconds:.1f}"):
        yield cell.format_map(counts)


def _mistakes(case: Case, validator: Validator) -> Iterator[Mistake]:
    for number, record in enumerate(case.sample):
        if fired := _fired(validator, record):
            yield Mistake("sample rejected", f"record {number}", "it is unchanged", fired)
    for mutation in case.mutations:
        fired = _fired(validator, mutation.applied(case.sample))
        if bool(fired) != mutation.harmful:
            yield Mistake("rejected" if fired else "missed", str(mutation), mutation.why, fired)


def _fired(validator: Validator, record: dict[str, JsonValue]) -> tuple[str, ...]:
    """The labels of the checks that block the record, as a batch of its own on a topic."""
    table, undecodable = decode_records([_json(record)], validator.columns)
    if undecodable:
        return tuple(undecodable.values())
    (verdict,) = validator.validate(table, rows_named=0)
    return tuple(result.label for result in verdict.violations if result.severity == "error")


def _json(value: JsonValue) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()
