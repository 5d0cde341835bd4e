"""Whether any record could meet a statement. Paths are taken as independent, so only a no is certain."""

from collections.abc import Sequence
from typing import Any

from prismadv.interchange.export.record_logic import SIZES, Junction, Keywords, Statement, Values
from prismadv.predicates.paths import FieldPath

_MAX_STEPS = 2_000

# For each path, its remaining sorts, each with all the keywords that it must meet.
_Known = dict[FieldPath, dict[str, list[Keywords]]]


def is_possible(statement: Statement, when_unsure: bool = True) -> bool:
    ways: list[tuple[list[Statement], _Known]] = [([statement], {})]
    for _ in range(_MAX_STEPS):
        if not ways:
            return False
        pending, known = ways.pop()
        if not pending:
            return True
        match pending.pop():
            case True:
                ways.append((pending, known))
            case Junction(True, parts):
                # Choices come last, when most is known.
                choices = [part for part in parts if isinstance(part, Junction)]
                ways.append(([*choices, *pending, *(p for p in parts if not isinstance(p, Junction))], known))
            case Junction(False, parts):
                ways += [([*pending, part], known) for part in parts]
            case Values(path, sorts):
                earlier = known.get(path, {sort: [] for sort in sorts})
                asked = {sort: [*earlier[sort], sorts[sort]] for sort in sorts.keys() & earlier.keys()}
                if left := {sort: keywords for sort, keywords in asked.items() if _has_value(sort, keywords)}:
                    ways.append((pending, known | {path: left}))
    return when_unsure


def _has_value(sort: str, asked: Sequence[Keywords]) -> bool:
    def given(word: str) -> list[Any]:
        return [keywords[word] for keywords in asked if word in keywords]

    size = SIZES.get(sort)
    lows = [(limit, False) for limit in given(f"min{size}" if size else "minimum")]
    lows += [(limit, True) for limit in given("exclusiveMinimum")]
    highs = [(limit, False) for limit in given(f"max{size}" if size else "maximum")]
    highs += [(limit, True) for limit in given("exclusiveMaximum")]
    if sets := given("enum"):
        barred = {value for denied in given("not") if denied.keys() == {"enum"} for value in denied["enum"]}
        measures = [len(value) if size else value for value in set(sets[0]).intersection(*sets) - barred]
        return any(_meet([*lows, (n, False)], [*highs, (n, False)]) for n in measures)
    return _meet(lows, highs)


def _meet(lows: Sequence[tuple[float, bool]], highs: Sequence[tuple[float, bool]]) -> bool:
    """Each limit comes with whether it is exclusive."""
    return all(low < high or (low == high and not (above or below)) for low, above in lows for high, below in highs)
