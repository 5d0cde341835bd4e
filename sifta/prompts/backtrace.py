"""From the constraints that were least precise back to the assumptions and code behind them."""

from typing import Any

from prismadv.assessment.constraint_outcomes import Firings
from prismadv.suites.constraints.constraint import Constraint
from sifta.precision import failure_precision
from sifta.prompts.units import Trial


def backtrace(trial: Trial, n_fb: int, share_values: bool) -> dict[str, Any]:
    """Holds no value of any batch. What a model wrote may quote the sample, so `share_values` governs that."""
    fired = [constraint for constraint in trial.suite.constraints if constraint.id in trial.constraints]
    fired.sort(key=lambda c: (failure_precision(trial.constraints[c.id]), -trial.constraints[c.id].succeeded))
    return {
        "task": trial.suite.task,
        "column": trial.unit.column,
        **_record(trial.column),
        "constraints": [_trace(trial, constraint, share_values) for constraint in fired[:n_fb]],
    }


def _trace(trial: Trial, constraint: Constraint, share_values: bool) -> dict[str, Any]:
    assumptions = trial.suite.assumptions_of(constraint)
    trace = {"kind": constraint.metric.kind, "severity": constraint.severity} | _record(
        trial.constraints[constraint.id]
    )
    if share_values:
        trace["check"] = constraint.model_dump(mode="json", include={"metric", "where", "expect"}, exclude_none=True)
        trace["assumptions"] = [assumption.text for assumption in assumptions]
    lines = dict.fromkeys(line for assumption in assumptions for line in assumption.lines)
    return trace | {"code": [f"{line.file}:{line.line}: {line.code}" for line in lines]}


def _record(firings: Firings) -> dict[str, Any]:
    return {
        "failure_precision": round(failure_precision(firings), 3),
        "fired_and_task_failed": firings.failed,
        "fired_and_task_succeeded": firings.succeeded,
    }
