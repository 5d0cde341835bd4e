"""Answering a rejection: releasing the records that pass, and dismissing it."""

import json
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from click.testing import CliRunner
from prometheus_client import CollectorRegistry

from prismadv import Validator
from prismadv.cli.main import cli
from prismadv.generation.keep_edits import keep_edits, stamped
from prismadv.stream.client import GatedConsumer
from prismadv.stream.topics import Topics
from prismadv.tables import table_of_records
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.admin import create_task_topics
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.events import EventParser
from prismadv_services.quarantine.reading import QuarantineError
from prismadv_services.quarantine.releasing import Releaser
from prismadv_services.quarantine.teaching import taught
from sifta.calibration import calibrate
from sifta.observed import Observed
from tests.support.gate import Scene, rows
from tests.support.kafka import produce, publish_suite, read_all
from tests.support.suites import check, holds, suite

POSITIVE = holds("n > 0") | {"label": "n is positive", "origin": "profile"}
SUITES = {
    "parts": [holds("n > 0", min_rows=3)],
    "raced": [POSITIVE],
    "old": [POSITIVE],
    "mean": [check("mean", "> 5", column="n")],
    "wrong": [POSITIVE, check("maximum", "< 5", column="n"), holds("n < 100")],
    "demanded": [POSITIVE | {"origin": "code"}],
    "rows": [POSITIVE, check("size", ">= 3")],
}


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    """One batch with two bad rows and an undecodable record, and the same without that record."""
    scene = Scene(broker, Topics(f"a{uuid4().hex[:8]}."))
    for task, checks in SUITES.items():
        create_task_topics(scene.cluster, scene.topics, task, scene.source)
        policy = {"quarantine": "rows"} if task == "rows" else {}
        publish_suite(broker, scene.topics, suite(*checks, task=task), scene.source, **policy)
    # The history of versions, as the generator would have written it.
    pointers = [message for message in read_all(broker, scene.topics.suites) if b"/" not in message.key()]
    produce(broker, scene.topics.suites, [{"key": m.key() + b"/#1", "value": m.value()} for m in pointers])
    values = [*rows(1, -2, 3, -4, 5), b"{", *rows(1, -2, 3, -4, 5, 6)]
    scene.send([{"value": value, "partition": 1} for value in values])
    with scene.validator(batch_rows=6):
        scene.verdicts(2 * len(SUITES))

    def run(*arguments, status=0):
        environment = {"PRISMADV_TOPIC_PREFIX": scene.topics.prefix, "PRISMADV_BROKER": broker}
        result = CliRunner().invoke(cli, list(map(str, arguments)), env=environment)
        assert result.exit_code == status, result.output
        return result.output

    def received(task, count):
        with GatedConsumer(task, broker, topic_prefix=scene.topics.prefix) as consumer:
            batches = [next(consumer) for _ in range(count)]
        assert sum(len(batch.records) for batch in batches) == len(read_all(broker, scene.topics.gated(task)))
        return [(batch.id, [record["n"] for record in batch.records]) for batch in batches]

    def live(task):
        with closing(Catalogue(scene.cluster, scene.topics, EventParser(CollectorRegistry()))) as catalogue:
            catalogue.catch_up()
            return catalogue.live_suite(task)

    settings = {"broker": broker, "topic_prefix": scene.topics.prefix, "owners": {"team": [scene.source]}}
    with ServiceProcess("generator", settings, tmp_path_factory.mktemp("answers")) as generator:
        generator.wait_until_ready()
        odd, batch = f"{scene.source}:1:0-5", f"{scene.source}:1:6-11"
        yield SimpleNamespace(scene=scene, run=run, received=received, live=live, odd=odd, batch=batch)


def listed(site, task, batch):
    (line,) = [line for line in site.run("quarantine", "list", task).splitlines() if line.startswith(batch)]
    return line.split()[2:4]


@pytest.mark.kafka
def test_passing_records_are_released_once_and_the_rest_later(site):
    scene, batch, release = site.scene, site.odd, ("quarantine", "release", "parts", site.odd)
    assert "3 records" in site.run(*release, "--passing", "--dry-run")
    assert "3 still held" in site.run(*release, "--passing")
    assert listed(site, "parts", batch) == ["3", "partly"]
    shown = site.run("quarantine", "show", "parts", batch)
    assert [f"offset {offset} (" in shown for offset in range(4)] == [False, True, False, True]
    # Alone, the two bad rows would be too few for the check.
    assert "no held record passes" in site.run(*release, "--passing", status=2)

    publish_suite(scene.broker, scene.topics, suite(holds("n > -3"), task="parts"), scene.source, 2)
    site.run(*release, "--passing")
    assert site.received("parts", 2) == [(f"{batch}/released", [1, 3, 5]), (f"{batch}/released-2", [-2])]
    site.run(*release, "--force")
    assert scene.values(scene.topics.gated("parts")) == [*rows(1, 3, 5, -2, -4), b"{"]
    assert listed(site, "parts", batch) == ["6", "released"]
    assert "already released" in site.run(*release, "--force", status=2)
    # What compaction leaves still tells of every part.
    events = {m.key(): json.loads(m.value()) for m in read_all(scene.broker, scene.topics.releases)}
    assert sorted(event["records"] for event in events.values() if event["task"] == "parts") == [1, 2, 3]


