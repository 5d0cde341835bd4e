"""The paper's full sequence: access, then dataflow, assumptions and constraints for each column and group."""

from collections.abc import Callable, Sequence
from typing import Any

from prismadv.model.briefing import Briefing, Columns, as_json
from prismadv.model.settings import CallError
from prismadv.model.suggestions import Inquiry, check_and_repair, linked, numbered

MAX_COLUMNS = 100
MAX_GROUPS = 12
_MAX_GROUP_SIZE = 6
_MAX_ASSUMPTIONS = 12
_MAX_SUGGESTIONS = 20
_MAX_NEIGHBOURING = 30


def discover(ask: Callable[..., Any], briefing: Briefing, notes: list[str]) -> list[Columns]:
    """The columns that the model or the static analysis finds accessed, then the groups used jointly."""
    evidence, seen = briefing.evidence, {"code": briefing.listing.text(), "evidence": briefing.overview()}
    accessed = set(evidence.flow.reads)
    try:
        accessed.update(ask("column_access", table=briefing.table, **seen))
    except CallError as error:
        notes.append(f"The model was asked only about the columns that static analysis found: {error}.")
    columns = sorted((n for n in evidence.profile if n in accessed), key=lambda n: n not in evidence.flow.reads)
    groups: list[Columns] = []
    try:
        if len(columns) > 1:
            named = ask("joint_access", columns=as_json(columns), **seen)
            known = (tuple(sorted(set(group) & evidence.profile.keys())) for group in named)
            groups = [group for group in dict.fromkeys(known) if 2 <= len(group) <= _MAX_GROUP_SIZE]
    except CallError as error:
        notes.append(f"The model was not asked about columns used jointly: {error}.")
    if len(columns) > MAX_COLUMNS or len(groups) > MAX_GROUPS:
        notes.append(f"The model was asked about at most {MAX_COLUMNS} columns and {MAX_GROUPS} groups of them.")
    return [*((name,) for name in columns[:MAX_COLUMNS]), *groups[:MAX_GROUPS]]


def assume(inquiry: Inquiry) -> None:
    ask, briefing, columns = inquiry.ask, inquiry.briefing, inquiry.columns
    listing, about = briefing.listing, {"columns": as_json(columns), "evidence": briefing.about(columns)}
    inquiry.marked = set(ask("joint_dataflow" if len(columns) > 1 else "column_dataflow", code=listing.text(), **about))
    inquiry.marked |= {listing.number_of(line) or 0 for line in briefing.static_lines(columns)}
    stated = ask("assumptions", code=listing.text(inquiry.marked), **about)[:_MAX_ASSUMPTIONS]
    inquiry.assumptions = [one for one in (linked(s.text, s.lines, briefing) for s in stated) if one.text]


def constrain(inquiries: Sequence[Inquiry], inquiry: Inquiry) -> None:
    """A column is shown what its groups will check, and a group what its columns have."""
    if not inquiry.assumptions:
        return
    briefing, columns, is_joint = inquiry.briefing, inquiry.columns, len(inquiry.columns) > 1
    others = [one for one in inquiries if (len(one.columns) > 1) != is_joint and set(one.columns) & set(columns)]
    if is_joint:
        elsewhere = [briefing.check(candidate) for other in others for candidate in other.candidates]
    else:
        elsewhere = [assumption.text for other in others for assumption in other.assumptions]
    title = "\n\nChecked by other calls, so not to be repeated:"
    shown = "\n- ".join([title, *list(dict.fromkeys(elsewhere))[:_MAX_NEIGHBOURING]]) * bool(elsewhere)
    suggestions = inquiry.ask(
        "joint_constraints" if is_joint else "column_constraints",
        code=briefing.listing.text(inquiry.marked),
        table=briefing.table,
        columns=as_json(columns),
        evidence=briefing.about(columns) + shown,
        assumptions=numbered(inquiry),
    )
    check_and_repair(inquiry, suggestions, columns, _MAX_SUGGESTIONS)
