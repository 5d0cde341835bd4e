import os

import pytest

from prismadv.errors import SuiteError
from prismadv.suites.suite import Suite, load_suite, save_suite


def test_a_failed_save_leaves_the_earlier_suite_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    save_suite(Suite(task="old", constraints=()), file := tmp_path / "suite.json")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SuiteError, match="No space"):
        save_suite(Suite(task="new", constraints=()), file)
    assert (load_suite(file).task, list(tmp_path.iterdir())) == ("old", [file])


def test_saving_keeps_a_link_and_the_files_mode(tmp_path):
    (file := tmp_path / "suite.json").touch(0o600)
    (link := tmp_path / "link.json").symlink_to(file)
    save_suite(Suite(task="new", constraints=()), link)
    assert (link.is_symlink(), load_suite(file).task, file.stat().st_mode & 0o777) == (True, "new", 0o600)
