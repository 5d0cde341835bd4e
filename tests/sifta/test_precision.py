from sifta.precision import Firings, Observation, firings_by_constraint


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
