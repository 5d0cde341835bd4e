"""Run the consumer on the unchanged sample, and learn its habits."""

import time
from collections.abc import Sequence

from prismadv.evidence.probing.kafka.batches import Written
from prismadv.evidence.probing.kafka.habits import Follower, Habits, Record, id_fields, marks_of
from prismadv.evidence.probing.kafka.lane import ConsumerError, Lane
from prismadv.evidence.probing.kafka.session import Session
from prismadv.evidence.probing.kafka.signs import Outcome, errors_in, gist, is_dead_letter
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.profile.tree import leaves

_FIRST, _MOST = 12, 1000
_FOLLOWERS = 3
_PROMPT_SECONDS = 0.4


def learn(lane: Lane, tree: RecordTree, seconds: float) -> None:
    """Raises `ConsumerError`. Of a slow consumer, only as much of the sample is run as fits into `seconds`."""
    habits, started = lane.setup.habits, time.monotonic()
    session = lane.open()
    habits.is_java = b"Picked up JAVA_TOOL_OPTIONS" in session.log
    habits.start_seconds = time.monotonic() - started
    deadline = time.monotonic() + seconds
    first, rest = tree.records[:_FIRST], tree.records[_FIRST:_MOST]
    outputs = _first_records(lane, session, habits, first, lane.setup.commit_seconds)
    _repeat(lane, habits, tree)
    habits.answers_each = outputs == len(first)
    for at in range(0, len(rest), habits.at_once):
        if time.monotonic() > deadline:
            break
        chunk = rest[at : at + habits.at_once]
        outcome = lane.run(chunk)
        if outcome.sign in ("exit", "stall"):
            raise _failure(outcome)
        habits.excuse(outcome.outputs)
        habits.answers_each &= len(outcome.outputs) == len(chunk)


def _first_records(lane: Lane, session: Session, habits: Habits, records: Sequence[Record], patience: float) -> int:
    """Nothing is known yet of how it answers, so this waits for its commit. Gives the number of outputs."""
    broker, sent = session.broker, [lane.keyed(record) for record in records]
    habits.errors |= set(map(gist, errors_in(session.take()[0])))
    session.exchanges += 1
    session.offer(sent)
    session.wait(lambda: broker.committed >= broker.end or session.stuck > patience, 4 * patience)
    session.wait(lambda: session.idle > (0.2 if len(broker.written) >= len(sent) else 1.2), patience)
    log, written = session.take()
    errors = errors_in(log, habits.errors, {v for r in records for _, v in leaves(r) if type(v) is str and len(v) > 3})
    outputs = [record for record in written if not is_dead_letter(record)]
    habits.commits = broker.committed > 0
    habits.excuse(outputs)
    habits.followers = _followers(records, [key for key, _ in sent], outputs, log)
    if ending := session.process.ending:
        raise _failure(lane.harm("exit", log, errors, ending))
    if len(written) - len(outputs) > len(sent) / 2:
        raise _failure(lane.harm("dead_letter", log, errors, "it sends most records to a dead-letter topic"))
    is_stuck = broker.committed < broker.end and (habits.commits or broker.rereads or not outputs)
    if errors and (is_stuck or (not outputs and len(errors) > len(sent) / 2)):
        raise _failure(lane.harm("error", log, errors, ""))
    if broker.committed < broker.end and not outputs:
        problem = "stopped committing" if habits.commits else "never commits"
        raise ConsumerError(
            f"the consumer {problem}: it read the sample, but in {patience:g} s it neither committed its "
            "offset nor produced a record, so nothing tells whether it got through"
        )
    gists = list(map(gist, errors))
    habits.errors |= {line for line in gists if gists.count(line) > len(sent) / 2}
    return len(outputs)


def _followers(records: Sequence[Record], keys: list[bytes], outputs: list[Written], log: str) -> list[Follower]:
    found = []
    for record, key in zip(records, keys, strict=True):
        for mark, text in ({"": key.decode()} | marks_of(record, records)).items():
            if shown := sum(text.encode() in output.key + b"\n" + output.value for output in outputs):
                found.append(Follower(record, shown, mark))
                break
            if not outputs and text in log and not any(text in line for line in errors_in(log)):
                found.append(Follower(record, 0, mark, is_logged=True))
                break
    return sorted(found, key=lambda follower: follower.outputs)[:_FOLLOWERS] or [Follower(records[0])]


def _repeat(lane: Lane, habits: Habits, tree: RecordTree) -> None:
    """Probes send each record many times, and a consumer may drop or refuse an id that it knows."""
    ids = id_fields(tree)
    for habits.ids in ({}, *({path: known} for path, known in list(ids.items())[:4]), ids):
        if _takes_repeats(lane, habits):
            return
    habits.ids, habits.needs_new_process = {}, True
    lane.close()


def _takes_repeats(lane: Lane, habits: Habits) -> bool:
    """It also times the consumer."""
    follower, session = habits.followers[0], lane.open()
    broker, answers, times, commits = session.broker, [], [], []
    session.exchanges += 1
    for _ in range(3):
        started = time.monotonic()
        session.offer([lane.keyed(habits.renewed(follower.record))])
        if follower.outputs:
            session.wait(lambda: len(broker.written) >= follower.outputs or session.log.count(b"\n") > 20, 2.5)
            times.append(time.monotonic() - started)
        else:
            commits.append(session.wait(lambda: broker.committed >= broker.end, _PROMPT_SECONDS))
            times.append(time.monotonic() - started if commits[-1] else 0)
            session.wait(lambda: session.idle > 0.1, 1)
        log, written = session.take()
        is_short = len(written) < follower.outputs or any(map(is_dead_letter, written))
        if is_short or session.process.ending or errors_in(log, habits.errors):
            if not session.wait(lambda: broker.committed >= broker.end, _PROMPT_SECONDS):
                lane.close()
            return False
        answers.append([record.value for record in written])
    habits.commits_at_once = bool(commits) and all(commits)
    habits.answer_seconds = sorted(times)[1]
    habits.is_steady = bool(answers[0]) and answers[0] == answers[1] == answers[2]
    if follower.mark is None:
        habits.followers = [follower._replace(outputs=len(answers[-1]))]
    return True


def _failure(outcome: Outcome) -> ConsumerError:
    place = " at {}:{}".format(*outcome.place) if outcome.place else ""
    verb = "stalls" if outcome.sign == "stall" else "fails"
    return ConsumerError(f"the consumer {verb} on the unchanged sample{place}: {outcome.detail}")
