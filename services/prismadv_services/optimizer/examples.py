"""The kept batches that a task's learning uses.

Such a batch comes without the task's other tables, so the checks that need one cannot be tried on it again.
"""

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Membership
from prismadv.suites.suite import Suite
from prismadv_services.optimizer.outcomes import Example
from prismadv_services.optimizer.store import Store
from prismadv_services.storage.kept_batches import load_batch
from sifta.observed import Observed


class Examples:
    def __init__(self, store: Store, storage: str, limit: int) -> None:
        self._store = store
        self._storage = storage
        self._limit = limit

    def chosen(self, suite: Suite) -> list[Example]:
        lookups = {check.id for check in needing_other_tables(suite)}
        return self._store.examples(suite.task, suite.code_version, self._limit, lookups)

    def load(self, suite: Suite) -> list[Observed]:
        """Where a batch has expired, the next in line takes its place."""
        loaded: dict[str, Observed] = {}
        while True:
            chosen = self.chosen(suite)
            for batch, kept, failed, inferred in chosen:
                if batch in loaded:
                    continue
                if (table := load_batch(self._storage, kept)) is None:
                    self._store.forget_copy(suite.task, batch)
                else:
                    loaded[batch] = Observed(batch, table, failed, inferred)
            if all(example.batch in loaded for example in chosen):
                return [loaded[example.batch] for example in chosen]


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
