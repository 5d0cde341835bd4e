"""Tell the batch from the other tables that a task reads, such as a lookup."""

import re
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from prismadv.analysis.python.state import State
from prismadv.suite import CodeLine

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


def new_read(state: State, path: object) -> Read:
    turn = sum(isinstance(read, Read) and read.place == state.line for read in state.flow.inputs)
    read = Read(state.line, turn, isinstance(path, str) or bool(_FILE_NAME.search(state.line.code)))
    state.flow.inputs.append(read)
    return read


def origin_of_join(state: State, left: Hashable, right: Hashable) -> Hashable:
    one, other = (side.first if isinstance(side, Joined) else side for side in (left, right))
    if not isinstance(one, Read) or not isinstance(other, Read) or one == other:
        return left
    state.flow.joins.append((one, other))
    return Joined(one)


def other_inputs(state: State) -> frozenset[Hashable]:
    """Those that the task asks for columns which the sample lacks, and all but one of those that it joins."""
    known = state.kinds.keys()
    asked = {
        origin: names
        for origin, names in state.names_asked.items()
        if origin is not None and not isinstance(origin, Joined)
    }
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
