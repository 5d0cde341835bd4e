"""A task over several tables is walked once for each. This says which read is which table."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import Kind, Term
from prismadv.tables import Table
from prismadv.tables.table import column_kinds

_FILE = re.compile(r"\w\.(csv|tsv|txt|parquet|jsonl?|feather|xlsx?|ya?ml)(\.\w+)?$")


class Words(NamedTuple):
    """What went into a value that is not known, such as a path."""

    texts: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()  # Of variables, parameters and options.

    def __or__(self, other: "Words") -> "Words":
        return Words(self.texts | other.texts, self.names | other.names)


class Reading(NamedTuple):
    """One line of a helper may read several files, which its words tell apart."""

    origin: Hashable
    words: Words


class Subscription(NamedTuple):
    topics: tuple[str | None, ...]  # None for one whose name is no constant.
    words: Words


@dataclass(frozen=True)
class Filled:
    """A dict or a set is filled from this table. As a term's value, it marks the test that a key is not in there."""

    table: str
    key: str  # Empty if it is no field, as with a message's key.


@dataclass(frozen=True)
class Tables:
    samples: Mapping[str, Table]  # The first is the one that a stream carries.
    files: Mapping[str, str] = field(default_factory=dict)
    own: str | None = None  # The one that is analysed now. Unset on the walk that finds the reads.
    reads: Mapping[Reading, str] = field(default_factory=dict)
    streams: Mapping[Hashable, Mapping[str, str | None]] = field(default_factory=dict)  # Tables, with their topics.
    fills: Mapping[str, Mapping[Hashable, set[str]]] = field(default_factory=dict)  # Each table's `Flow.fills`.

    def source_of(self, site: Hashable, key: str | None) -> Filled | None:
        """The one other table that fills the collection which is made at `site`, and is asked for this field."""
        filling = {table: keys for table, fills in self.fills.items() if (keys := fills.get(site))}
        own = filling.pop(self.own or "", set())
        if len(filling) != 1:
            return None
        [(table, keys)] = filling.items()
        # Where the topics cannot be told apart, the other table's branch is walked for this one too.
        unnamed = ({name for name, topic in topics.items() if topic is None} for topics in self.streams.values())
        is_mixed = any(table in names and self.own in names for names in unnamed)
        if own and not (is_mixed and own == keys and key not in own):
            return None
        return Filled(table, next(iter(keys))) if len(keys) == 1 else None

    @cached_property
    def kinds(self) -> dict[str, dict[str, Kind]]:
        return {name: dict(column_kinds(sample)) for name, sample in self.samples.items()}

    def named_by(self, words: Words) -> str | None:
        """The table whose file the texts spell out, or else whose name they do."""
        files = {name: rf"(?<![\w-]){re.escape(file)}(?!\w)" for name, file in self.files.items()}
        spelt = [name for name, file in files.items() if any(re.search(file, text, re.I) for text in words.texts)]
        stems = {text.rstrip("/").rpartition("/")[2].partition(".")[0].lower() for text in words.texts}
        spelt = spelt or [name for name in self.samples if not stems.isdisjoint(map(str.lower, self._spellings(name)))]
        return spelt[0] if len(spelt) == 1 else None

    def matched(self, asked: Mapping[Reading, set[str]]) -> dict[Reading, str]:
        """Each read's table: by the texts in its path, then by the columns asked of it, then by the names near it."""
        found = {read: name for read in asked if (name := self.named_by(read.words))}
        spelt_out = set(found.values())
        open_ = [read for read in asked if read not in found]

        def rank(read: Reading, name: str) -> tuple[int, bool, bool]:
            known, wanted = ({key.lower().partition(".")[0] for key in own} for own in (self.kinds[name], asked[read]))
            fit = len(wanted & known) - 2 * len(wanted - known)
            return fit, self.mentioned(read.words.names | read.words.texts) == name, name not in found.values()

        while open_:
            read, name = max(product(open_, self.samples), key=lambda pair: rank(*pair))
            open_.remove(read)
            fit, is_mentioned, is_free = rank(read, name)
            is_other_file = any(_FILE.search(text) for text in read.words.texts) and not is_free
            if (fit > 0 or (fit == 0 and (is_mentioned or is_free))) and not (is_other_file and name in spelt_out):
                found[read] = name
        return found

    def _spellings(self, name: str) -> tuple[str, str]:
        return name, self.files.get(name, name).partition(".")[0] or name

    def mentioned(self, words: Iterable[str]) -> str | None:
        """Of `orders` and `orders_archive`, the longer."""
        texts = [_spaced(word) for word in words]
        spellings = {(name, _spaced(spelling)) for name in self.samples for spelling in self._spellings(name)}
        found = {(name, spelling) for name, spelling in spellings if any(spelling in text for text in texts)}
        names = {name for name, own in found if not any(own != other and own in other for _, other in found)}
        return names.pop() if len(names) == 1 else None


def streams_of(
    tables: Tables, subscriptions: Mapping[Hashable, Subscription], asked: Mapping[Hashable, set[str]]
) -> dict[Hashable, dict[str, str | None]]:
    """The tables that each subscription brings, with their topics where known: by names, then by keys asked."""
    first, *others = tables.samples
    streams: dict[Hashable, dict[str, str | None]] = {}
    unmatched: dict[Hashable, list[str | None]] = {}
    for origin, (topics, words) in subscriptions.items():
        named = {topic: first if "gated." in topic else tables.mentioned([topic]) for topic in topics if topic}
        own: dict[str, str | None] = {table: topic for topic, table in named.items() if table}
        left = [topic for topic in topics if not topic or named[topic] is None]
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


def key_source(key: Term) -> Term:
    """A key that is only cast is still its field's."""
    while key.op in (Op.STR, Op.TEXT, Op.NUMBER, Op.TRUNCATE) or (key.op is Op.COALESCE and key.args[0].op is Op.TEXT):
        key = key.args[0]
    return key


def key_name(key: Term) -> str | None:
    source = key_source(key)
    return next(iter(source.columns)) if source.op in (Op.FIELD, Op.COLUMN) else None


def _spaced(text: str) -> str:
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", text)
    return f" {' '.join(part.lower().removesuffix('s') for part in parts)} "
