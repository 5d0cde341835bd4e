"""Choose faults for a table when the user names none, and the rows in which they show the most."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import permutations
from random import Random
from typing import TypeVar

from prismadv.errors import InputError
from prismadv.evidence.faults.catalogue import OPERATORS
from prismadv.evidence.faults.corruption import Fault, change_of
from prismadv.evidence.faults.rewrites import MAX_CODES
from prismadv.evidence.faults.shapes import SHAPE_FAULTS
from prismadv.evidence.profile import ColumnProfile, RecordTree, profile_columns
from prismadv.tables import Table
from prismadv.tables.columns import OBJECT

_Place = TypeVar("_Place")

_SHARES = (0.05, 0.2, 0.5)
_PAIRED_COLUMNS = 12
# These break a task most often, so they come up more often.
_WEIGHTS = {"nulls": 4, "drop_column": 2, "type": 2, "unseen_category": 2, "zeros": 2, "negatives": 2, "absent_key": 4}


def plan_faults(table: Table, count: int, seed: int = 0, columns: Collection[str] | None = None) -> list[Fault]:
    """Different faults that apply, spread over operators and `columns`; fewer than `count` if there are no more."""
    random = Random(seed)
    tree = RecordTree(table.records()) if table.format == "jsonl" else None
    is_tree = tree is not None and not tree.is_flat
    # A tree's fields go by their paths, of which a column's name may be a second spelling.
    every = profile_columns(table).values()
    profiles = [c for c in every if (c.name in tree.paths if tree and is_tree else c.is_column)]
    profiles = [c for c in profiles if columns is None or c.name in columns]
    waiting = list(_candidates([c for c in profiles if _is_plain(c)], random))
    if is_tree:
        waiting += [(name, (c.name,)) for name in SHAPE_FAULTS for c in profiles]
        waiting += [(name, (c.name,)) for name in ("nulls", "drop_column") for c in profiles if not _is_plain(c)]
    random.shuffle(waiting)
    operators, places = Counter[str](), Counter[str]()

    def wear(candidate: tuple[str, tuple[str, ...], list[float]]) -> tuple[int, float, int]:
        operator, names, shares = candidate
        uses = (operators[operator] + 1) / _WEIGHTS.get(operator, 1)
        return len(shares), uses, max((places[name] for name in names), default=min(places.values(), default=0))

    # Each candidate carries the shares at which it was used, and comes up again only after all the others.
    queue: list[tuple[str, tuple[str, ...], list[float]]] = [(operator, names, []) for operator, names in waiting]
    planned: list[Fault] = []
    while queue and len(planned) < count:
        operator, names, shares = candidate = min(queue, key=wear)
        shares.append(random.choice([share for share in _SHARES if share not in shares]))
        fault = Fault(operator=operator, columns=names, share=shares[-1])
        try:
            change_of(table, fault, seed, tree)
        except InputError:
            queue.remove(candidate)
            continue
        if OPERATORS[operator].ignores_share or len(shares) == len(_SHARES):
            queue.remove(candidate)
        planned.append(fault)
        operators[operator] += 1
        places.update(names)
    return planned


def spread_rows(columns: Iterable[ColumnProfile], among: Sequence[int], count: int) -> list[int]:
    """Rows that between them show as many of the columns' categories as they can, to reach conditional code."""
    waiting = Random(0).sample(among, len(among))
    traits: dict[int, set[Hashable]] = {row: set() for row in waiting}
    for column in columns:
        if 1 < len(column.categories) <= MAX_CODES:
            values = column.values.gather(waiting).to_list()
        elif column.ends:
            values = (column.values.rank("min") * 3 // (len(column.values) + 1)).gather(waiting).to_list()
        else:
            continue
        for row, value in zip(waiting, values, strict=True):
            traits[row].add((column.name, value))
    return most_varied(traits, count)


def most_varied(traits: Mapping[_Place, set[Hashable]], count: int, first: Sequence[_Place] = ()) -> list[_Place]:
    """After the `first`, each place shows the most traits that those before it did not."""
    chosen = list(first)
    while len(chosen) < min(count, len(traits)):
        shown = set[Hashable]().union(*(traits[place] for place in chosen))
        chosen.append(max((place for place in traits if place not in chosen), key=lambda p: len(traits[p] - shown)))
    return chosen


def _candidates(columns: Sequence[ColumnProfile], random: Random) -> Iterator[tuple[str, tuple[str, ...]]]:
    for name, operator in OPERATORS.items():
        if operator.columns == 0:
            yield name, ()
        elif operator.columns == 1 and operator.family != "tree":
            yield from ((name, (column.name,)) for column in columns if column.kind in operator.kinds)
    for first, second in permutations(random.sample(columns, min(len(columns), _PAIRED_COLUMNS)), 2):
        if first.distinct <= len(first.values) / 2:
            yield "dependency", (first.name, second.name)
        is_comparable = first.kind == second.kind == "number" or (first.format and first.format == second.format)
        is_comparable = is_comparable or (first.kind == "date" and first.values.dtype == second.values.dtype)
        if is_comparable and len(first.values) == len(second.values) and (first.values <= second.values).all():
            yield "relation", (first.name, second.name)


def _is_plain(column: ColumnProfile) -> bool:
    """An object has no values to rewrite: its fields are columns of their own."""
    return column.kind != "text" or not (column.values == OBJECT).any()
