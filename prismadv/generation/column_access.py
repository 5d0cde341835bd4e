"""How the code treats each column, summed up from its dataflow."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from prismadv.evidence.code.dataflow import Flow
from prismadv.evidence.code.outlier_effects import pulls_on
from prismadv.evidence.code.symbolic.causes import why_missing
from prismadv.evidence.code.symbolic.logic import both, conjuncts
from prismadv.evidence.code.symbolic.ops import CHOICES, Op
from prismadv.evidence.code.symbolic.sql_text import expressible
from prismadv.evidence.code.symbolic.terms import TRUE, Term
from prismadv.suites.suite import CodeLine

Way = Literal[
    "calculated", "compared", "parsed", "truncated", "fitted", "spread", "filled", "checked", "clipped", "signed",
    "refused", "mended", "counted", "folded",
]  # fmt: skip

_CLIPS, _FOLDS = (Op.GREATEST, Op.LEAST), (Op.LOWER, Op.UPPER)
# Operations that leave a value what it was, for the purposes of what comes after.
_WRAPPERS = {Op.NUMBER, Op.TEXT, Op.ROUND, Op.TRUNCATE, Op.TRIM, *CHOICES, *_CLIPS, *_FOLDS}
_CALCULATIONS = (
    Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.POW, Op.LN, Op.SQRT, Op.EXP, Op.DERIVED, Op.AGGREGATE, Op.WINDOW,
)  # fmt: skip
_WAYS: dict[Op, Way] = {
    **dict.fromkeys(_CALCULATIONS, "calculated"),
    **dict.fromkeys((Op.LESS, Op.AT_MOST, Op.GREATER, Op.AT_LEAST), "compared"),
    **dict.fromkeys((Op.SPLIT, Op.EXTRACT, Op.MATCH, Op.SUBSTRING), "parsed"),
    **dict.fromkeys(_CLIPS, "clipped"),
    **dict.fromkeys(_FOLDS, "folded"),
    Op.TRUNCATE: "truncated",
    Op.COALESCE: "filled",
    Op.MISSING: "checked",
    Op.ABS: "signed",
}
# These leave a gap out and lose little by it. In any other calculation each row's value is "counted".
_SKIP_GAPS = ("mean", "median", "quantile", "std", "var", "min", "max", "idxmin", "idxmax", "describe", "rank", "shift")
_ANGULAR = ("radians", "deg2rad", "sin", "cos", "tan")
_MAX_WRAPPERS = 8


@dataclass
class Access:
    """Everything here comes with the first line on which it happens."""

    ways: dict[Way, CodeLine] = field(default_factory=dict)
    # The columns that meet this one in a value.
    beside: dict[str, CodeLine] = field(default_factory=dict)
    # The constants that it is divided by or taken from.
    wholes: dict[float, CodeLine] = field(default_factory=dict)

    def line(self, *ways: Way) -> CodeLine | None:
        return next((self.ways[way] for way in ways if way in self.ways), None)


def access_of(flow: Flow) -> dict[str, Access]:
    access: dict[str, Access] = defaultdict(Access)
    features = {use.term for use in flow.uses if use.role == "model"}

    @cache
    def from_model(term: Term) -> bool:
        if term.op is Op.UNMATCHED:
            return True  # Nor is a key combined with what meets its partner's values.
        return (term.op is Op.OPAQUE and len(features.intersection(term.args)) > 1) or any(map(from_model, term.args))

    for term, line in flow.steps.items():
        for name, way in _ways(term):
            access[name].ways.setdefault(way, line)
        if term.op in (Op.DIVIDE, Op.SUBTRACT):
            part, whole = term.args if term.op is Op.DIVIDE else reversed(term.args)
            for name in _carried(part) if whole.number else ():
                access[name].wholes.setdefault(whole.value, line)
        # A model's output depends on all its features, but on no rule between two of them.
        for name in term.columns if len(term.columns) > 1 and not from_model(term) else ():
            for other in term.columns - access[name].beside.keys() - {name}:
                access[name].beside[other] = line
    for use in flow.uses:
        for pull in pulls_on(use.term) if use.role == "model" else ():
            access[pull.column].ways.setdefault("fitted", use.line)
    for need in flow.needs:
        # Text with a fraction is no integer: the cast raises, and cuts nothing off.
        for part in need.failure.walk() if need.harm == "handled" else ():
            for name in part.columns if (part.op, part.value) == (Op.UNPARSABLE, ("integer", None)) else ():
                access[name].ways.setdefault("refused", need.line)
    # Dropping or skipping rows leaves no value behind, only a condition.
    conditions = {use.when: use.line for use in flow.uses}
    conditions |= {need.when: need.line for need in flow.needs if need.harm != "claimed"}
    for when, line in conditions.items():
        for name, way in (pair for part in when.walk() for pair in _ways(part)):
            access[name].ways.setdefault(way, line)
    return {name: access[name] for name in flow.reads}


def rows_used(flow: Flow, name: str) -> Term:
    """A filter outside which the task never uses this column's values."""
    uses = [use for use in flow.uses if name in use.term.columns]
    conditions = [both(use.when, use.term.args[0]) if use.term.op is Op.AGGREGATE else use.when for use in uses]
    needs = [need for need in flow.needs if need.failure.op not in (Op.ABSENT, Op.MISTYPED) and need.harm != "claimed"]
    conditions += [need.when for need in needs if name in need.failure.columns]
    for term in flow.steps:
        # A statistic or a neighbour's value may come from rows that are dropped afterwards.
        if term.op is Op.AGGREGATE and name in term.columns:
            conditions.append(term.args[0])
        elif _across_rows(term) and any(arg.per_row and name in arg.columns for arg in term.args):
            return TRUE
    first, *others = [conjuncts(condition) for condition in dict.fromkeys(conditions)] or [()]
    shared = [part for part in first if all(part in parts for parts in others)]
    filters = [part for part in shared if name not in part.columns or _bounds(part)]
    return both(*(part for part in filters if part.per_row and expressible(part)))


