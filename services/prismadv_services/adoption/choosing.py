"""Which of a topic's records belong in a sample.

The generator takes it that the task works on every record of its sample, so one broken record there costs a check.
A rare kind of record that is left out costs checks too. A kind recurs and has a name or fields of its own, and a broken
record is a rare departure from its kind.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice, zip_longest
from random import Random
from typing import Any

from prismadv.evidence.profile.discriminators import MAX_KINDS, discriminators
from prismadv.evidence.profile.tree import RecordTree
from prismadv.predicates.paths import kind_of
from prismadv.tables.grouping import grouped

Record = dict[str, Any]
# None stands for any item of a list.
Steps = tuple[str | None, ...]
# What a record has at each of its paths.
Shape = frozenset[tuple[Steps, str]]

_RARE = 0.01
# Among fewer records nothing can be called rare.
_FEW = 20
# How often something rare must occur: with a name of its own, and with only a shape of its own.
_MIN_NAMED, _MIN_SHAPED = 3, 5
_EXAMPLES = 20
_EVENED, _MAX_SHAPES, _MAX_FAMILIES = 10, 80, 50


@dataclass(frozen=True)
class Choice:
    # Positions of records. Any beginning of the list is a sample, with the rare kinds in it.
    order: list[int]
    # The size of each rare kind that is kept.
    rare: dict[str, int]
    # The records that are left out, counted by what is odd about them.
    odd: Counter[str]


def choose(records: Sequence[Record], wanted: int) -> Choice:
    known: dict[Shape, Shape] = {}
    shapes = [known.setdefault(shape, shape) for shape in (frozenset(_traits(record, ())) for record in records)]
    shuffled = Random(0).sample(range(len(records)), len(records))
    rare, odd = {}, Counter[str]()
    kinds: list[list[int]] = []
    variants: list[list[int]] = []
    for name, least, rows in _kinds(records, shapes, shuffled):
        if _is_rare(len(rows), len(records)):
            if len(rows) < least:
                odd[name] += len(rows)
                continue
            rare[name] = len(rows)
        words = _words(records, rows)
        oddities = _odd_words(words) | _odd_shapes(shapes, rows)
        odd.update(oddities.values())
        kinds.append(usual := [row for row in rows if row not in oddities])
        by_shape = grouped((shapes[row], row) for row in usual)
        for group in chain(by_shape.values(), *(found.values() for found in words.values())):
            if len(group := [row for row in group if row not in oddities]) >= _MIN_NAMED:
                variants.append(group[:_MIN_NAMED])
    # The other half keeps the topic's own proportions.
    examples = chain(_in_turn(rows[:_EXAMPLES] for rows in kinds), _in_turn(variants))
    first = list(dict.fromkeys(examples))[: max(wanted // 2, len(kinds))]
    kept = set(chain(*kinds))
    order = dict.fromkeys(chain(first, (row for row in shuffled if row in kept)))
    return Choice(list(order)[:wanted], rare, odd)


def _kinds(records: Sequence[Record], shapes: Sequence[Shape], rows: list[int]) -> Iterator[tuple[str, int, list[int]]]:
    """Each kind's name, how many records it needs if it is rare, and its rows."""
    by_shape = sorted(grouped((shapes[row], row) for row in rows).values(), key=len, reverse=True)
    names = {}
    if found := discriminators(RecordTree([records[row] for row in _enriched(by_shape, shapes, rows)])):
        path = found[0].path
        names = {place.row: place.value for place in RecordTree(records).places(path) if type(place.value) is str}
        for name, group in grouped((names[row], row) for row in rows if row in names).items():
            yield f"{path} is {name[:40]!r}", _MIN_NAMED, group
    leaders: list[tuple[frozenset[str], bool]] = []
    families: defaultdict[int, list[int]] = defaultdict(list)
    for group in by_shape:
        keys = frozenset(records[group[0]])
        alike = (at for at, (other, _) in enumerate(leaders) if 2 * len(keys & other) >= len(keys | other))
        if (family := next(alike, len(leaders))) == len(leaders) < _MAX_FAMILIES:
            leaders.append((keys, group[0] in names))
        families[family] += (row for row in group if row not in names)
    for family, group in families.items():
        if group and family == _MAX_FAMILIES:
            yield "fields of their own", len(records), group
        elif group:
            keys, has_names = leaders[family]
            # Such a record is of a named kind, and has lost its name.
            least = len(records) if has_names or not keys else _MIN_SHAPED
            yield f"the fields are {{{', '.join(sorted(keys))[:60]}}}", least, Random(0).sample(group, len(group))


