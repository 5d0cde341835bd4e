"""What a task's history makes of its live suite."""

from prismadv.assessment.history import History
from prismadv.assessment.history.revision import block_drift, revise
from prismadv.assessment.history.tracks import LASTING
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Suite

# Bounds move a little with every window, and each change of a check is a version.
_RENEWAL_WINDOWS = 24


def revised(suite: Suite, history: History, learns: bool, blocks: bool | None) -> Suite:
    """With `blocks` the suite has checks on drift, and with False it loses them. None leaves them alone."""
    suite = revise(suite, history) if learns else suite
    if blocks is None:
        return suite
    if not blocks:
        return block_drift(suite, History()) if drift_checks(suite) else suite
    renewed = block_drift(suite, history)
    is_other = {check.metric for check in drift_checks(renewed)} != {check.metric for check in drift_checks(suite)}
    # A lasting change moves the bounds at once, and the gate must follow.
    has_drifted = any(point.flagged for series in history.series() for point in series.points[-LASTING - 1 :])
    return renewed if is_other or has_drifted or history.closed % _RENEWAL_WINDOWS == 0 else suite


def drift_checks(suite: Suite) -> list[Constraint]:
    """Those that `block_drift` would replace."""
    others = {check.id for check in block_drift(suite, History()).constraints}
    return [check for check in suite.constraints if check.id not in others]