def _across_rows(term: Term) -> bool:
    # A scaler or an encoder records the rows that it learns from as a use.
    return term.op is Op.WINDOW or (term.op is Op.DERIVED and term.value not in ("scaled", "code"))


def _bounds(condition: Term) -> bool:
    """A filter that keeps a column's values within a limit, and so drops its gaps too."""
    return _WAYS.get(condition.op) == "compared" and condition.args[1].is_literal


def _ways(term: Term) -> Iterator[tuple[str, Way]]:
    if term.op not in _WAYS or term.value in ("any", "code", "count", "counts", "nunique", "mode"):
        return
    names, way = [name for arg in term.args for name in _carried(arg)], _WAYS[term.op]
    yield from ((name, way) for name in names)
    if term.op in (Op.COALESCE, Op.MISSING):
        # A gap that spreads through a calculation can be dealt with at its end.
        gaps = {name for cause in why_missing(term.args[0]) if cause.op is Op.MISSING for name in cause.columns}
        yield from ((name, "mended") for name in gaps)
    if way == "calculated" and term.value not in _SKIP_GAPS:
        yield from ((name, "counted") for name in names)
    if (term.op is Op.DERIVED and term.value in _ANGULAR) or (way == "compared" and term.args[1].number == 0):
        yield from ((name, "signed") for name in names)
    if term.per_row and term.op is not Op.WINDOW:
        # A statistic that comes back into each row's result.
        statistics = [arg for arg in term.args if not arg.per_row]
        yield from ((pull.column, "spread") for statistic in statistics for pull in pulls_on(statistic))


def _carried(term: Term, depth: int = _MAX_WRAPPERS) -> Iterator[str]:
    """The columns whose own values a term passes on."""
    if term.op in (Op.COLUMN, Op.FIELD):
        yield from term.columns
    elif depth and term.op in _WRAPPERS:
        for arg in term.args[term.op is Op.CASE :]:
            yield from _carried(arg, depth - 1)
