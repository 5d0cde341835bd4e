"""The pages for operators: their sessions that need no Kafka are run, and the reference follows the code."""

import os
import re
from pathlib import Path

import pytest

from tests.docs.reference import FILE, SETTINGS, reference
from tests.docs.sessions import ROOT, run, steps
from tests.support.tools import tool


@pytest.mark.parametrize("page", ["docs/learning.md", "docs/reference.md", "docs/figures.md"])
def test_a_session_on_files(tmp_path, page):
    run(steps(page), tmp_path)


@pytest.mark.parametrize(("page", "program"), [("docs/runbook.md", "promtool"), ("docs/deploy.md", "helm")])
def test_a_session_on_the_chart(tmp_path, monkeypatch, page, program):
    (tmp_path / "helm").symlink_to(ROOT / "helm")
    monkeypatch.setenv("PATH", str(Path(tool(program)).parent), prepend=os.pathsep)
    run(steps(page), tmp_path, HOME=str(tmp_path), KUBECONFIG=os.devnull)


def test_the_reference_follows_the_code():
    assert FILE.read_text() == reference(), "run: python -m tests.docs.reference"


def test_every_setting_has_a_description():
    assert [
        name for _, model, _ in SETTINGS for name, field in model.model_fields.items() if not field.description
    ] == []


def test_the_reference_names_the_variables_that_no_settings_class_reads():
    source = "".join(
        file.read_text() for layer in ("prismadv", "sifta", "services") for file in (ROOT / layer).rglob("*.py")
    )
    read = set(re.findall(r'environ\.get\("(PRISMADV_(?!MODEL_|PROPOSER_)\w+)"', source))
    assert read == set(re.findall(r"^- `(PRISMADV_\w+)`", FILE.read_text(), re.MULTILINE))
