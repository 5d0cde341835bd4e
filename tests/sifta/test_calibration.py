from dataclasses import replace
from itertools import count

import polars as pl
import pytest
from click.testing import CliRunner

from prismadv import Validator, load_suite
from prismadv.cli.main import cli
from prismadv.suites.suite import save_suite
from prismadv.tables import as_table
from sifta.calibration import backtest, calibrate, calibrate_checked, describe
from sifta.observed import Observed
from tests.support.suites import check, holds, suite

NUMBERS = count()
CRASH = {"witness": {"effect": "crash", "change": "n set to -1"}}


def batch(failed, *odd, city="Ulm", other=1):
    values = [*odd, *range(1, 21 - len(odd))]
    table = pl.DataFrame({"n": values, "city": ["Graz"] * 19 + [city], "other": [1] * 19 + [other]})
    return Observed(f"b{next(NUMBERS)}", as_table(table), failed)


def batches(times, *arguments, **columns):
    return [batch(*arguments, **columns) for _ in range(times)]


def grade(constraint, observed, **options):
    return calibrate(suite(constraint), observed, **options).constraints[0].severity


@pytest.mark.parametrize(("fields", "needed"), [({"origin": "profile"}, 1), ({"origin": "code"}, 2), (CRASH, 4)])
def test_firmer_constraints_take_more_false_alarms_to_demote(fields, needed):
    grades = [grade(holds("n > 0") | fields, batches(times, False, -1)) for times in (needed - 1, needed)]
    assert grades == ["error", "warning"]


def inferred(observed):
    return [replace(one, inferred=True) for one in observed]


@pytest.mark.parametrize(("origin", "needed"), [("profile", 2), ("code", 10)])
def test_inferred_successes_count_for_less_and_the_lesson_names_them(origin, needed):
    before, observed = suite(holds("n > 0") | {"origin": origin}), inferred(batches(needed, False, -1))
    assert calibrate(before, observed[1:]) == before
    after = calibrate(before, observed)
    [lesson] = [constraint.lesson for constraint in after.constraints]
    assert (lesson.change, len(lesson.inferred), after.format) == ("demoted", needed, 2)
    assert f"{needed} of these inferred" in describe(before, after)[0]
    assert calibrate(after, batches(3, False)) == after


@pytest.mark.parametrize("effect", ["crash", "damage"])
def test_no_inferred_success_demotes_or_loosens_what_a_probe_showed(effect):
    seen = suite(holds("n > 0") | {"origin": "probe", "witness": {"effect": effect, "change": "n set to -1"}})
    swallowed = inferred(batches(60, False, -1))
    assert calibrate(seen, swallowed) == seen
    assert calibrate(seen, [*swallowed, batch(True, -1, -2, -3)]) == seen


def test_inferred_successes_count_fully_against_a_promotion():
    warning = holds("n > 0") | {"origin": "code", "severity": "warning"}
    assert grade(warning, inferred([batch(True, -1)])) == "error"
    assert grade(warning, inferred([batch(True, -1), batch(False, -1)])) == "warning"


@pytest.mark.parametrize(("failed", "decision"), [(True, "reject"), (False, "pass")])
def test_a_suspicion_becomes_a_demand_only_if_one_odd_row_fails_the_task(failed, decision):
    suspicious = suite(holds("n > 0") | {"origin": "profile", "support": {"records": 200}})
    calibrated = calibrate(suspicious, [*batches(2, failed, -1), *batches(4, False)])
    assert calibrated.constraints[0].severity == "error"
    assert Validator([calibrated]).validate(batch(None, -5).table)[0].decision == decision


@pytest.mark.parametrize(("refunds", "decision"), [(0, "reject"), (1, "pass")])
def test_a_failure_hardens_the_column_s_suspicions_unless_a_success_broke_them(refunds, decision):
    both = suite(holds("n < 1000"), holds("n > 0") | {"origin": "profile", "support": {"records": 200}})
    calibrated = calibrate(both, [batch(True, 5000), *batches(refunds, False, -1), *batches(3, False)])
    assert Validator([calibrated]).validate(batch(None, -5).table)[0].decision == decision


