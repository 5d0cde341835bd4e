"""Turns the present bounds of drift into blocking checks, for a user who asks for them."""

from collections.abc import Iterator
from typing import Any

from prismadv.assessment.history.history import History, Series
from prismadv.generation.keep_edits import is_edited_by_person, taught
from prismadv.predicates import quote_name
from prismadv.predicates.paths import FieldPath, parse_path
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import MAX_CONSTRAINTS, Suite

# On fewer records, a batch says too little of a mean or a share.
_MIN_ROWS = 30


def block_drift(suite: Suite, history: History) -> Suite:
    """They replace those of an earlier call, unless a person edited them.

    A check knows no time of day, so it admits whatever any of the latest windows would have.
    """
    fresh = {check.id: taught(check) for series in history.series() for check in _checks(series, history)}
    kept = [
        c
        for c in suite.constraints
        if not (c.origin == "history" and c.support is None and c.lesson is None) or is_edited_by_person(c)
    ]
    taken = {c.id for c in kept} | {c.metric for c in kept if c.origin == "history"}
    added = [check for check in fresh.values() if not {check.id, check.metric} & taken]
    return suite.revised(constraints=(*kept, *added)[:MAX_CONSTRAINTS])


def _checks(series: Series, history: History) -> Iterator[Constraint]:
    bounds = [(p.low, p.high) for p in series.points if p.low is not None and p.high is not None and not p.flagged]
    if not bounds:
        return
    low, high = min(low for low, _ in bounds), max(high for _, high in bounds)
    path = parse_path(series.field) or FieldPath((series.field,))
    metric: dict[str, Any]
    if series.measure == "rows" and history.window_seconds is None:
        low, high, metric = int(low), int(high) + 1, {"kind": "size"}
    elif series.measure == "mean":
        metric = {"kind": "mean", "column": path.view("number")}
    elif series.measure in ("absent", "null") and high < 1:
        test = f"{quote_name(path.view('kind'))} <> '{series.measure}'"
        yield Constraint.model_validate(
            {"label": f"{series.title} is at most {high:.1%}", "metric": {"kind": "compliance", "predicate": test}}
            | {"expect": f">= {1 - high:.4g}", "min_rows": _MIN_ROWS, "tolerance": 1.0, "origin": "history"}
        )
        return
    else:
        return
    yield Constraint.model_validate(
        {"label": f"{series.title} is between {low:.6g} and {high:.6g}", "metric": metric, "origin": "history"}
        | {"expect": f">= {low:.6g} and <= {high:.6g}", "min_rows": _MIN_ROWS * (series.measure == "mean")}
    )
