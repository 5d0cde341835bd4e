"""A source's usage in words, for the terminal and the page."""

from collections.abc import Iterator, Sequence

from prismadv.assessment.usage.result import Conflict, FieldUsage, Need, Reading, Usage
from prismadv.suites.suite import CodeLine

_MAX_NAMES = 4


def describe_usage(usage: Usage) -> Iterator[str]:
    yield f"{usage.source + ': ' if usage.source else ''}{tally(usage)}"
    titles = {consumer.name: consumer.title for consumer in usage.consumers}
    for field in usage.fields:
        if field.readers:
            yield field.path + " (not in the sample)" * (field.in_sample is False)
        for reading in field.readers:
            for text, line in statements(reading):
                yield f"  {titles[reading.consumer]}: {text}" + (f"  [{line.file}:{line.line}]" if line else "")
    sections = {
        "Conflicting needs:": [describe_conflict(conflict) for conflict in usage.conflicts],
        "Nobody reads:": [f.path + caveat(f) for f in usage.fields if f.status == "unread"],
        "No reader was found, but they may be read:": [f.path for f in usage.fields if f.status == "unknown"],
        "Cannot vouch for:": [f"{consumer.title}: {consumer.doubt}" for consumer in usage.consumers if consumer.doubt],
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", title, *(f"  {line}" for line in lines))
    if usage.notes:
        yield from ("", *usage.notes)


def tally(usage: Usage) -> str:
    consumers, read = len(usage.consumers), sum(field.status == "read" for field in usage.fields)
    among = "" if usage.sampled is None else f" of {len(usage.fields):,}"
    noun = "field" if len(usage.fields) == 1 else "fields"
    return f"{consumers:,} {'consumer reads' if consumers == 1 else 'consumers read'} {read:,}{among} {noun}"


def statements(reading: Reading) -> Iterator[tuple[str, CodeLine | None]]:
    for need in reading.needs:
        yield describe_need(need), need.line or reading.line
    if reading.access == "lost":
        yield f"may need anything, since the analysis lost track of {reading.within or 'it'}", reading.line
    elif reading.access == "whole":
        yield f"takes {reading.within} whole", reading.line
    elif reading.access == "reads":
        yield "reads it, with no demand", reading.line


def describe_conflict(conflict: Conflict) -> str:
    sides = (
        f"for {_some(side.consumers, 'and')}, {' and '.join(map(describe_need, side.needs))}" for side in conflict.sides
    )
    return f"{conflict.field}: {'; but '.join(sides)}"


def caveat(field: FieldUsage) -> str:
    return f", unless {_some(field.neighbours, 'or')} passes on the object around it" if field.neighbours else ""


def describe_need(need: Need) -> str:
    return f"{need.text} where {need.when}" if need.when else need.text


def _some(names: Sequence[str], word: str) -> str:
    if len(names) > _MAX_NAMES:
        names = [*names[: _MAX_NAMES - 1], f"{'one of ' * (word == 'or')}{len(names) - _MAX_NAMES + 1} others"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
