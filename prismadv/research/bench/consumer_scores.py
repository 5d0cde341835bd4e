"""What `bench consumers` counts, and how it prints that."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from prismadv.assessment.scores import tabulate
from prismadv.documents import Document


class Mistake(Document):
    kind: Literal["missed", "rejected", "sample rejected"]
    change: str
    why: str
    fired: tuple[str, ...]


class Counts(Document):
    name: str
    consumers: int = 1
    harmful: int
    caught: int
    harmless: int
    harmless_rejected: int
    sample: int
    sample_rejected: int
    checked: int
    read: int
    lost: int
    blind_warned: int = Field(description="Suites that are empty or mostly lost, with a warning or an error.")
    blind_silent: int = Field(description="The same with neither.")
    seconds: float = Field(description="To load the task and generate its suite.")


class Score(Counts):
    size: str
    coverage: str
    mistakes: tuple[Mistake, ...]


def totals(scores: Sequence[Score]) -> list[Counts]:
    """For each size, then for all."""
    sizes = sorted({score.size for score in scores}, reverse=True)
    groups = {size: [score for score in scores if score.size == size] for size in sizes} | {"total": list(scores)}
    summed = [field for field in Counts.model_fields if field != "name"]
    return [
        Counts(name=name, **{field: round(sum(getattr(score, field) for score in group), 2) for field in summed})
        for name, group in groups.items()
    ]


def table(rows: Sequence[Counts]) -> list[str]:
    heads = ("", "harmful caught", "harmless rejected", "sample rejected", "checked/read/lost", "blind", "seconds")
    return tabulate(heads, map(_cells, rows))


def details(score: Score) -> Iterator[str]:
    yield f"{score.name}: {score.coverage}"
    for mistake in score.mistakes:
        yield f"  {mistake.kind}: {mistake.change}: {mistake.why}"
        yield from (f"      fired: {label}" for label in mistake.fired)


def _cells(counts: Counts) -> tuple[str, ...]:
    blind = {"warned": counts.blind_warned, "silent": counts.blind_silent}
    is_total = not isinstance(counts, Score)
    return (
        f"{counts.name} ({counts.consumers})" if is_total else counts.name,
        _share(counts.caught, counts.harmful),
        _share(counts.harmless_rejected, counts.harmless),
        _share(counts.sample_rejected, counts.sample),
        f"{counts.checked}/{counts.read}/{counts.lost}",
        ", ".join(f"{count} {how}" if is_total else how for how, count in blind.items() if count or is_total),
        f"{counts.seconds:.1f}",
    )


def _share(part: int, whole: int) -> str:
    return f"{part}/{whole} {part / whole:6.1%}" if whole else "-"
