"""Imported calls against the verdicts that Deequ gives them now. benchmarks/conformance.py runs a recorded corpus."""

import pytest

from benchmarks.conformance import READERS, Tally, compare
from tests.prismadv.interchange.pydeequ_import.corpus import CALLS, write_corpus


@pytest.mark.spark
def test_verdicts_and_metrics_agree_with_deequs(spark, tmp_path):
    records = write_corpus(spark, tmp_path)
    assert [record["constraint"] for record in records if set(record["verdicts"]) != {"P", "F"}] == []
    for reader in ("pandas", "cli"):
        tally = Tally()
        compare(tmp_path, READERS[reader], tally)
        assert dict(tally.disagreements) == {}
        assert tally.total["P"] + tally.total["F"] == 5 * len(CALLS)
        assert tally.total["metric"] == tally.total["F"]
