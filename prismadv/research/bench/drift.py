"""How often drift flags real batches, untouched and with a change injected. No task is run."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import polars as pl

from prismadv.assessment.history import BatchSummary, History
from prismadv.assessment.history.summarising import summarise, used_fields
from prismadv.assessment.scores import share, tabulate
from prismadv.research.bench.generator import suite_for
from prismadv.research.bench.natural.datasets import Dataset, suffix_of
from prismadv.suites.suite import FieldCoverage, Suite

WARM_UP = 30
UNTOUCHED = "untouched"
KINDS = (UNTOUCHED, "unit", "volume", "vanished_field")
# A factor and an offset. These and the shares were fixed before the first score.
UNITS = {"1.8x+32": (1.8, 32.0), "(x-32)/1.8": (1 / 1.8, -32 / 1.8)}
UNITS |= {f"{f:g}x": (f, 0.0) for f in (2.2, 10, 100, 1000)} | {f"x/{f:g}": (1 / f, 0.0) for f in (2.2, 10, 100, 1000)}
VOLUMES = {"1/2": 2, "1/4": 4, "1/10": 10}


class Case(NamedTuple):
    kind: str
    variant: str
    field: str
    summary: BatchSummary


class Trial(NamedTuple):
    case: Case
    # The kinds of drift that were found: for an injection, only those on its own field.
    found: tuple[str, ...]


def cases(dataset: Dataset, task: Path, seed: int = 0) -> Iterator[list[Case]]:
    """For each period, the untouched batch, and after the warm-up one injection of each kind."""
    suite = suite_for(task, dataset.sample.to_bytes(suffix_of(task)), suffix_of(task))
    fields, random = used_fields(suite), Random(f"{seed} {suite.task}")
    for place, batch in enumerate(dataset.batches):
        whole = summarise(batch.frame, _watching(fields), batch.time)
        period = [Case(UNTOUCHED, "", "", whole)]
        for kind, variant, field, frame in _injected(batch.frame, fields, random) if place >= WARM_UP else ():
            # Only the drift of the injection's own field is scored, so the others need no new summary.
            part = summarise(frame, _watching([field]), batch.time)
            period.append(Case(kind, variant, field, part.model_copy(update={"fields": whole.fields | part.fields})))
        yield period


def trials(streams: Sequence[Iterable[list[Case]]]) -> Iterator[Trial]:
    """One stream for each task. Only untouched batches enter its history, flagged or not."""
    histories = [History() for _ in streams]
    # In step, since tasks that share a field share its forecasts.
    for place, periods in enumerate(zip(*streams, strict=True)):
        for task, (untouched, *injections) in enumerate(periods):
            for case in injections:
                yield Trial(case, tuple(d.kind for d in histories[task].drift(case.summary) if d.field == case.field))
            histories[task] = histories[task].add(untouched.summary)
            if place >= WARM_UP:
                yield Trial(untouched, tuple(drift.kind for drift in histories[task].latest))


def table(rows: Mapping[str, Sequence[Trial]]) -> list[str]:
    rates = ([name, *(_rate([t for t in found if t.case.kind == k]) for k in KINDS)] for name, found in rows.items())
    return tabulate(("flagged", *KINDS), rates)


def details(found: Sequence[Trial]) -> Iterator[str]:
    for kind, variants in (("unit", UNITS), ("volume", VOLUMES)):
        for variant in variants:
            yield f"{kind} {variant}: {_rate([trial for trial in found if trial.case.variant == variant])}"
    for kind in KINDS:
        counts = Counter(name for trial in found if trial.case.kind == kind for name in set(trial.found))
        yield f"{kind} is flagged as: " + (", ".join(f"{name} {n}" for name, n in counts.most_common()) or "nothing")


def _watching(fields: list[str]) -> Suite:
    coverage = tuple(FieldCoverage(field=field, status="read") for field in fields)
    return Suite(task="drift", constraints=(), coverage=coverage)


def _injected(frame: pl.DataFrame, fields: list[str], random: Random) -> Iterator[tuple[str, str, str, pl.DataFrame]]:
    present = [name for name in fields if name in frame.columns and frame[name].count()]
    if numbers := [name for name in present if frame[name].dtype.is_numeric() and (frame[name] != 0).any()]:
        field, (variant, (factor, offset)) = random.choice(numbers), random.choice(list(UNITS.items()))
        yield "unit", variant, field, frame.with_columns(pl.col(field) * float(factor) + offset)
    variant, divisor = random.choice(list(VOLUMES.items()))
    yield "volume", variant, "", frame[sorted(random.sample(range(frame.height), frame.height // divisor))]
    if present:
        field = random.choice(present)
        yield "vanished_field", "", field, frame.drop(field)


def _rate(found: Sequence[Trial]) -> str:
    return share(sum(bool(trial.found) for trial in found), len(found))
