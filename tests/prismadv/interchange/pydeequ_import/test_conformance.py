"""A tenth of the recorded corpus; benchmarks/conformance.py runs all of it."""

from pathlib import Path

import pytest

from benchmarks.conformance import Tally, compare, through_pandas

CORPUS = Path(__file__).parents[5] / "shared" / "conformance"


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the conformance corpus is not beside the repository")
def test_verdicts_agree_with_deequs():
    tally = Tally()
    for verdicts in CORPUS.glob("*/verdicts.jsonl"):
        compare(verdicts.parent, through_pandas, tally, slice(None, None, 10))
    assert tally.share("imported") >= 0.99
    assert tally.share("P") >= 0.999
    assert tally.share("F") >= 0.995
    assert tally.share("metric") >= 0.995
