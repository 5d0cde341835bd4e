"""The truth about batches, from a Kafka consumer that is run against a throwaway broker."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from prismadv.evidence.faults import Change
from prismadv.evidence.probing.damage import Observation
from prismadv.evidence.probing.kafka.habits import Record
from prismadv.evidence.probing.kafka.runner import ConsumerRunner
from prismadv.evidence.probing.kafka.signs import Outcome
from prismadv.evidence.probing.report import Effect
from prismadv.evidence.profile import discriminators
from prismadv.evidence.task import Task


def observe_consumer(
    runner: ConsumerRunner, task: Task, changes: Sequence[Change], batches: Sequence[Sequence[Record]]
) -> list[Observation]:
    sample, kinds = runner.tree.records, {str(found.path) for found in discriminators(runner.tree)}
    with runner, ThreadPoolExecutor(runner.width) as pool:
        clean = _values(runner.run(sample, sample))

        def observe(change: Change, records: Sequence[Record]) -> Observation:
            try:
                for record in records:
                    runner.setup.encode(record)
            except ValueError:
                return Observation("warning", "the schema cannot carry these records")
            # Where records come or go, fewer outputs are no damage.
            outcome = runner.run(records, sample if change.cells else ())
            if outcome.sign is None:
                return Observation("none", influence="none" if clean and _values(outcome) == clean else "unknown")
            may_be_ignored = outcome.sign == "missing" and not kinds.isdisjoint(change.columns)
            effect: Effect = "damage" if outcome.sign in ("gap", "missing", "dropped") else "crash"
            is_own = outcome.place is not None and outcome.place[0] == task.path
            return Observation(
                effect if outcome.is_harmful and not may_be_ignored else "warning",
                outcome.detail,
                line=outcome.place[1] if outcome.place and is_own else None,
                module_line=None if is_own else outcome.place,
            )

        try:
            return list(pool.map(observe, changes, batches))
        except BaseException:
            runner.setup.stop.set()
            pool.shutdown(cancel_futures=True)
            raise


def _values(outcome: Outcome) -> Counter[tuple[str, bytes]]:
    return Counter((record.topic, record.value) for record in outcome.outputs)
