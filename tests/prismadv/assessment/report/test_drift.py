from pathlib import Path

import pytest

from prismadv.assessment.history import History, save_history
from prismadv.suites.suite import save_suite
from tests.support.history import SUITE, judged, rides


@pytest.fixture
def events(project):
    save_suite(SUITE, "suite.json")
    return [judged(hour, rides(hour, 100 if hour == 25 else 1)) for hour in range(30)]


def write(events):
    Path("verdicts.jsonl").write_text("".join(event.model_dump_json() + "\n" for event in events))


def test_the_verdicts_and_a_history_file_chart_the_same_drift(project, events):
    write(events)
    history = History(window_seconds=3600)
    for event in events:
        history = history.add(event.batch_summary())
    save_history(history, "history.json")
    pages = project.page("--verdicts", "verdicts.jsonl"), project.page("--history", "history.json")
    one, other = (page.partition('<section id="drift">')[2].partition("</section>")[0] for page in pages)
    assert one == other
    assert '<b>1 of 29</b> <a href="#drift">windows flagged' in pages[0]
    first = one.split("<figure")[1]
    assert "fare: 1 of 29 flagged" in first and 'class="band"' in first and "<p>2026-01-06 01:00: " in first


def test_a_category_stays_text(project, events):
    write([*events, judged(30, rides(30, city="<img src=x>"))])
    page = project.page("--verdicts", "verdicts.jsonl", "--window", "0")
    assert "&lt;img src=x&gt;" in page and "<img" not in page


def test_verdicts_without_summaries_chart_no_drift_and_too_few_say_so(project, events):
    write([judged(0, summary=None)])
    assert 'id="drift"' not in project.page("--verdicts", "verdicts.jsonl")
    write(events[:1])
    assert "No window is finished yet" in project.page("--verdicts", "verdicts.jsonl")
