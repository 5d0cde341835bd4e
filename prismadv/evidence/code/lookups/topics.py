"""Which table each of a task's subscriptions brings."""

from collections.abc import Hashable, Mapping

from prismadv.evidence.code.several_tables import Subscription, Tables


def streams_of(
    tables: Tables, subscriptions: Mapping[Hashable, Subscription], asked: Mapping[Hashable, set[str]]
) -> dict[Hashable, dict[str, str | None]]:
    """For each its tables, with their topics where known: by the names first, then by the keys asked of the records."""
    first, *others = tables.samples
    streams: dict[Hashable, dict[str, str | None]] = {}
    unmatched: dict[Hashable, list[str | None]] = {}
    for origin, (topics, words) in subscriptions.items():
        named = {
            topic: first if "gated." in topic else tables.mentioned([topic]) for topic in topics if topic is not None
        }
        own: dict[str, str | None] = {table: topic for topic, table in named.items() if table}
        left = [topic for topic in topics if topic is None or named[topic] is None]
        for word in sorted(words.texts | words.names):
            if None in left and (table := tables.mentioned([word])) and table not in own:
                own[table] = None
                left.remove(None)
        streams[origin], unmatched[origin] = own, left
    free = [first, *(name for name in others if name not in tables.reads.values())]
    free = [name for name in free if not any(name in own for own in streams.values())]

    def fit(origin: Hashable, table: str) -> int:
        known, wanted = {name.partition(".")[0] for name in tables.kinds[table]}, asked.get(origin, set())
        return len(wanted & known) - len(wanted - known)

    while pairs := [(origin, table) for origin, left in unmatched.items() if left for table in free]:
        origin, table = max(pairs, key=lambda pair: fit(*pair))
        left = unmatched[origin]
        streams[origin][table] = left[0] if len(left) == 1 else None
        unmatched[origin] = [None] * (len(left) - 1)
        free.remove(table)
    return streams
