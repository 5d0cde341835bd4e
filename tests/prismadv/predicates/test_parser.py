import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prismadv.errors import SuiteError
from prismadv.predicates import PredicateError, columns_in, parse_predicate, quote_name, quote_value, render
from prismadv.predicates.dialect import KEYWORDS
from prismadv.predicates.tree import Call, Column, Literal

LINES = Path(__file__).with_name("expressions.sql").read_text().splitlines()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("reflect('java.lang.Math', 'abs', x) > 0", "'reflect'"),
        ("java_method('java.lang.Math', 'abs', x) > 0", "'java_method'"),
        ("rand() < 1", "'rand'"),
        ("x LIKE 'a!b' ESCAPE '!'", "escape must precede"),
        ("get_json_object(x, '$[*].a') = ''", "JSON path"),
        ("timestampdiff(x, y, z) > 0", "a unit such as DAY"),
        ("(x, y) IN ((1, 2), (3))", "same length"),
        ("x > avg(x)", "'avg'"),
        ("lag(x) OVER (ORDER BY y) < x", "window"),
        ("x IN (SELECT 1)", "subquery"),
        ("x > 0; x < 1", "second statement"),
        ("x > 0 y", "near 'y'"),
        ("x >", "not valid SQL"),
        ("x = 'a", "unclosed"),
        (" ", "empty"),
        ("x || y + 1 = 2", "parentheses"),
        ("length(x, y) > 0", "length does not take 2"),
        ("CAST(x AS BINARY) IS NULL", "BINARY"),
        ("x RLIKE y", "must be a literal"),
        ("x RLIKE '(a'", "regular expression"),
        ("x RLIKE '((a{999}){999}){999}'", "repeats more than"),
        ("regexp_extract(x, 'a') = ''", "no group 1"),
        ("regexp_replace(x, 'a', '$2') = ''", "stray $2"),
        ("to_date(x, 'YYYY-MM-dd') IS NULL", "'YYYY'"),
        ("to_date(x, 'EEE yyyy') IS NULL", "letter E"),
        ("element_at(x, 0) = 1", "counts from 1"),
        ("exists(a, v -> v.x > y)", "has no fields"),
        pytest.param("(" * 5000 + "x" + ")" * 5000, "32 deep", id="brackets"),
        pytest.param("- " * 5000 + "x", "deep", id="negations"),
        pytest.param("x" + " + 1" * 5000, "64 deep", id="sums"),
        pytest.param("x" * 200_001, "longer than", id="length"),
    ],
)
def test_refusal_names_its_cause(text, cause):
    with pytest.raises(PredicateError, match=re.escape(cause)) as raised:
        parse_predicate(text)
    assert isinstance(raised.value, SuiteError) and isinstance(raised.value, ValueError)


def test_rendering_keeps_the_tree():
    for line in LINES:
        if not line.startswith("--"):
            tree = parse_predicate(line.lstrip("~! "))
            assert parse_predicate(render(tree)) == tree, line


def test_dotted_names_are_one_column():
    assert parse_predicate("geo.lat > 0") == parse_predicate("`geo.lat` > 0")
    assert columns_in("geo.lat > `net kg` OR exists(tags, t -> t = '') OR geo.lat = 0") == ("geo.lat", "net kg", "tags")


def test_aliases_replace_columns_and_not_text():
    assert render(parse_predicate("town = 'town'"), {"town": "c0"}.get) == "c0 = 'town'"


def test_literals_of_different_types_are_different_trees():
    assert len({parse_predicate(text) for text in ("1", "1.0", "1.00", "1e0", "1L", "TRUE", "'1'")}) == 7


def test_keywords_can_be_column_names():
    assert quote_name("price") == "price"
    for word in KEYWORDS:
        assert columns_in(f"{quote_name(word.lower())} IS NULL") == (word.lower(),)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(min_size=1), st.text() | st.text("\\'\"%_${}u0`"))
def test_quoted_names_and_text_stay_what_they_are(name, text):
    parsed = parse_predicate(f"{quote_name(name)} = {quote_value(text)}")
    assert parsed == Call("=", (Column(name), Literal(text, "string")))


def test_values_are_written_as_literals():
    written = [quote_value(value) for value in (None, True, -3, 0.5, float("inf"), "L'Aquila", date(2020, 1, 5))]
    assert written == ["NULL", "TRUE", "-3", "0.5", "CAST('inf' AS DOUBLE)", r"'L\'Aquila'", "DATE '2020-01-05'"]


def test_parsing_does_not_import_polars():
    subprocess.run(
        [sys.executable, "-c", "import sys, prismadv.predicates; assert 'polars' not in sys.modules"], check=True
    )
