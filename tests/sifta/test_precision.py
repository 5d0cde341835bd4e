from prismadv.assessment.constraint_outcomes import Firings, Observation, firings_by_constraint
from sifta.precision import column_firings, failure_precision


def test_worked_example():
    firings = firings_by_constraint(
        [
            Observation(frozenset({"a", "b"}), failed=True),
            Observation(frozenset({"a"}), failed=False),
            Observation(frozenset({"a"}), failed=False),
            Observation(frozenset({"a", "c"}), failed=None),
            Observation(frozenset({"d"}), failed=False),
            Observation(frozenset(), failed=True),
        ]
    )
    assert firings["a"] == Firings(failed=1, succeeded=2, unknown=1)
    assert {name: fired.precision for name, fired in firings.items()} == {"a": 1 / 3, "b": 1, "c": None, "d": 0}


def test_a_column_counts_batches_and_not_pairs_of_constraint_and_batch():
    observations = [
        Observation(frozenset({"a", "b", "c"}), failed=True),
        Observation(frozenset({"a"}), failed=False),
        Observation(frozenset({"b"}), failed=False),
        Observation(frozenset({"c"}), failed=False),
        Observation(frozenset({"a"}), failed=None),
        Observation(frozenset({"elsewhere"}), failed=True),
    ]
    column = column_firings(observations, {"a", "b", "c"})
    assert column == Firings(failed=1, succeeded=3, unknown=1)
    assert failure_precision(column) == 1 / 4  # Over pairs it would be 3 / 6.


def test_what_never_fired_scores_zero():
    assert failure_precision(column_firings([Observation(frozenset(), failed=True)], {"a"})) == 0
