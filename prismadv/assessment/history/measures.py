"""The numbers that history follows, such as a share of nulls, and their drift. Each is scaled to an even noise."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple, get_args

from pydantic import Field

from prismadv.documents import Document
from prismadv.suites.summary import FieldSummary
from prismadv.suites.wording import telling_format

DriftKind = Literal[
    "volume", "gaps", "vanished_field", "distribution", "unit", "new_category", "vanished_category", "freshness"
]
DRIFT_KINDS: tuple[DriftKind, ...] = get_args(DriftKind)
MeasureName = Literal["rows", "absent", "null", "numeric", "whole", "zero", "mean", "size", "share", "age"]

_FEWEST_NUMBERS = 5
_UNIT_FACTOR = 1.5


class Drift(Document):
    kind: DriftKind
    field: str = Field("", description="It is empty for the volume.")
    observed: float
    low: float | None = Field(None, description="The least value that was expected.")
    high: float | None = Field(None, description="The greatest value that was expected.")
    text: str = Field(description="One sentence. It may quote a short value from the data.")


class Measure(NamedTuple):
    kind: DriftKind
    title: str
    restore: Callable[[float], float]
    """From the scale of the tests to the one that people read."""
    least_change: float
    """On the scale of the tests. A smaller change is not worth a warning, however steady the past."""
    weight: float = 1.0
    """Its part of the false-alarm budget, against the other tests'."""


def _share(angle: float) -> float:
    return math.sin(min(max(angle, 0), math.pi / 2)) ** 2


def _exp(value: float) -> float:
    return math.exp(min(value, 700))


MEASURES: dict[MeasureName, Measure] = {
    "rows": Measure("volume", "the number of records", lambda value: max(_exp(value) - 1, 0), math.log(1.3), 30),
    "absent": Measure("gaps", "the share of records without {field}", _share, 0.2),
    "null": Measure("gaps", "the share of nulls in {field}", _share, 0.2),
    "numeric": Measure("distribution", "the share of numbers in {field}", _share, 0.2),
    "whole": Measure("distribution", "the share of whole numbers in {field}", _share, 0.3),
    "zero": Measure("distribution", "the share of zeros in {field}", _share, 0.3),
    "mean": Measure("distribution", "the mean of {field}", float, 0),
    "size": Measure("distribution", "the typical size of {field}", _exp, math.log(1.3), 5),
    "share": Measure("distribution", "the share of {category!r} in {field}", _share, 0.25),
    "age": Measure("freshness", "the age in seconds of the newest {field}", lambda v: 60 * (_exp(v) - 1), math.log(2)),
}


class Key(NamedTuple):
    measure: MeasureName
    field: str = ""
    category: str = ""

    @property
    def title(self) -> str:
        return MEASURES[self.measure].title.format(field=self.field, category=self.category)


class Sighting(NamedTuple):
    """One measure of one window, on the scale of the tests."""

    key: Key
    value: float
    error: float = 0.0
    """The standard error that comes from having only so many records."""
    least_change: float = 0.0
    is_label: bool = False
    """Every record has the same number."""


def sightings(name: str, field: FieldSummary, followed: Iterable[str]) -> Iterator[Sighting]:
    def share(measure: MeasureName, part: int, whole: int, category: str = "") -> Iterator[Sighting]:
        if whole:
            angle = math.asin(math.sqrt(min(part / whole, 1)))
            yield Sighting(Key(measure, name, category), angle, 0.5 / math.sqrt(whole))

    absent, numbers, logs = field.kinds.get("absent", 0), field.numbers, field.logs
    whole, fractional = field.kinds.get("integer", 0), field.kinds.get("float", 0)
    yield from share("absent", absent, field.count)
    yield from share("null", field.kinds.get("null", 0), field.count - absent)
    yield from share("numeric", whole + fractional, field.present)
    yield from share("whole", whole, whole + fractional)
    if numbers:
        yield from share("zero", numbers.count - (logs.count if logs else 0), numbers.count)
    is_label = numbers is not None and numbers.deviation <= 1e-9 * abs(numbers.mean)
    if numbers and numbers.count >= _FEWEST_NUMBERS and not (is_label and logs):
        # An outlier raises the error as much as the mean, so a heavy tail alone is no drift.
        error = numbers.deviation / math.sqrt(numbers.count - 1)
        yield Sighting(Key("mean", name), numbers.mean, error, max(numbers.deviation / 2, abs(numbers.mean) / 10))
    if logs and logs.count >= _FEWEST_NUMBERS:
        yield Sighting(Key("size", name), logs.mean, logs.deviation / math.sqrt(logs.count - 1), is_label=is_label)
    if field.categories:
        for category in followed:
            yield from share("share", field.categories.get(category, 0), sum(field.categories.values()), category)
    if field.age is not None:
        yield Sighting(Key("age", name), math.log1p(max(field.age, 0) / 60))


def drift_of(key: Key, value: float, centre: float, low: float, high: float) -> Drift:
    measure = MEASURES[key.measure]
    observed, least, most = map(measure.restore, (value, low, high))
    form, digits = (".{}%", 1) if measure.restore is _share else (".{}g", 4)
    form, digits = (",.{}f", 0) if key.measure in ("rows", "age") else (form, digits)
    spec = telling_format([(observed, limit) for limit in (least, most) if limit != observed], form, digits)
    kind, change = measure.kind, value - centre
    text = f"{key.title} is {observed:{spec}}, where {least:{spec}} to {most:{spec}} was expected"
    if key.measure == "size" and abs(change) >= math.log(_UNIT_FACTOR):
        kind, text = "unit", f"{text}: {_exp(change):.3g} times the usual, as if its unit had changed"
    observed, least, most = (float(f"{number:.6g}") for number in (observed, least, most))
    return Drift(kind=kind, field=key.field, observed=observed, low=least, high=most, text=text)
