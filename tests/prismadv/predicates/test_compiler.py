import random
from datetime import date, datetime

import polars as pl
import pytest

from prismadv.predicates import PredicateError, TypeMismatch, parse_predicate, vocabulary
from prismadv.predicates.compiler import compile_predicate
from prismadv.predicates.compiler.expressions import FUNCTIONS

FRAME = pl.DataFrame(
    {
        "i": [1, -(2**63), 2**63 - 1, None],
        "x": [0.5, float("-inf"), 1e308, None],
        "s": ["a" * 60 + "!", "249999-12-31", "-249999", None],
        "b": [True, False, True, None],
        "d": [date(2020, 1, 1), date.min, date.max, None],
        "t": [datetime(2020, 1, 1), datetime.min, datetime.max, None],
        "a": [[1], [], [None], None],
        "z": [None] * 4,
    }
)


def compiled(text):
    return compile_predicate(parse_predicate(text), lambda name: (pl.col(name), FRAME.schema[name]))


def values(text):
    return FRAME.select(compiled(text)).to_series().to_list()


def test_every_allowed_function_is_compiled():
    assert set(vocabulary.FUNCTIONS) | vocabulary.INFIX <= set(FUNCTIONS)


@pytest.mark.parametrize(
    ("text", "by_hand"),
    [
        ("i IS NOT NULL", pl.col("i").is_not_null()),
        ("i BETWEEN 0 AND 200", pl.col("i").is_between(pl.lit(0, pl.Int64), pl.lit(200, pl.Int64))),
        ("COALESCE(i > 0.0, TRUE)", (pl.col("i") > pl.lit(0, pl.Int64)).fill_null(pl.lit(True, pl.Boolean))),
        ("x >= 0", pl.col("x") >= pl.lit(0.0, pl.Float64)),
        ("s RLIKE '^[a-z]+'", pl.col("s").str.contains("^[a-z]+")),
    ],
)
def test_common_predicates_compile_to_plain_polars(text, by_hand):
    assert str(compiled(text)) == str(by_hand)


@pytest.mark.parametrize(("text", "expected"), [("1 = 1", True), ("NULL", None), ("typeof(i) = 'int'", False)])
def test_a_constant_has_a_value_for_each_row(text, expected):
    assert values(text) == [expected] * 4
    assert FRAME.clear().select(compiled(text)).height == 0


def test_one_and_zero_are_true_and_false():
    assert values("CASE WHEN i > 0 THEN 1 WHEN i < 0 THEN 0 END") == [True, False, True, None]


def test_long_flat_predicates():
    assert values(" OR ".join(f"i = {number}" for number in range(3000))) == [True, False, False, None]
    assert values(f"i IN ({', '.join(map(str, range(5000)))})") == [True, False, False, None]


def test_a_runaway_pattern_gives_null_for_that_value():
    assert values("s RLIKE '^(?=a)(a|aa)+$'") == [None, False, False, None]


def test_mismatch_names_the_function_and_the_type():
    with pytest.raises(TypeMismatch, match="YEAR: expected date, not bigint"):
        compiled("year(i) > 2000")


@pytest.mark.parametrize("shape", ["{}", "exists(a, x -> {})"])
def test_an_expression_cannot_grow_without_bound(shape):
    with pytest.raises(TypeMismatch, match="too many functions"):
        compiled(shape.format("round(" * 12 + "x * 1e0" + ", 2)" * 12 + " > 0"))


OPERANDS = [*FRAME.columns, "NULL", "2", "-1", "1.5", "'a'", "''", "'yyyy'", "split(s, '-')", "array(z)", "i * 0.5"]
CASTS = [*sorted(vocabulary.CAST_FUNCTIONS), "decimal(38, 20)"]


def random_expression(rng, depth):
    if not depth:
        return rng.choice(OPERANDS)
    name = rng.choice([*vocabulary.FUNCTIONS, *sorted(vocabulary.INFIX), *["in", "cast"] * 8])
    least, most = vocabulary.FUNCTIONS.get(name, (2, 2))
    args = [random_expression(rng, rng.randrange(depth)) for _ in range(rng.randint(least, min(most, 3)))]
    if name == "cast":
        return f"CAST({args[0]} AS {rng.choice(CASTS)})"
    if name in vocabulary.HIGHER_ORDER:
        return f"{name}({args[0]}, v -> {rng.choice(['v > 1', 'v IS NULL', 'TRUE', 'length(v) = 1'])})"
    return f"{name}({', '.join(args)})" if name in vocabulary.FUNCTIONS else f"(({args[0]}) {name} ({args[1]}))"


def test_no_value_or_type_makes_an_expression_raise():
    rng, evaluated = random.Random(0), 0
    for _ in range(2000):
        text = f"isnull(string({random_expression(rng, 2)}))"
        try:
            assert len(values(text)) == FRAME.height, text
        except (PredicateError, TypeMismatch):
            continue
        evaluated += 1
    assert evaluated > 500


def test_a_compiled_predicate_reads_the_clock_at_each_scan(monkeypatch):
    predicate = compile_predicate(parse_predicate("year(current_date) = 1970"), None)
    rows = pl.DataFrame({"x": [1, 2]})
    assert rows.select(predicate).to_series().to_list() == [False, False]
    monkeypatch.setattr("prismadv.predicates.compiler.dates.time.time_ns", lambda: 0)
    assert rows.select(predicate).to_series().to_list() == [True, True]
