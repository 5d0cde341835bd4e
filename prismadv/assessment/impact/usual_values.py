"""What a field is like today, by a sample or else by what the suites remember of theirs."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from prismadv.assessment.impact.suite_fields import Reader, is_suspicion, path_of
from prismadv.evidence.profile.formats import common_format
from prismadv.evidence.profile.regularities import MIN_ROWS
from prismadv.predicates import parse_predicate
from prismadv.predicates.paths import kind_of
from prismadv.predicates.tree import Call, Cast, Column, Literal, Node
from prismadv.suites.constraints.chance import Support
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Compliance, Statistic, TypeShare
from prismadv.suites.suite import Suite
from prismadv.tables.record_steps import Nothing

_MAX_CATEGORIES = 30
_MAX_UNSEEN = 0.06
# A suite gives no share for a field that most records lack. It describes a rare one only by its name.
_SHARE_IF_DESCRIBED, _SHARE_IF_NAMED = 0.15, 0.05


@dataclass
class Usual:
    """What is empty or None is not known."""

    share: float | None = None
    """Of the places that hold a value."""
    records: int = 1
    kinds: set[str] = field(default_factory=set)
    is_never_null: bool = False
    is_whole: bool = False
    categories: frozenset[str] = frozenset()
    strays: Support | None = None
    """Set where a new category comes up now and then."""
    form: str | None = None
    numbers: Sequence[float] = ()
    low: float | None = None
    high: float | None = None


def broad_kind(kind: str) -> str:
    return "number" if kind in ("integer", "float") else kind


def present(values: Iterable[Any]) -> list[Any]:
    """NaN, which alone differs from itself, counts as missing."""
    return [value for value in values if value is not None and not isinstance(value, Nothing) and value == value]


def usual_in(values: Sequence[Any]) -> Usual:
    """Of all that a sample has at one path, gaps included."""
    held = present(values)
    usual = Usual(len(held) / len(values) if values else None, len(values) or 1)
    usual.kinds = {broad_kind(kind_of(value)) for value in held}
    usual.is_never_null = len(values) >= MIN_ROWS and all(value is not None for value in values)
    usual.numbers = [value for value in held if type(value) in (int, float)]
    usual.is_whole = len(usual.numbers) >= MIN_ROWS and all(number % 1 == 0 for number in usual.numbers)
    texts = Counter(value for value in held if type(value) is str)
    single = sum(count == 1 for count in texts.values())
    if 0 < len(texts) <= _MAX_CATEGORIES and single + 1 <= _MAX_UNSEEN * (texts.total() + 1):
        usual.categories = frozenset(texts)
        usual.strays = Support(records=texts.total(), exceptions=single) if single else None
    else:
        usual.form = common_format(list(texts))
    return usual


def remembered(suite: Suite) -> tuple[dict[str, Usual], set[str]]:
    """The fields that the suite knows from its sample, and the ids of the suspicions that say no more than that."""
    fields = {name: Usual(_SHARE_IF_NAMED, kinds={"text"}) for name in suite.input.text_columns}
    absorbed = set()
    for check in suite.active:
        if check.basis != "sample":
            continue
        for name in check.columns:
            usual = fields.setdefault(name, Usual())
            usual.share = max(usual.share or 0, _SHARE_IF_DESCRIBED)
        if check.support and len(check.columns) == 1 and check.where is None:
            usual = fields[check.columns[0]]
            usual.records = check.support.records
            if _absorb(check, check.support, usual):
                absorbed.add(check.id)
    return fields, absorbed


def would_remember(reader: Reader, name: str, known: Collection[str]) -> bool:
    """Whether the suites' silence on a field shows that it was rare or absent. Code may read what no record has."""
    # No suite describes the items of a list.
    if name in known or path_of(name).scope.steps or not (known and name in reader.fields):
        return False
    # Probes find only fields that the sample had.
    is_from_probes = reader.needs and not any(check.basis == "code" for check in reader.needs)
    return not is_from_probes and reader.fields[name].line is not None and any(map(is_suspicion, reader.suite.active))


def _absorb(check: Constraint, support: Support, usual: Usual) -> bool:
    match check.metric:
        case Statistic(kind="completeness"):
            usual.share = 1 - support.exceptions / support.records
        case TypeShare(type=kind) if not support.exceptions:
            usual.kinds = {kind}
        case Compliance(predicate=predicate):
            match parse_predicate(predicate):
                case Call("coalesce", (Call("in", (Column(), *options)), _)):
                    usual.categories = frozenset(str(one.value) for one in options if isinstance(one, Literal))
                    # Only its label tells a set that the sample showed whole from one that it did not.
                    usual.strays = support if " nearly always " in check.label else None
                case Call("coalesce", (Call("between", (Cast(Column()), low, high)), _)):
                    _narrow(usual, _number(low), _number(high))
                case Call("coalesce", (Call("<=", (Cast(Column()), high)), _)):
                    _narrow(usual, None, _number(high))
                case _:
                    return False
        case _:
            return False
    return True


def _narrow(usual: Usual, low: float | None, high: float | None) -> None:
    usual.kinds = {"number"}
    usual.low = max((end for end in (usual.low, low) if end is not None), default=None)
    usual.high = min((end for end in (usual.high, high) if end is not None), default=None)


def _number(node: Node) -> float | None:
    return float(node.value) if isinstance(node, Literal) and isinstance(node.value, int | float | Decimal) else None
