"""How the code treats each column, summed up from its dataflow."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from prismadv.analysis.exposure import pulls_on
from prismadv.analysis.flow import Flow
from prismadv.analysis.symbolic.logic import both, conjuncts
from prismadv.analysis.symbolic.sql_text import expressible
from prismadv.analysis.symbolic.terms import TRUE, Term
from prismadv.suite import CodeLine

Way = Literal[
    "calculated", "compared", "parsed", "truncated", "fitted", "spread", "filled", "checked", "clipped", "signed",
    "refused",
]  # fmt: skip

# Operations that leave a value what it was, for the purposes of what comes after.
_WRAPPERS = {"number", "text", "round", "truncate", "coalesce", "trim", "lower", "upper", "greatest", "least", "case"}
_WAYS: dict[str, Way] = {
    **dict.fromkeys(("+", "-", "*", "/", "pow", "ln", "sqrt", "exp", "derived", "aggregate", "window"), "calculated"),
    **dict.fromkeys(("<", "<=", ">", ">="), "compared"),
    **dict.fromkeys(("split", "extract", "match", "substring"), "parsed"),
    **dict.fromkeys(("greatest", "least"), "clipped"),
    "truncate": "truncated",
    "coalesce": "filled",
    "missing": "checked",
    "abs": "signed",
}
_MAX_WRAPPERS = 8


@dataclass
class Usage:
    """Everything here comes with the first line on which it happens."""

    ways: dict[Way, CodeLine] = field(default_factory=dict)
    # The columns that meet this one in a value.
    beside: dict[str, CodeLine] = field(default_factory=dict)
    # The constants that it is divided by or taken from.
    wholes: dict[float, CodeLine] = field(default_factory=dict)

    def line(self, *ways: Way) -> CodeLine | None:
        return next((self.ways[way] for way in ways if way in self.ways), None)


def usage_of(flow: Flow) -> dict[str, Usage]:
    usage: dict[str, Usage] = defaultdict(Usage)
    for term, line in flow.steps.items():
        for name, way in _ways(term):
            usage[name].ways.setdefault(way, line)
        if term.op in ("/", "-"):
            part, whole = term.args if term.op == "/" else reversed(term.args)
            for name in _carried(part) if whole.number else ():
                usage[name].wholes.setdefault(whole.value, line)
        for name in term.columns:
            for other in term.columns - usage[name].beside.keys() - {name}:
                usage[name].beside[other] = line
    for use in flow.uses:
        for pull in pulls_on(use.term) if use.role == "model" else ():
            usage[pull.column].ways.setdefault("fitted", use.line)
    for need in flow.needs:
        # Text with a fraction is no integer: the cast raises, and cuts nothing off.
        for part in need.failure.walk() if need.harm == "handled" else ():
            for name in part.columns if (part.op, part.value) == ("unparsable", ("integer", None)) else ():
                usage[name].ways.setdefault("refused", need.line)
    # Dropping or skipping rows leaves no value behind, only a condition.
    conditions = {use.when: use.line for use in flow.uses} | {need.when: need.line for need in flow.needs}
    for when, line in conditions.items():
        for name, way in (pair for part in when.walk() for pair in _ways(part)):
            usage[name].ways.setdefault(way, line)
    return {name: usage[name] for name in flow.reads}


def rows_used(flow: Flow, name: str) -> Term:
    """A filter on other columns outside which the task never uses this column's values."""
    conditions = [use.when for use in flow.uses if name in use.term.columns]
    needs = [need for need in flow.needs if need.failure.op not in ("absent", "mistyped")]
    conditions += [need.when for need in needs if name in need.failure.columns]
    for term in flow.steps:
        # A statistic or a neighbour's value may come from rows that are dropped afterwards.
        if term.op == "aggregate" and name in term.columns:
            conditions.append(term.args[0])
        elif term.op in ("window", "derived") and any(arg.per_row and name in arg.columns for arg in term.args):
            return TRUE
    first, *others = [conjuncts(condition) for condition in dict.fromkeys(conditions)] or [()]
    shared = [part for part in first if all(part in parts for parts in others)]
    return both(*(part for part in shared if part.per_row and name not in part.columns and expressible(part)))


def _ways(term: Term) -> Iterator[tuple[str, Way]]:
    if term.op not in _WAYS or term.value in ("any", "count", "counts", "nunique", "mode"):
        return
    names = [name for arg in term.args for name in _carried(arg)]
    yield from ((name, _WAYS[term.op]) for name in names)
    if _WAYS[term.op] == "compared" and term.args[1].number == 0:
        yield from ((name, "signed") for name in names)
    if term.per_row and term.op != "window":
        # A statistic that comes back into each row's result.
        statistics = [arg for arg in term.args if not arg.per_row]
        yield from ((pull.column, "spread") for statistic in statistics for pull in pulls_on(statistic))


def _carried(term: Term, depth: int = _MAX_WRAPPERS) -> Iterator[str]:
    """The columns whose own values a term passes on."""
    if term.op == "column":
        yield term.value
    elif depth and term.op in _WRAPPERS:
        for arg in term.args[term.op == "case" :]:
            yield from _carried(arg, depth - 1)
