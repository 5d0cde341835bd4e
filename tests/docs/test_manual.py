"""The manual's sessions are run, its other commands are parsed, and its links are followed."""

import re
from pathlib import Path
from textwrap import indent

import click
import pytest

from prismadv.cli.main import cli
from tests.docs.sessions import ROOT, Step, blocks, run, run_with_kafka, steps

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.parametrize(
    ("session", "problem"),
    [
        ([Step("exit"), Step("true")], "never ended"),
        ([Step("true"), Step("sleep 60")], "never ended"),
        ([Step("echo one; echo two", "one\n")], "but the page shows"),
        ([Step("python -c 1/0", "...\n")], "Traceback"),
    ],
)
def test_a_session_fails_unless_every_step_prints_what_is_shown(tmp_path, session, problem):
    with pytest.raises(AssertionError, match=problem):
        run(session, tmp_path, seconds=1 if problem == "never ended" else 60)


@pytest.mark.parametrize("page", ["try.md", "evidence.md", "verdicts.md", "formats.md"])
def test_a_page_that_needs_no_kafka(page, tmp_path):
    run(steps(f"docs/{page}"), tmp_path)


def test_the_page_for_contributors(tmp_path):
    run([Step(f"cd '{ROOT}'"), *steps("docs/contributing.md")], tmp_path)


@pytest.mark.kafka
def test_the_pages_that_use_an_adopted_consumer(tmp_path):
    """One gate serves them all. The README shows some of the same steps, with less of their output."""
    session = [
        *steps("docs/adopt.md"),
        *steps("docs/producers.md", "console|shell-session"),
        *steps("docs/operate.md"),
        *steps("docs/security.md"),
        Step("mv billing.py.old billing.py"),  # The side trips show the consumer as it was before it was mended.
        *steps("docs/verdicts.md", "shell-session"),
        *steps("docs/adopt.md", "shell-session"),
    ]
    remaining = zip(session, run_with_kafka(session, tmp_path, seconds=480), strict=True)
    for shown in steps("README.md"):
        shown.check(next(printed for step, printed in remaining if step.command == shown.command))


def test_the_readme_quotes_the_consumer():
    [quoted] = blocks("README.md", "python")
    assert indent(quoted, "    ") in (ROOT / "examples/billing.py").read_text()


@pytest.mark.parametrize("page", PAGES[1:], ids=lambda page: page.name)
def test_a_page_opens_with_an_example_that_a_test_runs(page):
    opening = re.match(r"# .*\n\n((?:.+\n)+\n)??```console\n", page.read_text())
    assert opening and not re.search(r"[.!?]\s+[A-Z]", re.sub(r"`[^`]*`", "", opening[1] or ""))
    assert any(page.name in test.read_text() for test in Path(__file__).parent.glob("test_*.py"))


@each_page
def test_commands_and_their_options_exist(page):
    text = "".join(blocks(page)).replace("\\\n", " ")
    lines = re.findall(r"^(?:\$ )?prismadv (\w.*)", text, re.MULTILINE) + re.findall(
        r"`prismadv (\w[^`]*)`", page.read_text()
    )
    for line in lines:
        words, command = re.sub(r"'[^']*'|#.*|&&.*", "", line).split(), cli
        while isinstance(command, click.Group) and words and words[0].isalpha():
            command = command.get_command(click.Context(command), words.pop(0))
            assert command is not None, line
        known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(words))) <= known | {"--help"}, line


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", page.read_text())):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], anchor


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
