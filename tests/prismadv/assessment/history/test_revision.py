import polars as pl
import pytest

from prismadv import Validator
from prismadv.assessment.history import History
from prismadv.assessment.history.ranges import range_of
from prismadv.assessment.history.revision import revise
from prismadv.assessment.history.summarising import summarise
from prismadv.evidence.profile import ColumnProfile
from prismadv.evidence.profile.regularities import regularities_of
from prismadv.generation.keep_edits import keep_edits
from prismadv.suites.constraints.chance import Support
from prismadv.suites.constraints.constraint import Constraint
from tests.support.shop import AT_MOST_100, NOT_NEGATIVE, day, generated, shop

RANGE, SIGN = (shop(generated(predicate), fields=()) for predicate in (AT_MOST_100, NOT_NEGATIVE))


def batch(odd=50.0, times=0):
    return pl.DataFrame({"amount": [float(odd)] * times + [50.0] * (200 - times)})


def history_of(suite, batches, failed=None):
    history = History()
    for number, table in enumerate(batches):
        history = history.add(summarise(table, suite, day(number), f"b{number}"), failed)
    return history


def learned(suite, batches, failed=None):
    return revise(suite, history_of(suite, batches, failed))


def decision(suite, table):
    return Validator([suite]).validate(table)[0].decision


def test_a_suspicion_hardens_in_few_versions():
    suite, history, versions = SIGN, History(), set()
    for number in range(100):
        history = history.add(summarise(batch(), suite, day(number)))
        versions.add((suite := revise(suite, history)).version)
    [constraint] = suite.constraints
    assert (constraint.basis, constraint.support, len(versions)) == ("history", Support(records=12_800), 4)
    assert (decision(SIGN, batch(-1, 10)), decision(suite, batch(-1, 10))) == ("pass", "reject")


def test_hardening_never_blocks_a_batch_that_vouched():
    suite = learned(SIGN, [batch(-1, 10), *[batch()] * 40])
    assert suite.constraints[0].support.records > 200
    assert decision(suite, batch(-1, 10)) == "pass"


def test_failed_batches_do_not_vouch_even_if_told_later():
    assert learned(SIGN, [batch()] * 10, failed=True) is SIGN
    history = history_of(SIGN, [batch()] * 10)
    assert revise(SIGN, history) != SIGN
    for number in range(10):
        history = history.told(summarise(batch(), SIGN, day(number), f"b{number}"), failed=True)
    assert revise(SIGN, history) is SIGN


def test_a_range_moves_out_for_a_batch_on_which_the_task_succeeded():
    history, summary = history_of(RANGE, [batch(400, 100)]), summarise(batch(400, 100), RANGE, day(0), "b0")
    assert revise(RANGE, history) is RANGE
    suite = revise(RANGE, history.told(summary, failed=False))
    assert suite.constraints[0].label == "amount is at most 600"
    assert (decision(suite, batch(400, 100)), decision(suite, batch(40_000, 100))) == ("pass", "reject")


def test_a_lasting_fault_does_not_open_the_gate():
    assert decision(learned(RANGE, [batch(), *[batch(5000, 200)] * 30]), batch(5000, 200)) == "reject"


def test_breaks_that_keep_coming_back_widen_a_range_but_not_to_the_wildest():
    suite = learned(RANGE, [batch(150, 100), batch(), batch(90_000, 100), batch(), batch(160, 100)])
    assert (decision(suite, batch(160, 100)), decision(suite, batch(90_000, 100))) == ("pass", "reject")


def test_a_range_follows_a_trend_and_not_an_outlier():
    assert learned(RANGE, [batch(105, 2)]).constraints[0].label == "amount is at most 160"
    assert learned(RANGE, [batch(9999, 1)]) is RANGE


def test_exceptions_are_counted_and_a_refuted_suspicion_warns():
    [counted] = learned(SIGN, [batch(-1, 2)] * 10).constraints
    assert (counted.severity, counted.support) == ("error", Support(records=2000, exceptions=20))
    [refuted] = learned(SIGN, [*[batch()] * 20, batch(-1, 200)], failed=False).constraints
    assert refuted.severity == "warning"


def test_demands_and_edits_stay():
    hardened = learned(SIGN, [batch()] * 5).constraints[0]
    demand, edited = generated(NOT_NEGATIVE, support=None, origin="code"), SIGN.constraints[0].revised(label="mine")
    for constraint in (demand, edited, hardened.revised(label="mine")):
        suite = shop(constraint, fields=())
        assert learned(suite, [batch(-1, 200)] * 10, failed=False) is suite


def test_regeneration_keeps_what_history_taught_while_it_applies():
    taught = learned(RANGE, [batch(400, 100)], failed=False)
    assert keep_edits(RANGE, taught).constraints == taught.constraints
    demanded = shop(generated(AT_MOST_100, support=None, origin="code"))
    assert keep_edits(demanded, taught) == demanded
    assert keep_edits(shop().revised(code_version="new"), taught).constraints == ()


@pytest.mark.parametrize("values", [range(1, 400, 2), [n / 7 - 9 for n in range(200)], range(10**17, 10**17 + 200)])
def test_the_ranges_that_generation_writes_are_recognised(values):
    column = ColumnProfile(pl.Series("net amount", [float(value) * (1 + value % 3) for value in [*values, *values]]))
    ranges = [found.constraint for found in regularities_of(column) if found.aspect in ("range", "scale")]
    assert ranges and all(map(range_of, ranges))


def test_a_range_is_recognised_on_a_column_with_a_back_quote():
    metric = {"kind": "compliance", "predicate": "COALESCE(CAST(`a``b` AS DOUBLE) BETWEEN -5.0D AND 1e+20D, TRUE)"}
    bounds = range_of(Constraint(label="a`b is in range", metric=metric, expect=">= 1"))
    assert (bounds.low, bounds.high) == (-5, 1e20)
