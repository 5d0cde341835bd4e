from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.tools import tool

BLOCKING, WARNING = "#constraint-0", "#constraint-1"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, project):
    """Opens the full report. Afterwards it must have asked for nothing else, and logged no error."""
    project.page(*project.everything)
    address = Path("page.html").resolve().as_uri()
    requests, errors, contexts = [], [], []

    def visit(**settings):
        contexts.append(browser.new_context(offline=True, **settings))
        page = contexts[-1].new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(address)
        page.errors = errors
        return page

    yield visit
    for context in contexts:
        context.close()
    assert set(requests) == {address}
    assert errors == []


def related(page):
    return page.eval_on_selector_all(".related", "nodes => nodes.map(node => node.id).sort()")


def test_the_graph_is_followed_both_ways_by_mouse_and_keyboard(visit):
    page = visit()
    assert "minutes is positive" in page.inner_text(".constraint >> nth=0")
    assert not page.is_visible(WARNING)

    page.click("#line-0-5 code")
    assert related(page) == ["assumption-1", "column-1", "column-2", "constraint-1"]
    assert page.is_visible(WARNING)
    assert not page.is_visible(BLOCKING)
    page.click("#show-all")
    assert related(page) == []

    page.click(f"{BLOCKING} > summary")
    assert related(page) == ["assumption-0", "column-0", "line-0-4"]
    text = page.inner_text(BLOCKING)
    for expected in ("ZeroDivisionError", "Promoted. The task failed on monday", "75%: the task failed on 3 of the 4"):
        assert expected in text
    assert "50%: the task failed on 1 of the 2 batches on which it fired. Fired with no outcome: 1" in text
    assert page.get_by_role("img", name="Observed 0.5 to 1; must be == 1. Violated by 3 of the 4").is_visible()
    passed, violated = (page.locator(f"{BLOCKING} svg .{kind}").first.bounding_box() for kind in ("passed", "violated"))
    assert passed["y"] < violated["y"]
    assert passed["x"] < violated["x"]

    page.focus("#column-0")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text("#selected") == "Selected: column name"
    assert related(page) == ["assumption-1", "constraint-1", "line-0-5"]
    assert not page.is_visible(BLOCKING)
    page.keyboard.press("Escape")
    assert page.is_visible(BLOCKING)

    page.click("#line-0-5 > a")
    page.click("#blocked-needlessly td a")
    assert page.is_visible(f"{BLOCKING} dl")
    assert page.evaluate("document.activeElement.parentElement.id") == "constraint-0"


def test_hostile_text_stays_text_and_only_the_pages_own_script_runs(visit, project):
    page = visit()
    page.click("#line-0-5 > a")
    page.click(f"{WARNING} > summary")
    for place in ("#line-0-2", "#column-2", f"{WARNING} > summary", "#assumption-1", "#selected", "#missed"):
        assert project.hostile in page.inner_text(place)
    assert "<img src=x" in page.inner_text(f"{WARNING} [aria-label='Offending rows']")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)

    page.evaluate("document.body.appendChild(document.createElement('script')).text = 'document.title = 1'")
    assert page.title().startswith("speed")
    assert "Content Security Policy" in page.errors.pop()


def test_it_works_with_no_script_on_a_narrow_dark_screen(visit):
    page = visit(java_script_enabled=False, color_scheme="dark", viewport={"width": 360, "height": 700})
    page.click("#line-0-4 > a")
    page.click("#assumption-0 a[href='#constraint-0']")
    page.click(f"{BLOCKING} > summary")
    assert page.is_visible(f"{BLOCKING} svg")
    assert "re-graded" in page.inner_text("#changes")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 27)"
