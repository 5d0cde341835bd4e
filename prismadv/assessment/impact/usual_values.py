"""What a field is like, by a file of records or by what a suite remembers of its sample."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from prismadv.assessment.history.ranges import range_of
from prismadv.errors import InputError
from prismadv.evidence.profile.discriminators import discriminators
from prismadv.evidence.profile.formats import common_format
from prismadv.evidence.profile.regularities import MIN_ROWS
from prismadv.evidence.profile.tree import RecordTree, family
from prismadv.predicates import parse_predicate
from prismadv.predicates.tree import Call, Column, Literal
from prismadv.suites.constraints.chance import Support
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.constraints.metrics import Compliance, Statistic, TypeShare
from prismadv.suites.suite import InputOptions, Suite
from prismadv.tables import Table, read_table, table_of_records
from prismadv.tables.grouping import grouped
from prismadv.tables.json_values import parse_json
from prismadv.tables.record_steps import Nothing
from prismadv.tables.records import MAX_MESSAGE_BYTES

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


def present(values: Iterable[Any]) -> list[Any]:
    """NaN, which alone differs from itself, counts as missing."""
    return [value for value in values if value is not None and not isinstance(value, Nothing) and value == value]


def usual_in(values: Sequence[Any]) -> Usual:
    """Of all that a sample has at one path, gaps included."""
    held = present(values)
    usual = Usual(len(held) / len(values) if values else None, len(values) or 1)
    usual.kinds = set(map(family, held))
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


class Records:
    """A file's records. One serves all consumers, which mostly ask about the same paths."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.tree = RecordTree(table.records())

    @cached_property
    def fields(self) -> dict[str, Usual]:
        """Those that have a value somewhere."""
        found = {name: usual_in(self.values(name)) for name in self.tree.paths}
        return {name: usual for name, usual in found.items() if usual.share}

    @cached_property
    def type_field(self) -> str | None:
        return next((str(found.path) for found in discriminators(self.tree)), None)

    def values(self, name: str, rows: Collection[int] | None = None) -> list[Any]:
        places = self.tree.places(self.tree.path_of(name))
        return [place.value for place in places if rows is None or place.row in rows]

    def rows_by(self, name: str | None) -> dict[str, set[int]]:
        values = self.values(name) if name else []
        rows = grouped((value, row) for row, value in enumerate(values) if type(value) is str)
        return {value: set(own) for value, own in rows.items()}


def read_records(file: str, options: InputOptions) -> Records:
    """In any format of a batch, or a `.json` file that is one value, as a fixture usually is."""
    path, document = Path(file), None
    with suppress(OSError, ValueError):  # Reading it as a batch reports the cause.
        if path.suffix.lower() == ".json" and path.is_file() and path.stat().st_size <= MAX_MESSAGE_BYTES:
            document = parse_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    records = [document] if type(document) is dict else document
    if type(records) is list and all(type(record) is dict for record in records):
        table = table_of_records(records)
    else:
        table = read_table(file, options)
    if not table.rows:
        raise InputError(f"{file} holds no records")
    return Records(table)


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


def _absorb(check: Constraint, support: Support, usual: Usual) -> bool:
    match check.metric:
        case Statistic(kind="completeness"):
            usual.share = 1 - support.exceptions / support.records
        case TypeShare(type=kind) if not support.exceptions:
            usual.kinds = {kind}
        case Compliance() if (bounds := range_of(check)) and bounds.value.startswith("CAST("):
            usual.kinds = {"number"}
            usual.low = max((end for end in (usual.low, bounds.low) if end is not None), default=None)
            usual.high = bounds.high if usual.high is None else min(usual.high, bounds.high)
        case Compliance(predicate=predicate):
            match parse_predicate(predicate):
                case Call("coalesce", (Call("in", (Column(), *options)), _)):
                    usual.categories = frozenset(str(one.value) for one in options if isinstance(one, Literal))
                    # Only its label tells a set that the sample showed whole from one that it did not.
                    usual.strays = support if " nearly always " in check.label else None
                case _:
                    return False
        case _:
            return False
    return True
