"""The manual's sessions are run, its other commands are parsed, and its links are followed."""

import re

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


def test_the_quick_start(tmp_path):
    run([Step(command, shown + "...\n") for command, shown in steps("README.md")], tmp_path)


def test_several_tables(tmp_path):
    run([Step(command, shown + "...\n") for command, shown in steps("docs/tables.md")], tmp_path)


@pytest.mark.kafka
def test_adopting_a_consumer_and_going_back(tmp_path):
    run_with_kafka(steps("docs/adopt.md", "console|shell-session"), tmp_path)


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
