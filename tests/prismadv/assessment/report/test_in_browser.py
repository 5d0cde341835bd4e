import json
import shlex
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer, KafkaError
from playwright.sync_api import expect, sync_playwright

from prismadv.cli.main import cli
from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import Assumption, CodeLine, Suite, load_suite, save_suite
from tests.support import gate
from tests.support.tools import tool

ROOT = Path(__file__).parents[4]
PHONE, DESKTOP = {"width": 360, "height": 700}, {"width": 1200, "height": 700}
ZONE = "zone is one of 'home', 'europe', 'world'"
BLOCKING, WARNING = "#constraint-0", "#constraint-1"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def browse(browser):
    """Opens a report. Afterwards it must have asked for nothing else, and logged no error."""
    addresses, requests, errors, contexts = set(), set(), [], []

    def browse(file, fragment="", **settings):
        addresses.add(address := Path(file).resolve().as_uri())
        contexts.append(browser.new_context(offline=True, **{"viewport": DESKTOP} | settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(address + fragment)
        page.errors = errors
        return page

    yield browse
    for context in contexts:
        context.close()
    assert requests == addresses
    assert errors == []


@pytest.fixture
def visit(browse, project):
    project.page(*project.everything)
    return lambda **settings: browse("page.html", **settings)


def run(command, *more):
    result = CliRunner().invoke(cli, [*command.split(), *map(str, more)], catch_exceptions=False)
    assert result.exit_code < 2, result.output
    return result.stdout


def edit(source, target, changes):
    """`changes` has, for a constraint's label, what to set or None to remove it."""
    suite = load_suite(source)
    kept = [c.revised(**changes.get(c.label, {})) for c in suite.constraints if changes.get(c.label, {}) is not None]
    save_suite(suite.revised(constraints=kept), target)


@pytest.fixture(scope="module")
def calibrated(tmp_path_factory):
    """The manual's flow, from a suite that only warns of an unknown zone, and lets missing weights pass."""
    folder = tmp_path_factory.mktemp("calibrated")
    with chdir(folder):
        for name in ("shipping.py", "sample.csv"):
            shutil.copy(ROOT / "examples" / name, name)
        run("generate shipping.py --sample sample.csv -o generated.json")
        edit("generated.json", "suite.json", {ZONE: {"severity": "warning"}, "kg is never missing": None})
        faults = [("case", "zone"), ("unseen_category", "zone"), ("nulls", "kg"), ("drop_column", "items")]
        Path("faults.yaml").write_text(json.dumps({"faults": [{"operator": o, "columns": [c]} for o, c in faults]}))
        backtest = "backtest shipping.py suite.json --sample sample.csv --config faults.yaml -o backtest --run"
        run(backtest, f"{shlex.quote(sys.executable)} {{task}} {{batch}}")
        run("calibrate suite.json --outcomes backtest/outcomes.csv -o calibrated.json")
        run("report calibrated.json --previous suite.json --backtest backtest/backtest.json -o page.html")
        shutil.rmtree("backtest/batches")
        run("report calibrated.json --previous suite.json --backtest backtest -o no-batches.html")
    return folder


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    """Seventy days and two files of one name, on a long task. The check on the zone was edited afterwards."""
    folder = tmp_path_factory.mktemp("months")
    with chdir(folder):
        code = ["pass"] * 150 + ["print(kg)"] * 30 + ["pass"] * 150
        Path("task.py").write_text("\n".join(code))
        lines = [CodeLine(file="task.py", line=n, code="print(kg)") for n in range(151, 181)]
        mean = {"metric": {"kind": "mean", "column": "kg"}, "assumptions": ["a"]}
        constraints = [
            Constraint(label="zone is known", metric={"kind": "compliance", "predicate": "zone IN ('home', 'world')"}),
            Constraint(label="light", expect="<= 12.5", **mean),
            Constraint(label="about 12", expect="<= 12", tolerance=1, **mean),
            Constraint(label="id is positive", metric={"kind": "compliance", "predicate": "id > 0"}),
        ]
        assumption = Assumption(id="a", text="parcels are light", columns=["kg"], lines=lines)
        save_suite(Suite(task="task", constraints=constraints, assumptions=[assumption]), "old.json")

        def batch(name, number=1, zone="home", kg=10):
            Path(name).write_text(f"id,zone,kg\n{number},{zone},{kg}\n")
            return name

        odd = {1: {"zone": "Mars"}, 68: {"kg": 12.5004}} | {day: {"number": -day} for day in range(2, 7)}
        verdicts = run("validate old.json --json", *(batch(f"day{day}.csv", **odd.get(day, {})) for day in range(70)))
        for zone in ("Venus", "home"):
            verdicts += run("validate old.json --json", batch("today.csv", zone=zone))
        Path("verdicts.jsonl").write_text(verdicts)
        Path("empty.jsonl").touch()
        wider = {"kind": "compliance", "predicate": "zone IN ('home', 'Mars', 'world')"}
        edit("old.json", "new.json", {"zone is known": {"metric": wider}})
        options = "--task task.py --previous old.json --verdicts verdicts.jsonl --verdicts empty.jsonl"
        run(f"report new.json {options} -o page.html")
    return folder / "page.html"


def opened(page, kind, text):
    """Opens the constraint or batch with this text in its head, as a reader would."""
    card = page.locator(f".{kind}", has=page.locator(":scope > summary", has_text=text))
    if card.get_attribute("open") is None:
        card.locator("> summary").click()
    return card


def words(locator):
    return " ".join(locator.inner_text().split())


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
    assert page.get_by_role("img", name="Observed 0.5 to 1.0; must be == 1. Violated by 3 of the 4").is_visible()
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
    for place in ("#line-0-2", "#column-2", f"{WARNING} > summary", "#assumption-1", "#missed"):
        assert project.hostile in page.inner_text(place)
    assert "<img src=x" in page.inner_text(f"{WARNING} [aria-label='Offending rows']")
    page.click("#column-2")
    assert project.hostile in page.inner_text("#selected")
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


def test_a_backtest_is_judged_again_for_the_suite_shown(browse, calibrated):
    page = browse(calibrated / "page.html")
    assert "4 of 4 harmful trials caught before: 1" in words(page.locator(".tiles"))
    assert "Missed 3 0 Blocked needlessly 0 0 Caught 1 4" in words(page.get_by_label("Before and after"))
    assert page.locator("#missed").count() == 0
    trial = words(page.locator("#caught tr", has_text="case in zone"))
    assert "was missed" in trial and f"blocked {ZONE}" in trial
    page.locator("#changes tr", has_text="added").get_by_role("link").click()
    assert "the task failed on 1 of the 1 backtest trials" in words(page.locator(".constraint.selected"))


def test_a_backtest_without_its_batches_is_credited_to_its_own_suite(browse, calibrated):
    page = browse(calibrated / "no-batches.html")
    version = load_suite(calibrated / "suite.json").version
    assert f"1 of 4 harmful trials caught by version {version}, not by this suite" in words(page.locator(".tiles"))
    assert "could not be judged again" in words(page.locator("#backtest"))
    assert f"warned {ZONE}" in words(page.locator("#missed"))
    assert page.locator("#missed td .badge.bad").count() == 0
    page.locator("#changes tr", has_text="added").get_by_role("link").click()
    assert "may not have tried it" in words(page.locator(".constraint.selected"))


def test_a_stored_backtest_of_format_1_opens(browse, tmp_path):
    save_suite(gate.suite("billing", "nights > 0").revised(code_version="other"), tmp_path / "suite.json")
    stored = ROOT / "tests/fixtures/formats/backtest.1.json"
    run("report", tmp_path / "suite.json", "--backtest", stored, "-o", tmp_path / "page.html")
    page = browse(tmp_path / "page.html")
    assert "1 of 1 harmful trials caught by version 5d41402abc4b" in words(page.locator(".tiles"))
    assert "The backtest ran other code" in page.inner_text("main")
    page.click("#caught > summary")
    assert "Checks that this suite does not have: 1" in page.inner_text("#caught")


def test_two_verdicts_of_one_name_are_both_kept(browse, months):
    page = browse(months)
    assert "8 of 72 batches rejected" in words(page.locator(".tiles"))
    assert 'zone = "Venus"' in words(opened(page, "batch", "reject today.csv (line 71 of verdicts.jsonl)"))
    assert opened(page, "batch", "pass today.csv (line 72 of verdicts.jsonl)").is_visible()


def test_every_rejection_leads_to_its_own_value_and_rows(browse, months):
    page = browse(months)
    for day in range(2, 7):
        text = words(opened(page, "batch", f"day{day}.csv"))
        assert "Measured 0, and had to be == 1" in text
        assert text.count("id = ") == 1 and f"row 1 id = -{day}" in text
    card = opened(page, "constraint", "id is positive")
    card.get_by_text("and 2 more").click()
    card.get_by_role("link", name="day2.csv").click()
    expect(page.locator(".finding.selected").get_by_text("id = -2")).to_be_in_viewport()


def test_a_rejection_by_a_check_that_was_edited_keeps_its_rows(browse, months):
    page = browse(months)
    batch = opened(page, "batch", "day1.csv")
    assert 'row 1 zone = "Mars" This check has been edited since' in words(batch)
    batch.get_by_role("link", name="zone is known").click()
    assert "'Mars'" in words(page.locator(".constraint.selected"))


def test_no_value_seems_to_contradict_its_status_and_a_charts_numbers_are_alike(browse, months):
    page = browse(months)
    card = opened(page, "constraint", "light")
    card.get_by_text("Values as a table").click()
    assert "day67.csv 10.0000 passed day68.csv 12.5004 violated" in words(card)
    assert card.locator("svg .level").all_text_contents() == ["<= 12.5000", "10.0000"]
    assert card.locator("svg .level").first.bounding_box()["x"] >= card.locator("svg").bounding_box()["x"]
    tolerant = opened(page, "constraint", "about 12")
    tolerant.get_by_text("Values as a table").click()
    assert "day68.csv 12.50 passed, within its tolerance" in words(tolerant)


def test_a_selection_survives_back_reload_and_sharing(browse, calibrated):
    page = browse(calibrated / "page.html")
    listed = page.locator(".constraint:visible")
    everything = listed.count()
    page.click(".columns >> text=zone")
    card, narrowed = opened(page, "constraint", ZONE), listed.count()
    assert narrowed < everything
    page.reload()
    for same in (page, browse(calibrated / "page.html", "#" + page.url.partition("#")[2])):
        expect(same.locator(".constraint[open] > summary", has_text=ZONE)).to_be_in_viewport()
        assert same.locator(".constraint:visible").count() == narrowed
    page.go_back()
    expect(card).not_to_have_attribute("open", "")
    assert page.inner_text("#selected") == "Selected: column zone"
    page.go_back()
    expect(listed).to_have_count(everything)

    link = page.locator("#changes").get_by_role("link", name=ZONE)
    link.click()
    expect(link).not_to_be_in_viewport()
    page.go_back()
    expect(link).to_be_in_viewport()


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_selecting_a_column_shows_its_line_and_its_constraints(browse, months, viewport):
    page = browse(months, viewport=viewport)
    page.locator(".source").get_by_role("link", name="kg", exact=True).first.click()
    for shown in ("#line-0-151", ".chip.selected", ".constraint:visible >> nth=0"):
        expect(page.locator(shown)).to_be_in_viewport(ratio=0.9)
    page.click("#line-0-170 > a")
    for shown in ("#line-0-170", ".constraint:visible >> nth=0"):
        expect(page.locator(shown)).to_be_in_viewport(ratio=0.9)


def test_on_a_phone_nothing_lies_off_the_edge(browse, calibrated, months):
    for file in (calibrated / "page.html", months):
        page = browse(file, viewport=PHONE)
        page.eval_on_selector_all("details", "folds => folds.forEach(fold => fold.open = true)")
        rightmost = "parts => Math.max(...parts.map(part => part.getBoundingClientRect().right))"
        assert page.eval_on_selector_all("main *", rightmost) <= PHONE["width"]


def test_the_keyboard_skips_to_the_constraints(browse, months):
    page = browse(months)
    page.keyboard.press("Tab")
    assert page.locator(".skip:focus").bounding_box()["width"] > 100
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    assert page.inner_text(":focus") == "Constraints that block (4)"
    page.locator(".columns a").last.focus()
    for key in ("Enter", "Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    assert page.inner_text(":focus") == "Constraints that block (1 of 4)"


def test_what_changed_in_a_predicate_is_marked(browse, months):
    changes = browse(months).locator("#changes")
    assert "compliance(zone IN ('home', 'Mars', 'world'))" in words(changes)
    assert (changes.locator("ins").all_inner_texts(), changes.locator("del").count()) == (["'Mars', "], 0)


def test_and_25_more_opens(browse, months):
    card = opened(browse(months), "constraint", "light")
    last = card.get_by_role("link", name="task.py:180")
    assert not last.is_visible()
    card.get_by_text("and 25 more").click()
    assert last.is_visible()


def test_an_empty_file_of_verdicts_is_warned_of(browse, months):
    assert browse(months).locator(".notice", has_text="empty.jsonl holds no verdict").is_visible()


def save_topic(broker, topic, file):
    """What `kcat -C -e -q` does, with the same client library and its defaults."""
    settings = {"group.id": topic, "auto.offset.reset": "earliest", "enable.partition.eof": True}
    with Consumer({"bootstrap.servers": broker, **settings}) as consumer, file.open("wb") as lines:
        unfinished = len(consumer.list_topics(topic, 30).topics[topic].partitions)
        consumer.subscribe([topic])
        while unfinished:
            message = consumer.poll(60)
            if message.error() is None:
                lines.write(message.value() + b"\n")
            else:
                assert message.error().code() == KafkaError._PARTITION_EOF
                unfinished -= 1


@pytest.mark.kafka
def test_the_verdicts_of_a_real_gate_lead_to_their_rows(browse, scene, tmp_path, monkeypatch):
    monkeypatch.setenv("PRISMADV_TOPIC_PREFIX", scene.topics.prefix)
    scene.register("strict", "n > 0")
    scene.register("watching", "n > 0", mode="shadow")
    with scene.validator():
        scene.send([*gate.rows(1, -7, 3, 4, 5, 6, 7, 8), b"{"])
        scene.verdicts(6)
    with scene.validator(mask_values=True):
        scene.send(gate.rows(-9, 1, 1))
        first = next(verdict for verdict in scene.verdicts(8) if (verdict.task, verdict.first_offset) == ("strict", 0))
    with chdir(tmp_path):
        save_topic(scene.broker, scene.topics.verdicts, Path("verdicts.jsonl"))
        for task in ("strict", "watching"):
            run(f"suites show {task} --broker {scene.broker} -o {task}.json")
            run(f"report {task}.json --verdicts verdicts.jsonl -o {task}.html")

    page = browse(tmp_path / "strict.html", viewport=PHONE)
    assert "2 of 4 batches rejected" in words(page.locator(".tiles"))
    text = words(opened(page, "batch", first.batch))
    for part in ("Offsets 0 to 2", "row 2 n = -7", "Measured 0.6666", f"prismadv quarantine show strict {first.batch}"):
        assert part in text
    masked = words(page.locator("#rejected-batches .batch").first)
    assert "the gate masks them" in masked and "row 1" in masked and "n = " not in masked
    assert "1 undecodable" in words(page.locator("#passed-batches"))
    assert "It was delivered all the same" in words(browse(tmp_path / "watching.html").locator("#rejected-batches"))
