"""Turns a model's suggestions into candidates: links them to lines, pre-checks them, and repairs them once."""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from prismadv.generation.candidates import Candidate, Claim
from prismadv.interchange.pydeequ_import import UnsupportedCall, import_line
from prismadv.model.briefing import Briefing, Columns, as_json
from prismadv.model.signatures import Suggestion
from prismadv.suites.suite import CodeLine, Suite
from prismadv.suites.wording import one_line
from prismadv.validation.validator import Validator

_MAX_ASSUMPTION_LENGTH = 400
_MAX_LINES = 6
_MAX_CALL_LENGTH = 4_000
_MAX_LABEL = 160
_PARSING = threading.Lock()  # Some releases of Python 3.11 fail when two threads build syntax trees at once.


class Linked(NamedTuple):
    """An assumption whose lines are known to be in the task's file."""

    text: str
    lines: tuple[CodeLine, ...]


@dataclass
class Inquiry:
    """The questions about some columns. It is filled step by step, so that a failed call keeps what came before."""

    ask: Callable[..., Any]  # Takes a module's name and its inputs, and gives its output or raises CallError.
    briefing: Briefing
    columns: Columns
    assumptions: list[Linked] = field(default_factory=list)
    marked: set[int] = field(default_factory=set)
    candidates: list[Candidate] = field(default_factory=list)
    dropped: int = 0
    failure: str | None = None


def linked(text: str, lines: Iterable[int], briefing: Briefing) -> Linked:
    return Linked(one_line(text, _MAX_ASSUMPTION_LENGTH), briefing.listing.cited(lines)[:_MAX_LINES])


def numbered(inquiry: Inquiry, only: Collection[int] = ()) -> str:
    shown = ((n, a) for n, a in enumerate(inquiry.assumptions, 1) if n in only or not only)
    place = inquiry.briefing.listing.place
    return "\n".join(f"{n}. {a.text}" + f" ({place(a.lines)})" * bool(a.lines) for n, a in shown)


def check_and_repair(inquiry: Inquiry, suggestions: Sequence[Suggestion], columns: Collection[str], limit: int) -> None:
    """Takes up to `limit` suggestions, each of which must read one of the `columns`."""
    inquiry.dropped += len(suggestions[limit:])
    if not (refused := _precheck(inquiry, suggestions[:limit], columns)):
        return
    is_any = len(columns) == len(inquiry.briefing.evidence.profile)
    repaired = inquiry.ask(
        "repair",
        table=inquiry.briefing.table,
        columns="Any of the table's." if is_any else as_json(list(columns)),
        assumptions=numbered(inquiry, {number for suggestion, _ in refused for number in suggestion.assumptions}),
        refused="\n".join(f"{_written(suggestion)}\nReason: {why}" for suggestion, why in refused),
    )[: len(refused)]
    # Each takes the place of one that was counted as dropped.
    inquiry.dropped -= len(repaired)
    _precheck(inquiry, repaired, columns)


def _written(suggestion: Suggestion) -> str:
    text = suggestion.model_dump_json()
    return text if len(text) <= 2 * _MAX_CALL_LENGTH else as_json({"assumptions": suggestion.assumptions[:_MAX_LINES]})


def _precheck(inquiry: Inquiry, given: Sequence[Suggestion], columns: Collection[str]) -> list[tuple[Suggestion, str]]:
    """Each is parsed, never run, and then measured on the sample. Gives those that a repair may save, with why."""
    parsed, refused, briefing = [], [], inquiry.briefing
    inquiry.dropped += len(given)
    for suggestion in given:
        try:
            parsed.append((suggestion, _candidates(inquiry, suggestion, columns)))
        except UnsupportedCall as error:
            refused.append((suggestion, str(error)))
    if not parsed:
        return refused
    distinct = {own[0].constraint.id: own[0].constraint for _, own in parsed}
    suite = Suite(task="sample", constraints=tuple(distinct.values()))
    [verdict] = Validator([suite]).validate(briefing.evidence.sample)
    results = {result.id: result for result in verdict.results}
    for suggestion, own in parsed:
        result = results[own[0].constraint.id]
        if result.status in ("passed", "not_applicable"):
            inquiry.candidates += own
            inquiry.dropped -= 1
        elif result.status == "error" or result.observed is None:
            detail = result.detail if briefing.share_values and result.detail else "see the columns' types"
            refused.append((suggestion, f"it cannot be evaluated on the sample: {detail}"))
    return refused


def _candidates(inquiry: Inquiry, suggestion: Suggestion, columns: Collection[str]) -> list[Candidate]:
    assumptions, profile = inquiry.assumptions, inquiry.briefing.evidence.profile
    if len(suggestion.call) > _MAX_CALL_LENGTH:
        raise UnsupportedCall(f"it is longer than {_MAX_CALL_LENGTH:,} characters")
    with _PARSING:
        constraint = import_line(suggestion.call)
    if unknown := [name for name in constraint.columns if name not in profile]:
        raise UnsupportedCall(f"the table has no column {as_json(unknown[0])}")
    if constraint.columns and set(columns).isdisjoint(constraint.columns):
        raise UnsupportedCall("it reads none of the columns in question")
    linked = [assumptions[n - 1] for n in dict.fromkeys(suggestion.assumptions) if 1 <= n <= len(assumptions)]
    if not linked:
        raise UnsupportedCall("it names none of the numbered assumptions")
    constraint = constraint.revised(
        label=one_line(suggestion.label, _MAX_LABEL) or one_line(suggestion.call, _MAX_LABEL),
        # Only what the code depends on blocks.
        severity=suggestion.severity if any(assumption.lines for assumption in linked) else "warning",
        origin="model",
    )
    claim = Claim(tuple(suggestion.example.items()))
    return [Candidate(constraint, assumption.text, assumption.lines, claim=claim) for assumption in linked]
