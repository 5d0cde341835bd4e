"""Candidates for a task's suite: from its outcomes, from its history, or by backtesting the generator's draft."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from prismadv.assessment.history import History
from prismadv.assessment.history.revision import block_drift, revise
from prismadv.assessment.history.tracks import LASTING
from prismadv.stream.events import LiveSuite, SuiteCandidate, SuiteDraft
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.diff import describe_diff, diff_suites
from prismadv.suites.suite import Suite
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.optimizer.examples import Examples, keeps_lookups, replayable, restored
from prismadv_services.optimizer.runs import MAX_CAUSE_LENGTH, Ending, RunKind, Runs
from prismadv_services.optimizer.store import Store
from sifta.calibration import calibrate_checked, describe, is_no_worse

# Bounds move a little with every window, and each change of a check is a version.
_RENEWAL_WINDOWS = 24


@dataclass
class SuiteLearner:
    """Only proposes: the generator alone makes a suite live, so a crash here changes none."""

    _store: Store
    _examples: Examples
    _catalogue: Catalogue
    _runs: Runs
    _send: Callable[[SuiteCandidate], None]
    _learn_from_history: bool = True
    _has_sent: bool = field(default=False, init=False)

    def learn(self, live: LiveSuite, draft: SuiteDraft | None, history: History | None = None) -> None:
        suite = self._catalogue.live_suite(live.task)
        self._recover(live)
        if suite is None or live.pinned:
            return
        self._has_sent = False
        if self._examples.chosen(suite):
            self._learn_from_outcomes(live, suite, draft)
        # Outcomes say more, and only one child of the live suite can be accepted.
        if history and history.closed and not self._has_sent:
            state = f"{history.closed} {live.policy.on_drift} {suite.code_version}"
            self._once("history", live.task, state, partial(self._revise, live, suite, history))

    def _learn_from_outcomes(self, live: LiveSuite, suite: Suite, draft: SuiteDraft | None) -> None:
        outcomes = f"{self._store.revision(live.task)} {suite.code_version}"
        if draft and draft.parent == live.version and (live.task, draft.suite.version) not in self._catalogue.versions:
            state = f"{outcomes} {draft.suite.version} {draft.parent}"
            if self._once("backtest", live.task, state, partial(self._backtest, draft, suite)):
                # Calibration waits a turn, since only one child of the live suite can be accepted.
                return
        self._once("calibration", live.task, outcomes, partial(self._calibrate, suite))

    def _once(self, kind: RunKind, task: str, state: str, work: Callable[[], Ending]) -> bool:
        """Attempt the work, unless it has succeeded in this state. True if it was attempted."""
        if (is_due := self._store.mark(task, kind) != state) and self._runs.attempt(kind, task, work):
            self._store.set_mark(task, kind, state)
        return is_due

    def _recover(self, live: LiveSuite) -> None:
        """A candidate that came too late is learned anew. One that went live is not, so a rollback stands."""
        parent, _, version = self._store.mark(live.task, "sent").partition(" ")
        if parent and (parent != live.version or live.pinned):
            self._store.set_mark(live.task, "sent", "")
            if (live.task, version) not in self._catalogue.versions:
                for kind in ("calibration", "backtest", "history"):
                    self._store.set_mark(live.task, kind, "")

    def _calibrate(self, suite: Suite) -> Ending:
        observed, tried = self._examples.load(suite), replayable(suite)
        learned = calibrate_checked(tried, observed, spare_edits=True) if observed else tried
        if learned.version == tried.version:
            return Ending("unchanged", f"nothing did better on {len(observed)} outcomes")
        candidate = restored(learned, suite)
        inferred = sum(batch.inferred for batch in observed)
        basis = f"{len(observed)} outcomes" + f", {inferred} of them inferred" * bool(inferred)
        cause = f"calibrated on {basis}: {'; '.join(describe(suite, candidate))}"
        return self._propose(candidate, suite, cause)

    def _revise(self, live: LiveSuite, suite: Suite, history: History) -> Ending:
        blocks = live.policy.on_drift == "reject"
        # Checks on drift that came with the owner's own suite are not ours to remove.
        are_ours = blocks or bool(self._store.mark(live.task, "blocking") and drift_checks(suite))
        self._store.set_mark(live.task, "blocking", "on" * are_ours)
        candidate = revised(suite, history, self._learn_from_history, blocks if are_ours else None)
        if not (changes := diff_suites(suite, candidate)):
            return Ending("unchanged", f"the history of {history.batches:,} batches changes nothing")
        cause = f"from the history of {history.batches:,} batches: {'; '.join(describe_diff(changes))}"
        return self._propose(candidate, suite, cause)

    def _backtest(self, draft: SuiteDraft, suite: Suite) -> Ending:
        if not (loaded := self._examples.load(suite)):
            return Ending("unchanged", "the batches that have outcomes have expired")
        # A draft that lacks a demand would look better for a consumer that swallows its errors.
        if not (observed := [batch for batch in loaded if not batch.inferred]):
            return Ending("unchanged", "a draft is not judged on inferred outcomes alone")
        if not keeps_lookups(draft.suite, suite):
            return Ending("unchanged", f"the draft {draft.suite.version} lacks a check that needs another table")
        if not is_no_worse(replayable(draft.suite), replayable(suite), observed):
            return Ending("unchanged", f"the draft {draft.suite.version} does worse on {len(observed)} outcomes")
        cause = f"{draft.cause}; no worse on {len(observed)} outcomes"
        return self._propose(draft.suite, suite, cause, draft.prompts)

    def _propose(self, candidate: Suite, parent: Suite, cause: str, prompts: str | None = None) -> Ending:
        cause = cause[:MAX_CAUSE_LENGTH]
        self._send(SuiteCandidate(suite=candidate, parent=parent.version, cause=cause, prompts=prompts))
        self._store.set_mark(parent.task, "sent", f"{parent.version} {candidate.version}")
        self._has_sent = True
        return Ending("published", cause)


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
