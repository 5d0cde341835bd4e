from datetime import timedelta
from functools import cache
from random import Random

import polars as pl
import pytest

from prismadv import Validator
from prismadv.assessment.history import BatchSummary, History, load_history, save_history
from prismadv.assessment.history.revision import block_drift
from prismadv.assessment.history.summarising import summarise
from prismadv.errors import InputError
from prismadv.tables import table_of_records
from tests.support.shop import MONDAY, day, orders, shop

SUITE = shop()


def summary(records, at):
    return summarise(table_of_records(records), SUITE, at)


@cache
def month():
    history = History()
    for number in range(30):
        history = history.add(summary(orders(day(number)), day(number)))
    return history


def changed(change, number=30):
    return summary([change(record) for record in orders(day(number))], day(number))


def in_cents(record):
    return record | {"amount": record["amount"] * 100}


def found(drifts):
    return [(drift.kind, drift.field) for drift in drifts]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (dict, []),
        (in_cents, [("unit", "amount")]),
        (lambda r: r | {"items": [{"grams": i["grams"] / 28.35} for i in r["items"]]}, [("unit", "items[*].grams")]),
        (lambda r: r | {"amount": -r["amount"]}, [("distribution", "amount")]),
        (lambda r: r | {"amount": str(r["amount"])}, [("distribution", "amount")]),
        (lambda r: r | {"amount": None} if r["country"] == "FR" else r, [("gaps", "amount")]),
        (lambda r: {key: r[key] for key in r if key != "coupon"}, [("vanished_field", "coupon")]),
        (lambda r: r | {"country": "de"} if r["amount"] < 10 else r, [("new_category", "country")]),
        (lambda r: r | {"country": "FR"} if r["country"] == "NL" else r, [("vanished_category", "country")]),
        (lambda r: r | {"country": "DE"} if r["amount"] > 12 else r, [("distribution", "country")]),
        (lambda r: r | {"placed": day(29).isoformat()}, [("freshness", "placed")]),
    ],
)
def test_each_kind_of_drift(change, expected):
    assert found(month().drift(changed(change))) == expected


def test_a_lasting_change_is_flagged_and_then_normal():
    history, flagged = month(), []
    for number in range(30, 37):
        history = history.add(changed(in_cents, number))
        flagged.append(bool(history.latest))
    assert flagged == [True] * 3 + [False] * 4
    assert found(history.drift(changed(dict, 37))) == [("unit", "amount")]
    [size] = [series for series in history.series() if (series.field, series.measure) == ("amount", "size")]
    assert [point.at for point in size.points if point.flagged] == [day(30), day(31), day(32)]


def test_flagged_batches_leave_the_bounds_as_they_were():
    history = month()
    for number in range(30, 44):
        history = history.add(changed(dict if number % 2 else in_cents, number))
        assert bool(history.latest) != bool(number % 2)


def volumes(counts, step=timedelta(days=1), **settings):
    history, flagged = History(**settings), []
    for place, rows in enumerate(counts):
        history = history.add(BatchSummary(at=MONDAY + place * step, rows=round(rows)))
        flagged += [place] * bool(history.latest)
    return history, flagged


def test_a_quiet_weekend_is_no_drift_on_a_weekend_only():
    random = Random(1)
    history, flagged = volumes((300 if n % 7 > 4 else 1000) * 1.01**n * random.gauss(1, 0.03) for n in range(40))
    assert not [number for number in flagged if number >= 21]
    assert found(history.drift(BatchSummary(at=day(40), rows=440))) == []
    assert found(history.drift(BatchSummary(at=day(42), rows=440))) == [("volume", "")]


def test_heavy_tailed_noise_stays_near_the_budget():
    random = Random(2)
    _, flagged = volumes(1e5 * 1.2 ** (random.expovariate(1) - random.expovariate(1)) for _ in range(600))
    assert len(flagged) <= 12


def test_small_batches_are_pooled_and_follow_the_hour_of_the_day():
    history, random = History(window_seconds=3600), Random(3)
    for hour in range(24 * 3 + 12):
        parts = random.choice([2, 5, 10])
        for part in range(parts):
            at = MONDAY + timedelta(hours=hour, minutes=part)
            history = history.add(BatchSummary(at=at, rows=(1000 if hour % 24 >= 8 else 50) // parts))
        assert hour < 48 or not history.latest
    assert history.drift(BatchSummary(at=at, rows=1)) == []
    silent = history.advance(at + timedelta(hours=2))
    assert [(drift.kind, drift.observed) for drift in silent.latest] == [("volume", 0)]
    assert history.advance(at + timedelta(days=10_000)).closed < history.closed + 300


def test_pooling_single_records_gives_the_summary_of_the_whole():
    records = orders(MONDAY, 40)
    whole, pooled = summary(records, MONDAY), summary([], MONDAY)
    for record in records:
        pooled = pooled.pooled(summary([record], MONDAY))
    for name, field in whole.fields.items():
        other = pooled.fields[name]
        assert (other.kinds, other.categories, other.age) == (field.kinds, field.categories, field.age)
        assert field.logs is None or dict(other.logs) == pytest.approx(dict(field.logs))


def test_odd_names_and_values_are_summarised_and_long_text_is_left_out():
    table = pl.DataFrame({"a.b": [1e308, 2.0], "Weight (kg)": [float("inf"), 3.0], "note": ["x" * 41, "y"]})
    fields = summarise(table, shop(fields=("a.b", "weight (kg)", "note", "gone"))).fields
    assert (fields["a.b"].numbers.mean, fields["weight (kg)"].numbers.mean) == (2, 3)
    assert (fields["note"].categories, fields["gone"].kinds) == (None, {"absent": 2})


def test_the_history_stops_growing_and_survives_a_file(tmp_path):
    history, sizes, batch = History(), [], summarise(pl.DataFrame({"amount": range(9)}), shop(fields=["amount"]))
    for number in range(1000):
        history = history.add(batch)
        sizes += [len(history.model_dump_json())] if number in (900, 999) else []
    assert sizes[1] < 1.01 * sizes[0] < 40_000
    for kept in (History(), history):
        save_history(kept, tmp_path / "history.json")
        assert load_history(tmp_path / "history.json") == kept
    (tmp_path / "history.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="not a valid history: format"):
        load_history(tmp_path / "history.json")


def test_drift_blocks_only_when_asked_to():
    blocking, usual = block_drift(SUITE, month()), orders(day(30))
    batches = [usual, list(map(in_cents, usual)), usual[:60], [r | {"country": None} for r in usual]]
    verdicts = [Validator([SUITE, blocking]).validate(table_of_records(batch)) for batch in batches]
    assert [[verdict.decision for verdict in pair] for pair in verdicts] == [["pass", "pass"]] + [
        ["pass", "reject"]
    ] * 3
    assert {constraint.basis for constraint in blocking.constraints} == {"history"}
    assert block_drift(blocking, month()) == blocking


def test_a_number_that_labels_the_batch_may_return_to_an_earlier_value():
    history, suite, flagged = History(), shop(fields=["day"]), []
    for number in range(70):
        history = history.add(summarise(pl.DataFrame({"day": [number % 30 + 1] * 9}), suite))
        flagged += history.latest
    assert not flagged
    assert found(history.drift(summarise(pl.DataFrame({"day": [1100] * 9}), suite))) == [("unit", "day")]
