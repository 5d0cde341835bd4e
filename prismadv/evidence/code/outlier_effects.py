"""Which results a wild value in a column can drag along, and which are shielded by a clip, a threshold or a rank."""

from functools import lru_cache
from typing import NamedTuple

from prismadv.evidence.code.symbolic.ops import ORDERS, Op
from prismadv.evidence.code.symbolic.terms import Term

_BOUNDED = {Op.LOOKUP, Op.BIN, Op.MODULO, Op.LENGTH, Op.SIZE}
_KEEP_DIRECTION = {Op.ADD, Op.NUMBER, Op.TRUNCATE, Op.ROUND, Op.COALESCE, Op.FLOOR, Op.CEIL, Op.LN, Op.SQRT}
_ROBUST_SUMMARIES = {"any", "code", "count", "counts", "median", "mode", "nunique", "quantile", "rank"}


class Pull(NamedTuple):
    """Far out on this side, 1 for high and -1 for low, the column takes the term far out in this direction."""

    column: str
    side: int
    direction: int


@lru_cache(maxsize=16384)
def pulls_on(term: Term) -> frozenset[Pull]:
    if term.op is Op.COLUMN:
        return frozenset({Pull(term.value, 1, 1), Pull(term.value, -1, -1)})
    is_robust = term.op in (Op.AGGREGATE, Op.WINDOW, Op.DERIVED) and term.value in _ROBUST_SUMMARIES
    if not term.columns or term.kind == "boolean" or term.op in _BOUNDED or is_robust:
        return frozenset()
    args = term.args
    match term.op:
        case Op.LEAST | Op.GREATEST:
            stopped = 1 if term.op is Op.LEAST else -1
            return frozenset(pull for arg in args for pull in pulls_on(arg) if pull.direction != stopped)
        case Op.CASE:
            tested = args[0].columns if any(part.op in ORDERS for part in args[0].walk()) else ()
            # A branch taken under a threshold on the column is taken to keep it within bounds.
            return frozenset(pull for arg in args[1:] for pull in pulls_on(arg) if pull.column not in tested)
        case Op.SUBTRACT:
            return pulls_on(args[0]) | _turned(pulls_on(args[1]))
        case Op.MULTIPLY | Op.DIVIDE if (factor := args[1].number) is not None:
            return pulls_on(args[0]) if factor > 0 else _turned(pulls_on(args[0]))
        case Op.MULTIPLY if (factor := args[0].number) is not None:
            return pulls_on(args[1]) if factor > 0 else _turned(pulls_on(args[1]))
    passed = frozenset[Pull]().union(*map(pulls_on, args))
    return passed if term.op in _KEEP_DIRECTION else passed | _turned(passed)


def _turned(pulls: frozenset[Pull]) -> frozenset[Pull]:
    return frozenset(pull._replace(direction=-pull.direction) for pull in pulls)
