"""What each of PrismaDV's topics asks of the broker, and what is lost if the broker forbids it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from prismadv.stream.topics import Topics

# No control record is larger: see `prismadv.stream.parts`.
CONTROL_RECORD_BYTES = 2**20
# A record that only just fits the source must still fit with the gate's headers.
HEADER_ALLOWANCE = 16 * 2**10

_DAY_MS = 86_400_000
_DELIVERED_MS, _QUARANTINED_MS = 7 * _DAY_MS, 30 * _DAY_MS
_LONGEST = 2**63 - 1
# Brokers before 3.6 know only the first, and those from 4.0 only the others.
_TIME_LIMITS = tuple(f"message.timestamp.{side}.max.ms" for side in ("difference", "before", "after"))


@dataclass(frozen=True)
class Wish:
    name: str
    values: tuple[int | str, ...]
    """The best first. The second, if there is one, is what the source has."""
    risk: str
    """What may happen without the best."""
    essential: bool = False
    """Whether data would be lost with Kafka's default, so that the topic is not created without it."""

    def is_met_by(self, actual: str) -> bool:
        """Whether it is as good as the best value or the next. A number is a lower bound, and -1 is no limit."""
        return any(
            actual == value if isinstance(value, str) else int(actual) == -1 or int(actual) >= value >= 0
            for value in self.values[:2]
        )


def control_wishes(topics: Topics, owners: Iterable[str]) -> dict[str, list[Wish]]:
    size = Wish("max.message.bytes", (CONTROL_RECORD_BYTES,), "large events are refused if the limit is under 1 MiB")
    compact = Wish("cleanup.policy", ("compact",), "what the topic stores would expire", essential=True)
    # Each release has a key of its own, so compaction keeps them all.
    stores = (topics.tasks, topics.suites, topics.prompts, topics.releases)
    streams = (topics.verdicts, topics.candidates, *map(topics.registrations, owners))
    return {name: [compact, size] for name in stores} | {name: [size] for name in streams}


def task_wishes(topics: Topics, task: str, of_source: Mapping[str, str]) -> dict[str, list[Wish]]:
    """`of_source` is the source's configuration, as far as the broker tells it."""
    records = [
        Wish("message.timestamp.type", ("CreateTime",), "the broker may replace the records' timestamps"),
        Wish("cleanup.policy", ("delete",), "compaction may remove records from a batch"),
    ]
    # A parked or released record is older than when the source took it, so the source's own limit is not enough.
    records += [
        Wish(name, (_LONGEST, int(of_source[name])), "a timestamp that the source accepts may be refused")
        for name in _TIME_LIMITS
        if of_source.get(name)
    ]
    if limit := of_source.get("max.message.bytes"):
        # At least a mebibyte, because the validator's producer sends that much at a time.
        largest = max(int(limit), 2**20)
        sizes = (min(largest + HEADER_ALLOWANCE, 2**31 - 1), largest, 2**20)
        records.append(Wish("max.message.bytes", sizes, "a record that only just fits the source may be refused"))
    delivered = [*records, *_retention(of_source, _DELIVERED_MS)]
    # Parked records must never expire. The validator deletes them once they are drained.
    parked = [Wish(f"retention.{unit}", (-1,), "parked records would expire", True) for unit in ("ms", "bytes")]
    return {
        topics.gated(task): delivered,
        topics.quarantine(task): [*records, *_retention({**of_source, "retention.bytes": "-1"}, _QUARANTINED_MS)],
        topics.audit(task): delivered,
        topics.pending(task): [*records, *parked],
        topics.outcomes(task): [],
    }


def decision_wishes(of_source: Mapping[str, str]) -> list[Wish]:
    """A decision must outlive its records, which Kafka deletes only a whole segment at a time."""
    age = _retention(of_source, _DELIVERED_MS)[0].values[0]
    risk = "decisions may expire before their records do"
    return [
        Wish("cleanup.policy", ("delete",), "the broker refuses decisions, which have no key", essential=True),
        Wish("retention.ms", (-1 if age == -1 else min(2 * int(age), _LONGEST), age), risk),
        Wish("retention.bytes", (-1,), risk),
        Wish("max.message.bytes", (CONTROL_RECORD_BYTES,), "large decisions are refused if the limit is under 1 MiB"),
    ]


def _retention(of_source: Mapping[str, str], least_ms: int) -> list[Wish]:
    """Records keep their timestamps, so one that the source still holds must not arrive already expired."""
    age, size = int(of_source.get("retention.ms") or least_ms), int(of_source.get("retention.bytes") or -1)
    if "delete" not in (of_source.get("cleanup.policy") or "delete"):
        age = size = -1
    risk = "records may expire before they are read"
    return [
        Wish("retention.ms", (-1 if age < 0 else max(age, least_ms), age), risk),
        # The gate's headers take room too.
        Wish("retention.bytes", (-1 if size < 0 else min(2 * size, _LONGEST), size), risk),
    ]
