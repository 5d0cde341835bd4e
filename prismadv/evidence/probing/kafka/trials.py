"""Send the consumer a changed record, and count harm only if the unchanged record does none."""

from collections.abc import Sequence
from itertools import islice

from prismadv.evidence.faults.shapes import edited
from prismadv.evidence.probing.kafka.habits import Record, is_among, value_at
from prismadv.evidence.probing.kafka.lane import Lane
from prismadv.evidence.probing.kafka.runner import ConsumerRunner
from prismadv.evidence.probing.kafka.signs import Outcome

_LATEST_LETTER = 1.5


class Trials:
    def __init__(self, runner: ConsumerRunner) -> None:
        self._runner, self._records, self.habits = runner, runner.tree.records, runner.setup.habits
        self._clean: dict[int, Outcome | None] = {}

    def time_dead_letters(self, fields: Sequence[str]) -> None:
        """Spoils the first of these fields, to learn how long each probe must wait for a dead letter."""
        tree = self._runner.tree
        spoiled = (
            edited(self._records[place.row], path.steps, cell)
            for path in map(tree.paths.__getitem__, fields)
            for place in islice((place for place in tree.places(path) if place.kind != "absent"), 1)
            for cell in (None, {"spoiled": True})
        )
        if records := list(islice(filter(self._runner.can_carry, spoiled), self.habits.at_once)):
            with self._runner.lane() as lane:
                lane.run(list(map(self.habits.renewed, records)), patience=_LATEST_LETTER)

    def clean(self, row: int) -> Outcome | None:
        """None if the consumer suffers from that record by itself, so that it can show nothing."""
        if row not in self._clean:
            with self._runner.lane() as lane:
                was_new, outcome = lane.is_new, self._run(lane, self._records[row], 0)
                if outcome.sign and not was_new:
                    lane.close()
                    outcome = self._run(lane, self._records[row], 0)
            if outcome.sign in ("gap", "doubtful"):
                self.habits.excuse(outcome.outputs)
                outcome = Outcome(outputs=outcome.outputs)
            self._clean[row] = None if outcome.sign else outcome
        return self._clean[row]

    def outcome(self, row: int, record: Record) -> Outcome | None:
        """Of a record that was made from that row; None if nothing can be said."""
        if (clean := self.clean(row)) is None or not self._runner.can_carry(record):
            return None
        expected, twin = len(clean.outputs), self._records[row]
        with self._runner.lane() as lane:
            was_new, outcome = lane.is_new, self._run(lane, record, expected)
            if not outcome.is_harmful or self.habits.needs_new_process:
                return outcome
            # A changed id is not renewed, and so may be one that this process has seen.
            may_repeat = not was_new and any(not is_among(value_at(record, p), v) for p, v in self.habits.ids.items())
            if may_repeat or self._run(lane, twin, expected).is_harmful:
                lane.close()
                if self._run(lane, twin, expected).is_harmful:
                    self._clean[row] = None
                    return None
                outcome = self._run(lane, record, expected)
                lane.close()
            elif outcome.sign in ("stall", "missing", "dead_letter") or self.habits.is_timed:
                outcome = self._run(lane, record, expected)  # A busy machine can look the same.
        return outcome

    def are_harmless(self, cases: Sequence[tuple[int, Record]]) -> bool:
        """All at once. False says only that they must be tried apart."""
        cases = [(row, record) for row, record in cases if self._runner.can_carry(record)]
        cleans = [self.clean(row) for row, _ in cases]
        if None in cleans or self.habits.needs_new_process:
            return False
        records = [self.habits.renewed(record) for _, record in cases]
        expected = sum(len(clean.outputs) for clean in cleans if clean)
        with self._runner.lane() as lane:
            outcome = lane.run(records, expected) if records else Outcome()
            return outcome.sign is None and len(outcome.outputs) == expected

    def _run(self, lane: Lane, record: Record, expected: int) -> Outcome:
        return lane.run([self.habits.renewed(record)], expected)
