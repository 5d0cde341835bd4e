"""Candidates for a task's suite: by calibrating the live one, or by backtesting the generator's draft."""

from collections.abc import Callable
from functools import partial

from prismadv.events import LiveSuite, SuiteCandidate, SuiteDraft
from prismadv.suite import Suite
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.optimizer.examples import Examples
from prismadv_services.optimizer.runs import MAX_CAUSE_LENGTH, Ending, Runs
from prismadv_services.optimizer.store import Store
from sifta.calibration import calibrate_checked, describe, is_no_worse


class SuiteLearner:
    """Only proposes: the generator alone makes a suite live, so a crash here changes none."""

    def __init__(
        self, store: Store, examples: Examples, catalogue: Catalogue, runs: Runs, send: Callable[[SuiteCandidate], None]
    ) -> None:
        self._store = store
        self._examples = examples
        self._catalogue = catalogue
        self._runs = runs
        self._send = send

    def learn(self, live: LiveSuite, draft: SuiteDraft | None) -> None:
        suite = self._catalogue.live_suite(live.task)
        self._recover(live)
        if suite is None or live.pinned or not self._examples.chosen(suite):
            return
        outcomes = f"{self._store.revision(live.task)} {suite.code_version}"
        if draft and draft.parent == live.version and (live.task, draft.suite.version) not in self._catalogue.versions:
            state = f"{outcomes} {draft.suite.version} {draft.parent}"
            if self._store.mark(live.task, "backtest") != state:
                if self._runs.attempt("backtest", live.task, partial(self._backtest, draft, suite)):
                    self._store.set_mark(live.task, "backtest", state)
                # Calibration waits a turn, since only one child of the live suite can be accepted.
                return
        is_due = self._store.mark(live.task, "calibration") != outcomes
        if is_due and self._runs.attempt("calibration", live.task, partial(self._calibrate, suite)):
            self._store.set_mark(live.task, "calibration", outcomes)

    def _recover(self, live: LiveSuite) -> None:
        """A candidate that came too late is learned anew. One that went live is not, so a rollback stands."""
        parent, _, version = self._store.mark(live.task, "sent").partition(" ")
        if parent and (parent != live.version or live.pinned):
            self._store.set_mark(live.task, "sent", "")
            if (live.task, version) not in self._catalogue.versions:
                for kind in ("calibration", "backtest"):
                    self._store.set_mark(live.task, kind, "")

    def _calibrate(self, suite: Suite) -> Ending:
        observed = self._examples.load(suite)
        candidate = calibrate_checked(suite, observed, spare_edits=True) if observed else suite
        if candidate.version == suite.version:
            return Ending("unchanged", f"nothing did better on {len(observed)} outcomes")
        cause = f"calibrated on {len(observed)} outcomes: {'; '.join(describe(suite, candidate))}"
        return self._propose(candidate, suite, cause)

    def _backtest(self, draft: SuiteDraft, suite: Suite) -> Ending:
        if not (observed := self._examples.load(suite)):
            return Ending("unchanged", "the batches that have outcomes have expired")
        if not is_no_worse(draft.suite, suite, observed):
            return Ending("unchanged", f"the draft {draft.suite.version} does worse on {len(observed)} outcomes")
        cause = f"{draft.cause}; no worse on {len(observed)} outcomes"
        return self._propose(draft.suite, suite, cause, draft.prompts)

    def _propose(self, candidate: Suite, parent: Suite, cause: str, prompts: str | None = None) -> Ending:
        cause = cause[:MAX_CAUSE_LENGTH]
        self._send(SuiteCandidate(suite=candidate, parent=parent.version, cause=cause, prompts=prompts))
        self._store.set_mark(parent.task, "sent", f"{parent.version} {candidate.version}")
        return Ending("published", cause)
