from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.suites.diff import diff_suites
from prismadv.suites.suite import save_suite
from tests.support.suites import holds, suite

OLD = suite(holds("a > 0"), holds("b > 0"), holds("c > 0"), holds("d > 0"))
NEW = suite(holds("e > 0"), holds("c > 0", ">= 0.9"), holds("b > 0", severity="warning"), holds("a > 0"))


def test_each_constraint_is_in_one_group():
    diff = diff_suites(OLD, NEW)
    assert [c.columns for c in (*diff.added, *diff.removed)] == [("e",), ("d",)]
    assert [pair.new.columns for pair in diff.regraded] == [("b",)]
    assert [(pair.new.columns, pair.fields) for pair in diff.changed] == [(("c",), ("expect",))]
    assert not diff_suites(OLD, OLD.revised(constraints=OLD.constraints[::-1]))


def test_two_files_are_compared_without_kafka(tmp_path):
    files = [str(tmp_path / name) for name in ("old.json", "new.json")]
    save_suite(OLD, files[0])
    assert CliRunner().invoke(cli, ["suites", "diff", *files]).exit_code == 2
    save_suite(NEW, files[1])
    output = CliRunner().invoke(cli, ["suites", "diff", *files]).output
    assert [line.partition(":")[0] for line in output.splitlines()] == ["added", "removed", "re-graded", "changed"]
