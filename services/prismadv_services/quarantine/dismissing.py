"""Answering a wrong rejection: the suite learns first and the batch follows, so that a repetition finishes either."""

from dataclasses import dataclass

from prismadv.stream.events import LiveSuite, SuiteCandidate
from prismadv.suites.suite import Suite
from prismadv.suites.verdict import Result
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.events import EventWriter
from prismadv_services.quarantine.reading import REJECTED, Held, QuarantineError
from prismadv_services.quarantine.releasing import Planned, Releaser, still_held
from prismadv_services.quarantine.teaching import prevents_harm, taught
from prismadv_services.timing import ticks
from prismadv_services.validator.findings import blocking_in
from prismadv_services.validator.rulings import CHECKS_NAMED

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Dismissal:
    live: LiveSuite
    before: Suite
    after: Suite
    cause: str
    # Empty if the records were released before.
    releases: list[Planned]


class Dismisser:
    def __init__(self, settings: ValidatorSettings, catalogue: Catalogue, task: str) -> None:
        self._settings, self._catalogue, self._task = settings, catalogue, task
        self.releaser = Releaser(settings, task, catalogue.references(task))
        self._quarantine = self.releaser.quarantine

    def plan(self, batch: str, by: str, override_demands: bool) -> Dismissal:
        """Writes nothing."""
        (held,) = self._quarantine.load([batch])
        if REJECTED not in held.kinds:
            raise QuarantineError(
                f"no check rejected {batch}: its records cannot be decoded or were set aside; see `release --force`"
            )
        if (suite := self._catalogue.live_suite(self._task)) is None:
            raise QuarantineError(f"{self._task} has no live suite to teach")
        verdict = self._quarantine.verdicts([held]).get(batch)
        is_whole = held.rows == held.size and (not verdict.partial if verdict else held.has_every_offset)
        ruling = self.releaser.rule(held, suite)
        blocking = blocking_in(ruling.verdict.results)
        if not is_whole:
            blocking = self._of_the_batch(held, blocking)
        live = self._catalogue.live[self._task]
        if blocking:
            self._admit(live, suite, blocking, override_demands)
        after = taught(suite, blocking, batch, is_whole) if blocking else suite

        earlier = self._quarantine.releases([batch]).get(batch)
        releases = []
        if (freed := still_held(held, earlier).only(held.rejected)).records:
            forced = bool(self.releaser.rule(freed, after).quarantined)
            planned = self.releaser.planned(held, freed, earlier, after, by, forced, is_whole and freed == held)
            releases.append(planned.without(freed.lacking(force=False)))
        return Dismissal(live, suite, after, f"the rejection of {batch} was dismissed by {by[:200]}", releases)

    def publish(self, dismissal: Dismissal, seconds: float) -> int:
        """The new version's number. Only the generator writes `suites`, so it is asked as the optimizer asks it."""
        candidate = SuiteCandidate(suite=dismissal.after, parent=dismissal.before.version, cause=dismissal.cause)
        EventWriter(self._settings.cluster).write(self._settings.topics.candidates, candidate.key, candidate)
        for _ in ticks(seconds, _POLL_SECONDS):
            self._catalogue.catch_up()
            for entry in self._catalogue.history(self._task):
                if entry.number > dismissal.live.number and entry.version == dismissal.after.version:
                    return entry.number
                if entry.number > dismissal.live.number or (entry.number == dismissal.live.number and entry.pinned):
                    raise QuarantineError("the suite was changed or pinned meanwhile: nothing was released; try again")
        raise QuarantineError(
            f"no generator published the new suite within {seconds:g} s, so nothing was released. "
            "The request waits for one; run this command again to release the batch"
        )

    def _of_the_batch(self, held: Held, blocking: list[Result]) -> list[Result]:
        """By themselves, a batch's offending rows also break checks that the batch passed, such as its size."""
        rejecting = self._catalogue.versions.get((self._task, held.suite_version))
        if rejecting is None or len(held.checks) >= CHECKS_NAMED:
            return [result for result in blocking if result.offending_rows]
        passed = {check.id for check in rejecting.active}.difference(held.checks)
        return [result for result in blocking if result.id not in passed]

    def _admit(self, live: LiveSuite, suite: Suite, blocking: list[Result], override_demands: bool) -> None:
        if live.pinned:
            raise QuarantineError(
                f"the suite is pinned: its owner can run `prismadv suites unpin {self._task}`, "
                "or `release --force` frees the batch and teaches nothing"
            )
        demands = {check.id for check in suite.active if prevents_harm(check)}
        named = [
            r.label + "".join(f" ({at.file}:{at.line})" for at in r.lines[:1]) for r in blocking if r.id in demands
        ]
        if named and not override_demands:
            raise QuarantineError(
                f"the task's code or a probe demands: {'; '.join(named)}. Nothing was changed. "
                "If the task can take these records all the same, add --override-demands"
            )
