import pytest

from prismadv.generation.keep_edits import keep_edits, stamped
from prismadv.stream.events import SuiteDraft, SuiteVersion
from prismadv.suites.coverage import summarise
from tests.support.gate import suite

BLOCKING = suite("t", "n > 0")
LOSS = {"line": {"file": "app/db.py", "line": 31, "code": "store.save(r)"}, "reason": "an unknown call, store.save"}


def covered(checked=0, read=0, lost=0, record_lost=False, blocks=True):
    entries = [{"field": f"c{n}", "status": "checked"} for n in range(checked)]
    entries += [{"field": f"r{n}", "status": "read"} for n in range(read)]
    entries += [{"field": field, "status": "lost", **LOSS} for field in [*"xyz"[:lost], *[""] * record_lost]]
    return BLOCKING.revised(format=2, coverage=entries, constraints=BLOCKING.constraints * blocks)


def test_the_line():
    where = "at app/db.py:31 (an unknown call, store.save)"
    assert summarise(covered(7, 2, 1)).line == f"fields: 7 checked, 2 read with no need, 1 lost {where}"
    assert summarise(covered(lost=2)).line == f"fields: 2 lost, the first {where}"
    assert summarise(covered(record_lost=True)).line == f"fields: none found; the record is lost {where}"
    assert summarise(BLOCKING) is None


@pytest.mark.parametrize(
    "counts", [{"checked": 1}, {"checked": 1, "read": 1, "lost": 2}, {"checked": 1, "record_lost": True}]
)
def test_a_suite_that_checks_something_and_loses_half_at_most_is_not_blind(counts):
    assert not summarise(covered(**counts)).is_blind


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ({}, "not understood: it reads no field of the sample"),
        ({"checked": 1, "lost": 2}, "not understood: 2 of its 3 fields are lost"),
        ({"read": 3, "record_lost": True}, "not understood: the record is lost at app/db.py:31"),
        ({"read": 3, "lost": 1, "blocks": False}, "not understood: what was followed needs nothing"),
        ({"read": 3, "blocks": False}, "was understood and needs nothing"),
        ({"checked": 1, "blocks": False}, "no check blocks"),
    ],
)
def test_a_blind_suite_says_why_and_what_to_try(counts, words):
    coverage = summarise(covered(**counts))
    assert coverage.is_blind
    assert words in coverage.warning
    assert "--entry" in coverage.warning or "--run" in coverage.warning


def test_edits_keep_the_fresh_coverage_and_muting_the_last_check_blinds():
    (check,) = map(stamped, BLOCKING.constraints)
    fresh = covered(checked=1).revised(constraints=[check])
    edited = keep_edits(fresh, covered(lost=3).revised(constraints=[check.revised(muted=True)]))
    assert (edited.format, edited.coverage) == (2, fresh.coverage)
    assert summarise(edited).is_blind


def test_events_carry_coverage_only_if_there_is_some():
    draft = SuiteDraft(suite=covered(1, 1, 1), parent="p", cause="c")
    assert SuiteDraft.model_validate_json(draft.model_dump_json()).suite.version == draft.suite.version
    assert "coverage" not in SuiteVersion(suite=BLOCKING).model_dump_json()