@pytest.mark.kafka
def test_a_failed_check_on_the_whole_batch_frees_no_record(site):
    assert "blames no single" in site.run("quarantine", "release", "mean", site.batch, "--passing", status=2)
    site.run("quarantine", "release", "mean", site.batch, "--passing", "--force", status=2)
    assert not site.scene.values(site.scene.topics.gated("mean"))


@pytest.mark.kafka
def test_a_plan_that_a_partial_release_overtook_is_refused(site):
    releaser = Releaser(ValidatorSettings(broker=site.scene.broker, topic_prefix=site.scene.topics.prefix), "raced")
    plan = releaser.plan([site.batch], None, "slow", force=True)
    site.run("quarantine", "release", "raced", site.batch, "--passing")
    with pytest.raises(QuarantineError, match="already released"):
        releaser.release(plan)
    site.run("quarantine", "dismiss", "raced", site.batch)
    assert [numbers for _, numbers in site.received("raced", 2)] == [[1, 3, 5, 6], [-2, -4]]


@pytest.mark.kafka
def test_a_release_of_format_1_counts_for_the_whole_batch(site):
    stored = json.loads((Path(__file__).parents[2] / "fixtures/formats/release.1.json").read_text())
    event = json.dumps(stored | {"task": "old", "batch": site.batch})
    produce(site.scene.broker, site.scene.topics.releases, [{"key": f"old/{site.batch}", "value": event}])
    assert "already released" in site.run("quarantine", "release", "old", site.batch, "--passing", status=2)
    assert listed(site, "old", site.batch) == ["6", "released"]


@pytest.mark.kafka
def test_a_dismissal_teaches_and_releases_once_and_can_be_rolled_back(site):
    dismiss, before = ("quarantine", "dismiss", "wrong", site.batch), site.live("wrong")
    assert " ".join(dismiss) in site.run("quarantine", "list", "wrong")
    assert " ".join(dismiss) in site.run("quarantine", "release", "wrong", site.batch, status=2)
    assert "would release" in site.run(*dismiss, "--dry-run")
    assert site.live("wrong") == before

    said = site.run(*dismiss, "--by", "on-call")
    assert all(words in said for words in ("version 2", "error -> warning", "expect < 5 -> <= 6", "6 records"))
    assert [(c.severity, c.lesson and c.lesson.dismissed) for c in site.live("wrong").constraints] == [
        ("warning", (site.batch,)),
        ("error", (site.batch,)),
        ("error", None),
    ]
    assert "already released" in site.run(*dismiss)
    assert site.received("wrong", 1) == [(site.batch, [1, -2, 3, -4, 5, 6])]
    assert site.run("suites", "list", "wrong").count(f"{site.batch} was dismissed by on-call") == 1

    site.run("suites", "rollback", "wrong", 1, "--owner", "team")
    assert "pinned" in site.run(*dismiss, status=2)
    assert site.live("wrong") == before


@pytest.mark.kafka
def test_the_advice_fits_the_check_and_what_is_held(site):
    def said(task):
        shown = site.run("quarantine", "show", task, site.batch)
        return shown, site.run("quarantine", "release", task, site.batch, status=2)

    for text in (*said("demanded"), site.run("quarantine", "list", "demanded")):
        assert "mend it, run `prismadv register`" in text and "dismiss" not in text and "--force" not in text
    assert all("--passing" in text for text in said("demanded"))
    for text in (*said("mean"), *said("rows")):
        assert "quarantine dismiss" in text and "mend" not in text and "--passing" not in text
    assert "row 2 is offset 7, row 4 is offset 9" in said("rows")[0]
    # The undecodable record is no row.
    for task in ("demanded", "rows"):
        assert "row 2 is offset 1, row 4 is offset 3" in site.run("quarantine", "show", task, site.odd)


@pytest.mark.kafka
def test_a_demand_needs_the_flag_and_undecodable_records_stay(site):
    dismiss = ("quarantine", "dismiss", "demanded", site.odd)
    assert "demands: n is positive" in site.run(*dismiss, status=2)
    assert listed(site, "demanded", site.odd) == ["6", "held"]
    assert "1 still held" in site.run(*dismiss, "--override-demands")
    assert site.received("demanded", 1) == [(f"{site.odd}/released", [1, -2, 3, -4, 5])]


@pytest.mark.kafka
def test_offending_rows_teach_only_the_checks_that_blocked_their_batch(site):
    site.run("quarantine", "dismiss", "rows", site.batch)
    assert [(c.severity, c.expect) for c in site.live("rows").constraints] == [("warning", "== 1"), ("error", ">= 3")]
    assert site.received("rows", 3)[-1] == (f"{site.batch}/released", [-2, -4])


def test_a_dismissal_survives_regeneration_and_calibration_until_the_task_fails():
    fresh = suite(POSITIVE | {"origin": "code"}, check("mean", "> 0 and < 9", column="n") | {"origin": "profile"})
    fresh = fresh.revised(constraints=tuple(map(stamped, fresh.constraints)))
    table = table_of_records([{"n": -2}, {"n": 1}, {"n": 0}])
    [verdict] = Validator([fresh]).validate(table)
    after = taught(fresh, verdict.violations, "b", is_whole=True)
    assert [(c.severity, c.expect) for c in after.constraints] == [("warning", "== 1"), ("error", ">= -0.334 and < 9")]
    assert keep_edits(fresh, after) == after
    for failed, severity in ((False, "warning"), (True, "error")):
        observed = [Observed(name="b", table=table, failed=failed)]
        assert calibrate(after, observed, spare_edits=True).constraints[0].severity == severity
