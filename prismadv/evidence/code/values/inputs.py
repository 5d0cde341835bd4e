"""Tell the batch from the other tables that a task reads, such as a lookup."""

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from prismadv.evidence.code.several_tables import Reading
from prismadv.evidence.code.values.state import State
from prismadv.suites.suite import CodeLine

_LIKE_THE_BATCH = 0.6
_FILE_NAME = re.compile(r"""\.(csv|tsv|txt|parquet|jsonl?|feather|xlsx?)(\.\w+)?["']""")


@dataclass(frozen=True)
class Read:
    place: CodeLine
    turn: int  # One line of a helper may read several files.
    spelt_out: bool  # The code names the file.


@dataclass(frozen=True)
class Joined:
    """A name that is asked of a join may belong to either side."""

    first: Read


@dataclass(frozen=True)
class Message:
    """A record that is known to come from the topic."""

    file: str
    name: str | int


@dataclass(frozen=True)
class Guess:
    """A value that is taken for a record until its keys say otherwise."""

    file: str
    name: str | int


def new_read(state: State, path: object) -> Read:
    turn = sum(isinstance(read, Read) and read.place == state.line for read in state.flow.inputs)
    read = Read(state.line, turn, isinstance(path, str) or bool(_FILE_NAME.search(state.line.code)))
    state.flow.inputs.append(read)
    return read


def origin_of_join(state: State, left: Hashable, right: Hashable) -> Hashable:
    one, other = (side.first if isinstance(side, Joined) else side for side in (left, right))
    if isinstance(one, Reading):
        return None  # Among several tables, what is asked of a join tells nothing of either side.
    if not isinstance(one, Read) or not isinstance(other, Read) or one == other:
        return left
    state.flow.joins.append((one, other))
    return Joined(one)


def other_inputs(state: State) -> frozenset[Hashable]:
    """Those that the task asks for columns which the sample lacks, and all but one of those that it joins."""
    known = state.kinds.keys()
    asked = {origin: names for origin, names in state.names_asked.items() if not isinstance(origin, Joined | None)}
    fit = Counter({origin: len(names & known) - len(names - known) for origin, names in asked.items()})
    strangers = {origin for origin, names in asked.items() if names - known}

    def likeness(read: Hashable) -> tuple[bool, bool, int]:
        return fit[read] > 0, isinstance(read, Read) and not read.spelt_out and read not in strangers, fit[read]

    families: dict[Hashable, list[Hashable]] = {}
    for one, other in state.flow.joins:
        family = list(dict.fromkeys([*families.get(one, [one]), *families.get(other, [other])]))
        families |= dict.fromkeys(family, family)
    # On a tie the first wins: a lookup is usually on the right.
    lookups = {read for read, family in families.items() if read != max(family, key=likeness)}
    for read in families.keys() - lookups:
        later = (state.names_asked.get(Joined(side), ()) for side in families[read] if isinstance(side, Read))
        fit[read] += len(known & set().union(*later) - asked.get(read, set()))
    best = max((score for origin, score in fit.items() if origin not in lookups), default=0)
    return frozenset(lookups | {origin for origin in strangers if fit[origin] < best})


def other_records(state: State) -> frozenset[Hashable]:
    """JSON that is not the batch, such as settings, or the message of another topic."""
    known = state.root.keys.keys() | state.kinds.keys() if state.keys_asked else set()
    asked = {origin: keys | state.names_asked.get(origin, set()) for origin, keys in state.keys_asked.items()}
    fitting = {origin for origin, keys in (state.names_asked | asked).items() if keys & known}
    strangers = {origin for origin, keys in asked.items() if keys or isinstance(origin, Guess)} - fitting
    files = {origin for origin in asked if isinstance(origin, CodeLine)}
    if any(isinstance(origin, Message) for origin in fitting):
        return frozenset(strangers | files)
    shares = {origin: len(asked[origin] & known) / max(len(asked[origin]), 1) for origin in files}
    best = 1 if fitting - files else max(shares.values(), default=0)
    return frozenset(strangers | {origin for origin in files if shares[origin] < min(best, _LIKE_THE_BATCH)})
