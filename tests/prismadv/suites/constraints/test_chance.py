import math

import pytest
from pydantic import ValidationError

from prismadv.suites.constraints.chance import SIGNIFICANCE, Support
from prismadv.suites.constraints.constraint import Constraint
from tests.support.suites import holds


@pytest.mark.parametrize("support", [Support(records=20), Support(records=300), Support(records=300, exceptions=15)])
@pytest.mark.parametrize("rows", [1, 10, 200])
def test_a_break_is_beyond_chance_exactly_where_the_binomial_tail_says_so(support, rows):
    chances = [math.comb(rows, k) * support.rate**k * (1 - support.rate) ** (rows - k) for k in range(rows + 1)]
    assert [support.explains(k, rows) for k in range(rows + 1)] == [
        sum(chances[k:]) >= SIGNIFICANCE for k in range(rows + 1)
    ]


def test_the_more_records_vouch_the_less_chance_explains():
    assert [Support(records=records).explains(5, 100) for records in (3, 100, 10_000)] == [True, True, False]


def test_one_record_never_blocks_however_many_vouch():
    assert [Support(records=10**9).explains(exceptions, 100) for exceptions in (1, 2)] == [True, False]


def test_a_check_on_a_whole_batch_cannot_be_a_suspicion():
    with pytest.raises(ValidationError, match="every row"):
        Constraint(**holds("a > 0") | {"expect": "> 0.5"}, support=Support(records=10))