def _enriched(by_shape: list[list[int]], shapes: Sequence[Shape], rows: list[int]) -> list[int]:
    """A fifth of these rows shows each recurring shape equally often, so that a rare kind has evidence enough."""
    seen: set[tuple[Steps, str]] = set()
    novel, others = list[list[int]](), list[list[int]]()
    for group in (group for group in by_shape if len(group) >= _MIN_NAMED):
        (others if shapes[group[0]] <= seen else novel).append(group)
        seen |= shapes[group[0]]
    evened = [row for group in [*novel, *others][:_MAX_SHAPES] for row in islice(cycle(group), _EVENED)]
    return evened + rows[: 4 * len(evened)]


def _odd_shapes(shapes: Sequence[Shape], rows: list[int]) -> dict[int, str]:
    """The rows that lack what nearly all others of their kind have, or have another type there."""
    groups = grouped((shapes[row], row) for row in rows)
    traits, paths = Counter[tuple[Steps, str]](), Counter[Steps]()
    for shape, group in groups.items():
        traits.update(dict.fromkeys(shape, len(group)))
        paths.update(dict.fromkeys((steps for steps, _ in shape), len(group)))
    expected = [
        steps
        for steps, count in paths.items()
        if steps and steps[-1] is not None and _is_rare((parents := traits[steps[:-1], "object"]) - count, parents)
    ]
    found: dict[int, str] = {}
    for shape, group in groups.items():
        present = {steps for steps, _ in shape}
        oddities = [f"{_name(steps)} is {kind}" for steps, kind in shape if _is_rare(traits[steps, kind], paths[steps])]
        lacking = (steps for steps in expected if steps not in present and (steps[:-1], "object") in shape)
        if oddities := oddities + [f"{_name(steps)} is absent" for steps in lacking]:
            found |= dict.fromkeys(group, min(oddities))
    return found


def _words(records: Sequence[Record], rows: list[int]) -> dict[Steps, dict[str, list[int]]]:
    """For each text field that has few values, the rows with each."""
    found: defaultdict[Steps, dict[str, list[int]]] = defaultdict(dict)
    for row in rows:
        for steps, text in _texts(records[row], ()):
            if len(values := found[steps]) <= 2 * MAX_KINDS:
                values.setdefault(text, []).append(row)
    return {steps: values for steps, values in found.items() if len(values) <= 2 * MAX_KINDS}


def _odd_words(words: dict[Steps, dict[str, list[int]]]) -> dict[int, str]:
    return {
        row: f"{_name(steps)} is {word[:40]!r}"
        for steps, values in words.items()
        if (total := sum(map(len, values.values()))) >= _FEW * len(values)
        for word, rows in values.items()
        if len(rows) < _MIN_NAMED and _is_rare(len(rows), total)
        for row in rows
    }


def _is_rare(count: int, total: int) -> bool:
    return total >= _FEW and count < max(_RARE * total, 2)


def _traits(value: Any, steps: Steps) -> Iterator[tuple[Steps, str]]:
    yield steps, "a number" if (kind := kind_of(value)) in ("integer", "float") else kind
    if kind == "object":
        for key, child in value.items():
            yield from _traits(child, (*steps, key))
    elif kind == "list":
        for item in value:
            yield from _traits(item, (*steps, None))


def _texts(record: Record, steps: Steps) -> Iterator[tuple[Steps, str]]:
    for key, value in record.items():
        if type(value) is str:
            yield (*steps, key), value
        elif type(value) is dict:
            yield from _texts(value, (*steps, key))


def _name(steps: Steps) -> str:
    return "".join("[*]" if step is None else f".{step}" for step in steps)[1:100]


def _in_turn(groups: Iterable[list[int]]) -> Iterator[int]:
    return (row for turn in zip_longest(*groups) for row in turn if row is not None)
