"""Tell from its output whether a task dealt with a fault that did it no harm, or merely let it through."""

from functools import cache
from typing import NamedTuple

from prismadv.documents import content_hash
from prismadv.evidence.probing.outputs import as_cell, read_outputs
from prismadv.evidence.probing.report import Finding, Handled, Influence
from prismadv.evidence.probing.runner import Run
from prismadv.evidence.probing.trials import Trials

_NUMBERS = ("zero", "negative", "huge")
_GAPS = ("null", "absent_key")
_NEIGHBOURS = 3


class Trace(NamedTuple):
    """What is kept of a run's output."""

    fingerprint: str | None
    shows_fault: bool


class Handling:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._mutations = trials, trials.mutations
        self._without = cache(lambda rows: _fingerprint(trials.run(trials.mutations.without_rows(rows))))
        self._with = cache(lambda change: _fingerprint(trials.run(trials.mutations.sheet(change))))

    def trace(self, run: Run, change: Finding) -> Trace:
        cells = set(map(as_cell, change.values))
        return Trace(_fingerprint(run), self._trials.baseline.gains(run, cells))

    def of(self, finding: Finding, influence: Influence, trace: Trace) -> Handled | None:
        if not finding.rows or not self._trials.baseline.is_steady:
            return None
        if influence == "none":
            return "ignored"
        if influence == "unknown" or (trace.shows_fault and finding.fault != "zero"):
            return None
        # A number that counts gives another result when it is farther out. A sum cannot tell 0 from a dropped row.
        if finding.fault in _NUMBERS and self._set_to(finding, _farther(finding)) != trace.fingerprint:
            return None
        if self._without(finding.rows) == trace.fingerprint:
            return "dropped"
        if finding.effect != "none":
            return None
        if finding.fault in _GAPS and influence == "copied":
            return "filled"
        if finding.fault in (*_NUMBERS, *_GAPS, "text") and self._is_calculated_with(finding):
            return "clipped" if finding.fault in _NUMBERS else "filled"
        return None

    def _is_calculated_with(self, finding: Finding) -> bool:
        """Whether each small step shows. A comparison also hides a wild value or a gap, but it mends nothing."""
        column = self._mutations.profile(finding)
        values = column.present.unique().sort() if column.ends else column.present.clear()
        steps = values.slice(max(0, len(values) // 2 - 1), _NEIGHBOURS).to_list()
        return len({self._set_to(finding, value) for value in steps} - {None}) == _NEIGHBOURS

    def _set_to(self, finding: Finding, value: float) -> str | None:
        change = Finding(column=finding.column, fault="set", rows=finding.rows, items=finding.items, effect="none")
        return self._with(change.model_copy(update={"values": (value,) * len(finding.rows)}))


def _farther(finding: Finding) -> float:
    value = finding.values[0]
    assert isinstance(value, int | float)
    return value * 2 if value else value - 1000


def _fingerprint(run: Run) -> str | None:
    return content_hash(read_outputs(run)) if run.status == "succeeded" else None
