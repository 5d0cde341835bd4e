"""Writes what the history teaches into a suite: its suspicions' support, and on request the bounds of drift."""

from prismadv.assessment.history.history import History, Series
from prismadv.assessment.history.ranges import Range, moved_out, range_of
from prismadv.assessment.history.suspicions import Standing
from prismadv.generation.keep_edits import is_edited_by_person, taught
from prismadv.predicates import quote_name
from prismadv.predicates.paths import FieldPath, parse_path
from prismadv.suites.constraints.chance import Support
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import MAX_CONSTRAINTS, Suite

# A version is worth making once the records have grown, or the rate of exceptions has, by these factors.
_GROWTH, _LOOSENING = 4, 2
# On fewer records, a batch says too little of a mean or a share.
_MIN_ROWS = 30


def revise(suite: Suite, history: History) -> Suite:
    """Suspicions harden or widen. Demands stay, and so does what a person edited or an outcome taught."""
    changes = {
        constraint.id: _revised(constraint, constraint.support, history.suspicions[constraint.id])
        for constraint in suite.active
        if constraint.support and constraint.id in history.suspicions
        if constraint.lesson is None and not is_edited_by_person(constraint)
    }
    if not any(_matters(old, changes[old.id]) for old in suite.active if old.id in changes):
        return suite
    constraints = {constraint.id: constraint for constraint in suite.constraints}
    for name, old in constraints.items():
        new = changes.get(name, old)
        # Two ranges of one field may move out to the same place.
        is_taken = new.id != name and any(new.id == other.id for other in constraints.values())
        if new != old:
            constraints[name] = taught(old.revised(severity="warning") if is_taken else new)
    return suite.revised(constraints=tuple(constraints.values()))


def _revised(constraint: Constraint, support: Support, standing: Standing) -> Constraint:
    breaks = [entry.tally for entry in standing.accepted]
    # The larger and not the sum: the support may hold these batches already.
    records = max(support.records, standing.records + sum(tally.records for tally in breaks))
    ends = _ends_to_admit(old, standing) if (old := range_of(constraint)) else []
    if old and ends and (wider := moved_out(constraint, old, min(ends), max(ends))) is not constraint:
        return wider.revised(support=Support(records=records, exceptions=support.exceptions))
    exceptions = max(support.exceptions, standing.exceptions + sum(tally.exceptions for tally in breaks))
    new, worst = Support(records=records, exceptions=exceptions), standing.worst
    # Exceptions come in clumps. Hardening stops where it would have blocked a batch that vouches for it.
    while worst and not new.explains(worst.exceptions, worst.records) and new.records > support.records:
        new = Support(records=max(new.records // 2, support.records), exceptions=min(exceptions, new.records // 2))
    is_refuted = (breaks and new.rate >= 1) or not all(new.explains(t.exceptions, t.records) for t in breaks)
    return constraint.revised(support=new, severity="warning" if is_refuted else constraint.severity)


def _ends_to_admit(old: Range, standing: Standing) -> list[float]:
    ends = [end for entry in standing.accepted if entry.succeeded for end in entry.tally.ends or ()]
    # Of the batches with no outcome, the one that went furthest may have been a fault.
    doubtful = [entry.tally.ends for entry in standing.accepted if not entry.succeeded and entry.tally.ends]
    if len(doubtful) > 1:
        ends += [sorted(low for low, _ in doubtful)[1], sorted(high for _, high in doubtful)[-2]]
    # A few values just outside are the start of a trend; those far outside are exceptions.
    return ends + [end for end in standing.ends or () if old.is_near(end)]


def _matters(old: Constraint, new: Constraint) -> bool:
    if (old.id, old.severity) != (new.id, new.severity) or old.support is None or new.support is None:
        return True
    is_looser = new.support.rate >= _LOOSENING * old.support.rate
    return old.severity == "error" and (is_looser or new.support.records >= _GROWTH * old.support.records)


def block_drift(suite: Suite, history: History) -> Suite:
    """Today's bounds as blocking checks. They replace those of an earlier call, unless a person edited them.

    A check knows no time of day, so it admits whatever any of the latest windows would have.
    """
    checks = filter(None, (_bounding(series, history) for series in history.series()))
    fresh = {check.id: taught(check) for check in checks}
    earlier = {c for c in suite.constraints if c.origin == "history" and c.support is None and c.lesson is None}
    kept = [c for c in suite.constraints if c not in earlier or is_edited_by_person(c)]
    taken = {c.id for c in kept} | {c.metric for c in kept if c.origin == "history"}
    added = [check for check in fresh.values() if not {check.id, check.metric} & taken]
    return suite.revised(constraints=(*kept, *added)[:MAX_CONSTRAINTS])


def _bounding(series: Series, history: History) -> Constraint | None:
    bounds = [(p.low, p.high) for p in series.points if p.low is not None and p.high is not None and not p.flagged]
    if not bounds:
        return None
    low, high = min(low for low, _ in bounds), max(high for _, high in bounds)
    path = parse_path(series.field) or FieldPath((series.field,))
    if series.measure in ("absent", "null") and high < 1:
        test = f"{quote_name(path.view('kind'))} <> '{series.measure}'"
        return Constraint.model_validate(
            {"label": f"{series.title} is at most {high:.1%}", "metric": {"kind": "compliance", "predicate": test}}
            | {"expect": f">= {1 - high:.4g}", "min_rows": _MIN_ROWS, "tolerance": 1.0, "origin": "history"}
        )
    if series.measure == "rows" and history.window_seconds is None:
        low, high, metric = int(low), int(high) + 1, {"kind": "size"}
    elif series.measure == "mean":
        metric = {"kind": "mean", "column": path.view("number")}
    else:
        return None
    return Constraint.model_validate(
        {"label": f"{series.title} is between {low:.6g} and {high:.6g}", "metric": metric, "origin": "history"}
        | {"expect": f">= {low:.6g} and <= {high:.6g}", "min_rows": _MIN_ROWS * (series.measure == "mean")}
    )
