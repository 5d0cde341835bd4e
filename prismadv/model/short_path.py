"""The short path: one call reviews the rules' checks and adds what they lack."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prismadv.generation.candidates import Candidate, Claim
from prismadv.model.briefing import Briefing
from prismadv.model.signatures import Review, Ruling, Suggestion
from prismadv.model.suggestions import Inquiry, check_and_repair, linked

COLUMNS_A_REVIEW = 40
_MAX_ADDED = 40


def review(inquiry: Inquiry) -> None:
    briefing, columns = inquiry.briefing, inquiry.columns
    evidence = briefing.doubts(columns, is_first=columns[0] == briefing.used[0])
    answer: Review = inquiry.ask("review", code=briefing.listing.text(), evidence=evidence)
    inquiry.candidates += _rulings(answer.rulings, briefing)
    added = answer.checks[:_MAX_ADDED]
    inquiry.dropped += len(answer.checks) - len(added)
    inquiry.assumptions = [linked(check.assumption or check.call, check.lines, briefing) for check in added]
    suggestions = [
        Suggestion(call=check.call, label=check.label, severity=check.severity, example=check.example, assumptions=[n])
        for n, check in enumerate(added, 1)
    ]
    check_and_repair(inquiry, suggestions, briefing.evidence.profile.keys(), _MAX_ADDED)


def _rulings(rulings: Sequence[Ruling], briefing: Briefing) -> Iterator[Candidate]:
    """One that gives no reason, or cites no real line, changes nothing."""
    for number, ruling in {ruling.check: ruling for ruling in rulings}.items():
        rule, (reason, lines) = briefing.numbered.get(number), linked(ruling.reason, ruling.lines, briefing)
        if rule is None or not (reason and lines):
            continue
        before = rule.constraint
        if before.severity != ruling.severity or (ruling.severity == "error" and before.support):
            yield replace(
                rule,
                constraint=before.revised(severity=ruling.severity),
                assumption=reason,
                lines=lines,
                claim=Claim(tuple(ruling.example.items()), is_ruling=True),
            )
