"""Send records to a consumer, restart it when needed, and report the harm that they did."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from threading import Event

from prismadv.errors import TaskError
from prismadv.evidence.probing.kafka.batches import Written
from prismadv.evidence.probing.kafka.habits import Follower, Habits, Record
from prismadv.evidence.probing.kafka.session import SOURCE, Session
from prismadv.evidence.probing.kafka.signs import (
    Outcome,
    cause,
    errors_in,
    gaps_in,
    is_dead_letter,
    place_in,
    reasons_in,
    warnings_in,
)
from prismadv.evidence.probing.report import Sign, brief
from prismadv.evidence.profile.tree import leaves

STALL_SECONDS = 5.0
_UNSERVED_SECONDS = 4  # After longer, a client may take its broker for dead.
_LONGEST_RUN = 600
_QUIET_SECONDS = 0.05
_RETRIES = 2


class ConsumerError(TaskError):
    """The consumer does not start, commit, or get through the clean sample."""


@dataclass
class Setup:
    """What all lanes share."""

    words: Sequence[str]
    places: dict[str, str]
    files: Collection[str]
    encode: Callable[[Record], bytes]
    decode: Callable[[bytes], bytes] = bytes
    connect_seconds: float = 20
    commit_seconds: float = 8  # Clients commit every 5 s unless told otherwise.
    habits: Habits = field(default_factory=Habits)
    stop: Event = field(default_factory=Event)
    tally: Counter[str] = field(default_factory=Counter)


class Lane:
    def __init__(self, setup: Setup) -> None:
        self.setup, self._habits = setup, setup.habits
        self._session: Session | None = None

    @property
    def is_new(self) -> bool:
        """Its process has seen nothing that could linger."""
        return self._session is None or not self._session.exchanges

    def open(self) -> Session:
        """The running process, or a new one once it asks for records."""
        if self._session and (self._session.process.ending or self._session.unserved > _UNSERVED_SECONDS):
            self.close()
        if self._session is None:
            setup = self.setup
            setup.tally["starts"] += 1
            session = self._session = Session(setup.words, setup.places, setup.stop, setup.decode)
            seconds = max(setup.connect_seconds, 4 * self._habits.start_seconds)
            session.wait(lambda: session.broker.was_reached, seconds)
            if not (session.broker.was_reached and session.wait(lambda: session.is_reading, seconds)):
                problem = _why_not_reading(session, seconds)
                self.close()
                raise ConsumerError(problem)
        return self._session

    def close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close()

    def keyed(self, record: Record) -> tuple[bytes, bytes]:
        return b"probe-%07d" % next(self._habits.serial), self.setup.encode(record)

    def run(self, records: Sequence[Record], expected: int = 0, patience: float = 0) -> Outcome:
        """`expected` is the number of outputs that they should give. Late dead letters get `patience` more seconds."""
        session, habits = self.open(), self._habits
        session.take()
        session.exchanges += 1
        self.setup.tally["records"] += len(records)
        sent = [self.keyed(record) for record in records]
        follower, last, mark = self._follower(sent)
        if mark and len(records) > 1 and any(mark in value for _, value in sent):
            return self._in_halves(records, expected, patience)
        expected += follower.outputs
        session.offer(sent)
        session.offer([last])
        echoed = {leaf for record in records for _, leaf in leaves(record) if isinstance(leaf, str) and len(leaf) > 3}
        is_through, retried = self._settle(session, len(records), follower, mark, echoed)
        if is_through and len(session.broker.written) < expected:
            linger = max(_QUIET_SECONDS / 2, 2 * habits.answer_seconds) * (1 if mark else 4)
            session.wait(lambda: len(session.broker.written) >= expected or session.idle > linger, STALL_SECONDS)
        if is_through:
            self._await_letters(session, len(records), patience)
        log, written = session.take()
        session.broker.withdraw(session.broker.end)
        ending = session.process.ending
        # Its silence was taken for success, but it has long stopped committing.
        has_hung = habits.is_timed and time.monotonic() - session.broker.committed_at > 2 * self.setup.commit_seconds
        self.setup.tally["unseen stalls"] += has_hung and habits.commits
        if ending or not is_through or habits.needs_new_process or has_hung:
            self.close()
        errors = errors_in(log, habits.errors, echoed)
        if ending:
            return self.harm("exit", log, errors, ending)
        if letters := list(filter(is_dead_letter, written)):
            log = log if errors else reasons_in(letters[0])
            return self.harm("dead_letter", log, errors or log.splitlines(), "it gave no reason")
        if errors:
            return self.harm("error", log, errors, "")
        if retried or not is_through:
            how = "it read the record again and again" if retried else "it made no progress"
            return self.harm("stall", log, [], how)
        outcome = self._judge_outputs(written, expected, echoed)
        # With no mark, the follower's outputs are taken to be the last.
        own = [r for r in written if not _shows(r, mark)] if mark else written[: len(written) - follower.outputs]
        outcome = outcome._replace(outputs=tuple(own))
        if outcome.sign == "missing" and (warnings := warnings_in(log)):
            return self.harm("dropped", log, warnings, "")._replace(outputs=outcome.outputs)
        return outcome

    def _in_halves(self, records: Sequence[Record], expected: int, patience: float) -> Outcome:
        """For a batch that holds every follower's mark, where none could show that it is over."""
        first = self.run(records[: len(records) // 2], 0, patience)
        if first.is_harmful:
            return first
        second = self.run(records[len(records) // 2 :], max(expected - len(first.outputs), 0), patience)
        return (second if second.sign else first)._replace(outputs=first.outputs + second.outputs)

    def harm(self, sign: Sign, log: str, errors: list[str], otherwise: str) -> Outcome:
        said = cause(log, errors)
        if said and not errors:
            said = brief(f"{otherwise}; its last line was: {said}")
        return Outcome(sign, said or otherwise, place_in(log, self.setup.files))

    def _follower(self, sent: list[tuple[bytes, bytes]]) -> tuple[Follower, tuple[bytes, bytes], bytes]:
        """The first whose mark none of the records has."""
        for follower in self._habits.followers:
            record = self._habits.renewed(follower.record)
            last = self.keyed(record)
            mark = str(dict(leaves(record))[follower.mark]).encode() if follower.mark else last[0]
            if not any(mark in value for _, value in sent):
                break
        return follower, last, b"" if follower.mark is None else mark

    def _settle(
        self, session: Session, count: int, follower: Follower, mark: bytes, echoed: set[str]
    ) -> tuple[bool, bool]:
        """Whether it got past the records, and whether it kept coming back for them."""
        broker, habits, tally = session.broker, self._habits, self.setup.tally
        quiet, read = max(_QUIET_SECONDS, 3 * habits.answer_seconds), 0

        def is_through() -> bool:
            if follower.is_logged:
                return mark in session.log
            if mark:
                first = next((at for at, record in enumerate(broker.written) if _shows(record, mark)), None)
                return first is not None and (len(broker.written) - first >= follower.outputs or session.idle > quiet)
            has_fetched = broker.fetched[SOURCE] >= broker.end
            return broker.committed >= broker.end or (habits.is_timed and has_fetched and session.idle > quiet)

        def is_troubled() -> bool:
            nonlocal read
            lines, read = session.log[read : (end := session.log.rfind(b"\n") + 1)], end
            if errors_in(lines.decode(errors="replace"), habits.errors, echoed):
                return True
            return broker.rereads >= _RETRIES or session.dead_letters > 0

        # A consumer that is known to hang is not waited for as long.
        stall = max(STALL_SECONDS if tally["stalls"] < 4 else 1, 20 * habits.answer_seconds)
        stall += count * max(0.005, habits.answer_seconds)
        has_ended = session.wait(lambda: is_through() or is_troubled() or session.stuck > stall, _LONGEST_RUN)
        retried = broker.rereads >= _RETRIES
        if is_through() or session.process.ending:
            return is_through(), retried
        if session.stuck > stall or not has_ended:
            tally["stalls"] += 1
            return False, retried
        # Without the record, a consumer that retries may go on, which spares a start.
        broker.withdraw(broker.end - 1)
        is_hopeless = tally["stuck"] > 1 + 3 * tally["recovered"]
        patience = 4 * quiet if is_hopeless else max(1.5, habits.start_seconds, 4 * quiet)
        has_recovered = session.wait(lambda: is_through() or broker.committed >= broker.end, patience)
        tally["recovered" if has_recovered else "stuck"] += 1
        return has_recovered, retried

    def _await_letters(self, session: Session, most: int, patience: float) -> None:
        """Kafka orders only a partition, so an answer or a commit can overtake them. A patient run times them."""
        habits, started, seen = self._habits, time.monotonic(), session.dead_letters
        deadline = started + habits.letter_seconds + patience
        while seen < most and session.wait(lambda: session.dead_letters > seen, deadline - time.monotonic()):  # noqa: B023
            seen = session.dead_letters
            if patience:
                habits.letter_seconds = max(habits.letter_seconds, 1.5 * min(time.monotonic() - started, patience))

    def _judge_outputs(self, written: list[Written], expected: int, echoed: set[str]) -> Outcome:
        gaps = [
            (sign, f"{path or 'a record'} is {word} in its output")
            for (topic, path), (sign, word) in gaps_in(written).items()
            if (topic, path) not in self._habits.gaps and (word == "null" or not any(word in text for text in echoed))
        ]
        if len(written) < expected:
            gaps.append(("missing", "it wrote no output for the record, and logged no error"))
        if not gaps:
            return Outcome()
        sign, detail = min(gaps, key=lambda gap: gap[0] == "doubtful")
        return Outcome(sign, brief(detail))


def _shows(record: Written, mark: bytes) -> bool:
    return (mark in record.key or mark in record.value) and not is_dead_letter(record)


def _why_not_reading(session: Session, seconds: float) -> str:
    broker, log = session.broker, session.take()[0]
    said = f": {words}" if (words := cause(log, errors_in(log))) and "JAVA_TOOL_OPTIONS" not in words else ""
    if ending := session.process.ending:
        return f"the consumer never started: it ended with {ending} before it read {{topic}}{said}"
    if not broker.was_reached:
        return f"the consumer never started: it did not connect to {{broker}} in {seconds:.0f} s, and was stopped{said}"
    if broker.fetched:
        return f"the consumer reads the topic {min(broker.fetched)}, and not {{topic}}"
    if broker.refused:
        return f"the consumer never started: it sent {broker.refused}, and {{broker}} speaks only plain Kafka{said}"
    return f"the consumer never started: it connected, but did not read {{topic}} in {seconds:.0f} s{said}"
