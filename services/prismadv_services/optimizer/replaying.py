"""A kept batch comes without the task's other tables, so the checks that need one cannot be tried on it again."""

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Membership
from prismadv.suites.suite import Suite


def needing_other_tables(suite: Suite) -> tuple[Constraint, ...]:
    return tuple(check for check in suite.constraints if check.table or isinstance(check.metric, Membership))


def replayable(suite: Suite) -> Suite:
    if not (aside := set(needing_other_tables(suite))):
        return suite
    return suite.revised(constraints=tuple(check for check in suite.constraints if check not in aside))


def restored(learned: Suite, suite: Suite) -> Suite:
    """What was `learned` from `replayable(suite)`, with the other checks as they were."""
    return learned.revised(constraints=(*learned.constraints, *needing_other_tables(suite)))


def keeps_lookups(draft: Suite, suite: Suite) -> bool:
    """No backtest could show what it costs to lose one."""
    before, after = (
        {check.id for check in needing_other_tables(one) if check.severity == "error" and not check.muted}
        for one in (suite, draft)
    )
    return before <= after