@pytest.mark.parametrize("needed", [check("presence", column="n"), holds("n < 1000")])
def test_a_failure_for_a_missing_column_hardens_no_suspicion_about_its_values(needed):
    suspicion = holds("n > 0") | {"origin": "profile", "support": {"records": 200}, "if_missing": "not_applicable"}
    both, dropped = suite(needed, suspicion), replace(batch(True), table=as_table(pl.DataFrame({"other": [1]})))
    assert calibrate(both, [dropped, *batches(3, False)]) == both


def test_a_wrong_outcome_overturns_nothing():
    observed = [*batches(3, True, -1), batch(False, -1), *batches(5, False), batch(True)]
    original = suite(holds("n > 0") | {"origin": "profile"})
    assert calibrate(original, observed) == original


def test_a_warning_is_promoted_by_failures_and_not_by_mixed_outcomes():
    warning = holds("n > 0", severity="warning")
    assert grade(warning, [batch(True, -1), batch(False)]) == "error"
    assert grade(warning, [batch(True, -1), batch(False, -1)]) == "warning"


def test_a_bound_moves_between_what_was_survived_and_what_was_not():
    observed = [*batches(2, False, None), *batches(2, True, *[None] * 9)]
    [loosened] = calibrate(suite(check("completeness", column="n")), observed).constraints
    assert (loosened.expect, loosened.severity, loosened.lesson.change) == (">= 0.75", "error", "loosened")


def test_a_miss_gets_a_check_on_a_column_that_the_task_reads_and_names_its_cause():
    original = suite(check("presence", column="n"), check("presence", column="city"))
    observed = [*batches(6, False), batch(True, city="ULM"), batch(True, other=None)]
    learned = calibrate(original, observed)
    assert describe(original, learned) == [
        f"added: city is one of 'Graz', 'Ulm' (the task failed on {observed[6].name})"
    ]
    assert backtest(learned, [batch(True, city="?"), batch(False, other=None)]).errors == 0
    assert calibrate(learned, observed) == learned


def test_a_lesson_outlasts_its_batches_and_yields_to_more():
    demoted = calibrate(suite(holds("n > 0") | {"origin": "code"}), batches(3, False, -1))
    grades = [calibrate(demoted, batches(times, True, -1)).constraints[0].severity for times in (1, 2)]
    assert grades == ["warning", "error"]


def test_a_persons_constraint_can_be_spared():
    assert grade(holds("n > 0"), batches(9, False, -1), spare_edits=True) == "error"


def test_only_what_helps_on_other_outcomes_passes_the_check():
    original, calm = suite(holds("n > 0") | {"origin": "profile"}), batches(4, False)
    assert calibrate_checked(original, [*calm, batch(False, -1)]) == original
    assert calibrate_checked(original, [*calm, *batches(2, False, -1)]).constraints[0].severity == "warning"


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ("batch,outcome\na.csv,succeeded\nb.csv,failed\nb.csv,succeeded\nc.csv,\n", None),
        ("Runs in May\n\nOutcome;Batch\nSucceeded;a.csv\n;\nSUCCEEDED;b.csv\n", None),
        ("batch,outcome\na.csv,fine\n", "row 1"),
        ("batch,outcome\nc.csv,failed\n", "does not exist"),
        ("file,result\na.csv,failed\n", "must have the columns"),
    ],
)
def test_the_command(tmp_path, outcomes, message):
    save_suite(suite(holds("n > 0")), tmp_path / "suite.json")
    for name, text in {"a.csv": "n\n-1\n", "b.csv": "n\n-2\n", "outcomes.csv": outcomes}.items():
        (tmp_path / name).write_text(text)
    files = [tmp_path / "suite.json", "--outcomes", tmp_path / "outcomes.csv", "-o", tmp_path / "new.json"]
    result = CliRunner().invoke(cli, ["calibrate", *map(str, files)])
    if message:
        assert result.exit_code == 2 and message in result.stderr
    else:
        assert "succeeded on a.csv, b.csv" in result.stdout
        assert load_suite(tmp_path / "new.json").constraints[0].severity == "warning"


def test_calibration_keeps_the_coverage():
    original = suite(holds("n > 0")).revised(format=2, coverage=[{"field": "n", "status": "checked"}])
    calibrated = calibrate(original, batches(8, False, -1))
    assert calibrated.constraints != original.constraints
    assert (calibrated.format, calibrated.coverage) == (2, original.coverage)
