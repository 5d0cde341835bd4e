import pytest

from tests.support.suites import check, holds, suite

WITNESS = {"effect": "crash", "change": "a is null"}
LOOKUP = {"columns": ["a"], "reference": "codes"}


@pytest.mark.parametrize(
    ("constraint", "format"),
    [
        (holds("a > 0") | {"witness": WITNESS}, 1),
        (holds("a > 0") | {"witness": WITNESS | {"record": "{}"}}, 2),
        (check("membership", **LOOKUP), 1),
        (check("membership", **LOOKUP, expressions=["lower(a)"]), 2),
        (holds("a > 0") | {"lesson": {"change": "demoted", "dismissed": ["b"]}}, 2),
        (holds("a > 0") | {"support": {"records": 9}}, 2),
        (holds("`a.number()` > 0"), 2),
    ],
)
def test_the_format_rises_only_for_what_its_first_reader_does_not_know(constraint, format):
    assert suite(constraint).format == format
