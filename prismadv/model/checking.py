"""The pre-check: a suggestion is parsed, never run, and then measured on the sample."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from prismadv.generation.candidates import Candidate, Claim
from prismadv.interchange.pydeequ_import import UnsupportedCall, import_line
from prismadv.model.briefing import Briefing, Columns, as_json
from prismadv.model.signatures import Suggestion
from prismadv.suites.suite import CodeLine, Suite
from prismadv.validation.validator import Validator

MAX_SUGGESTIONS = 20
MAX_CALL_LENGTH = 4_000
_MAX_LABEL = 160
_PARSING = threading.Lock()  # Some releases of Python 3.11 fail when two threads build syntax trees at once.


class Linked(NamedTuple):
    """An assumption whose lines are known to be in the task's file."""

    text: str
    lines: tuple[CodeLine, ...]


@dataclass
class Checked:
    candidates: list[Candidate] = field(default_factory=list)
    refused: list[tuple[Suggestion, str]] = field(default_factory=list)
    dropped: int = 0  # Those that the sample breaks, and those beyond the limit.


def precheck(
    suggestions: Sequence[Suggestion],
    assumptions: Sequence[Linked],
    columns: Columns,
    briefing: Briefing,
    limit: int = MAX_SUGGESTIONS,
) -> Checked:
    checked = Checked(dropped=len(suggestions[limit:]))
    parsed = []
    for suggestion in suggestions[:limit]:
        try:
            parsed.append((suggestion, _candidates(suggestion, assumptions, columns, briefing)))
        except UnsupportedCall as error:
            checked.refused.append((suggestion, str(error)))
    if not parsed:
        return checked
    distinct = {found[0].constraint.id: found[0].constraint for _, found in parsed}
    suite = Suite(task="sample", constraints=tuple(distinct.values()))
    [verdict] = Validator([suite]).validate(briefing.evidence.sample)
    results = {result.id: result for result in verdict.results}
    for suggestion, found in parsed:
        result = results[found[0].constraint.id]
        if result.status in ("passed", "not_applicable"):
            checked.candidates += found
        elif result.status == "violated" and result.observed is not None:
            checked.dropped += 1
        else:
            detail = result.detail if briefing.share_values and result.detail else "see the columns' types"
            checked.refused.append((suggestion, f"it cannot be evaluated on the sample: {detail}"))
    return checked


def plain(text: str, limit: int) -> str:
    """One printable line, since a model's words end up in terminals and pages."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _candidates(
    suggestion: Suggestion, assumptions: Sequence[Linked], columns: Columns, briefing: Briefing
) -> list[Candidate]:
    if len(suggestion.call) > MAX_CALL_LENGTH:
        raise UnsupportedCall(f"it is longer than {MAX_CALL_LENGTH:,} characters")
    with _PARSING:
        constraint = import_line(suggestion.call)
    if unknown := [name for name in constraint.columns if name not in briefing.evidence.profile]:
        raise UnsupportedCall(f"the table has no column {as_json(unknown[0])}")
    if constraint.columns and set(columns).isdisjoint(constraint.columns):
        raise UnsupportedCall("it reads none of the columns in question")
    linked = [assumptions[n - 1] for n in dict.fromkeys(suggestion.assumptions) if 1 <= n <= len(assumptions)]
    if not linked:
        raise UnsupportedCall("it names none of the numbered assumptions")
    constraint = constraint.revised(
        label=plain(suggestion.label, _MAX_LABEL) or plain(suggestion.call, _MAX_LABEL),
        # Only what the code depends on blocks.
        severity=suggestion.severity if any(assumption.lines for assumption in linked) else "warning",
        origin="model",
    )
    claim = Claim(tuple(suggestion.example.items()))
    return [Candidate(constraint, assumption.text, assumption.lines, claim=claim) for assumption in linked]
