import json
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer, TopicPartition
from prometheus_client import CollectorRegistry

from prismadv.cli.main import cli
from prismadv.stream.events import ChangeRequest, Removal
from prismadv.stream.kafka import Cluster
from prismadv_services.commands.remove import remove
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.admin import create_task_topics
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.events import EventParser, EventWriter
from prismadv_services.tasks.registration import request_change
from tests.support.gate import Scene, rows, suite
from tests.support.generator import CHANGED, prepare
from tests.support.kafka import eventually, produce, publish_suite, read_all

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lifecycle")
    site = prepare(broker, folder)
    site.cluster, site.scene = Cluster(broker), Scene(broker, site.topics)
    with ServiceProcess("generator", site.settings, folder) as generator:
        generator.wait_until_ready()
        site.writer = EventWriter(site.cluster)
        with closing(Catalogue(site.cluster, site.topics, EventParser(CollectorRegistry()))) as site.catalogue:
            yield site


@pytest.fixture(autouse=True)
def _short_quiet(monkeypatch):
    monkeypatch.setattr("prismadv_services.adoption.removal._QUIET_SECONDS", 0.3)


def run(site, *arguments, owner="red", status=0, answer=None):
    environment = {
        "PRISMADV_TOPIC_PREFIX": site.topics.prefix,
        "PRISMADV_BROKER": site.broker,
        "PRISMADV_STORAGE": site.settings["storage"],
        "PRISMADV_OWNERS": json.dumps({owner: []}),
    }
    cli.add_command(remove)
    result = CliRunner().invoke(cli, arguments, env=environment, input=answer)
    assert result.exit_code == status, (result.output, result.exception)
    return result.output


def live(site, task):
    site.catalogue.catch_up()
    return site.catalogue.live.get(task)


def change(site, request):
    return request_change(site.cluster, site.topics, "red", request, 90)


def stored(site):
    sample = site.registration("any").sample.model_copy(update={"content": None})
    file = Path(site.settings["storage"], "samples/red", sample.sha256)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(site.sample.read_bytes())
    return sample, file


def test_no_replay_brings_a_removed_task_back_or_removes_its_successor(site):
    first, second = site.registration("again"), site.registration("again", CHANGED, policy={"mode": "off"})
    assert [site.ask(first).number, site.ask(second).number] == [1, 2]
    assert "another owner" in run(site, "remove", "again", owner="blue", status=2)
    assert "no task never" in run(site, "remove", "never", status=2)
    removal = ChangeRequest(task="again", removal="remove")
    assert [change(site, removal).status, change(site, removal).status] == ["changed", "unchanged"]
    assert "was removed at" in site.ask(second).reason
    assert live(site, "again") is None
    assert "was removed already" in run(site, "remove", "again")

    answer = site.ask(site.registration("again"))
    assert (answer.status, answer.number, answer.policy.mode) == ("published", 3, "enforce")
    assert "a later request" in change(site, removal).reason
    assert "was removed at" in site.ask(second).reason
    assert "registered: anew, after its removal" in run(site, "suites", "list", "again").splitlines()[3]

    run(site, "remove", "again")
    assert site.ask(site.registration("again", source=site.private), "blue").number == 4
    assert "has no version 2" in run(site, "suites", "rollback", "again", "2", owner="blue", status=2)


def test_an_interrupted_removal_is_finished_and_a_shared_sample_outlives_it(site):
    sample, file = stored(site)
    for task in ("one", "two"):
        site.ask(site.registration(task, sample=sample))
    assert "another task uses" in run(site, "remove", "one", "--delete-sample")
    assert file.exists()
    # What a generator leaves if it dies before it has deleted the pointer.
    begun = Removal(
        task="two", owner="red", source=site.source, number=1, requested=datetime.now(UTC), sample=sample.sha256
    )
    site.writer.write(site.topics.tasks, begun.key, begun)
    site.writer.delete(site.topics.tasks, "two")
    assert "two is removed" in run(site, "remove", "two")
    assert (live(site, "two"), file.exists()) == (None, True)
    assert "deleted samples/red/" in run(site, "remove", "two", "--delete-sample")
    assert not file.exists()


def test_parked_records_are_drained_kept_or_discarded_but_never_unasked(site):
    topics, values = site.topics, site.scene.values
    for task in ("drained", "kept", "dropped"):
        create_task_topics(site.cluster, topics, task, site.source)
        site.ask(site.registration(task))
        # A pointer to a version that is not stored makes the task wait.
        site.writer.write(topics.suites, task, live(site, task).model_copy(update={"version": "missing"}))
    with site.scene.validator():
        site.scene.send(rows(1, 2, 3))
        eventually(lambda: len(values(topics.pending("kept"))) == 3)
        assert "holds 3 records. Nothing was changed" in run(site, "remove", "drained", status=2)
        assert "drained 3 records" in run(site, "remove", "drained", "--parked", "drain")
        assert values(topics.gated("drained")) == rows(1, 2, 3)
        assert "would delete" in run(site, "remove", "kept", "--parked", "keep", "--delete-topics", status=2)
        assert "keeps 3 records" in run(site, "remove", "kept", "--parked", "keep")
        assert "discarded 3 records" in run(site, "remove", "dropped", "--parked", "discard")

        assert "holds 3 records" in run(site, "remove", "kept", "--delete-topics", status=2)
        assert "may still hold records" in site.ask(site.registration("kept", start={0: 0})).reason
        assert "may still hold records" in site.ask(site.registration("kept"), "blue").reason
        for task in ("kept", "dropped"):
            assert site.ask(site.registration(task)).status == "published"
        eventually(lambda: values(topics.gated("kept")))
        site.scene.send(rows(4, 5, 6))
        eventually(lambda: len(values(topics.gated("kept"))) == 6 and values(topics.gated("dropped")))
    assert values(topics.gated("kept")) == rows(1, 2, 3, 4, 5, 6)
    assert values(topics.gated("dropped")) == rows(4, 5, 6)
    assert values(topics.gated("drained")) == rows(1, 2, 3)


def test_a_drain_that_stalls_changes_nothing_and_drained_records_do_not_outlive_the_task(site, monkeypatch):
    pending = site.topics.pending("stalled")
    create_task_topics(site.cluster, site.topics, "stalled", site.private)
    site.ask(site.registration("stalled", source=site.private), "blue")
    produce(site.broker, pending, rows(1, 2))
    # Only the drain is to run out of time.
    monkeypatch.setattr(
        "prismadv_services.adoption.removal.request_change", lambda *given: request_change(*given[:-1], 90)
    )
    arguments = ("remove", "stalled", "--parked", "drain", "--wait", "1")
    assert "still holds 2 records" in run(site, *arguments, owner="blue", status=2)
    assert live(site, "stalled").policy.on_failure == "hold"

    # What a validator leaves if it dies between draining and deleting.
    with closing(Consumer(site.cluster.consumer_config(f"{site.topics.prefix}validator.{site.private}"))) as validator:
        validator.commit(offsets=[TopicPartition(pending, 0, 2)], asynchronous=False)
    run(site, "remove", "stalled", owner="blue")
    assert not read_all(site.broker, pending)


def test_a_reader_or_unread_records_refuse_the_removal_or_the_deletion(site):
    gated = site.topics.gated("read")
    create_task_topics(site.cluster, site.topics, "read", site.source)
    site.ask(site.registration("read"))
    produce(site.broker, gated, rows(1, 2, 3))
    produce(site.broker, site.topics.quarantine("read"), rows(0))
    with closing(Consumer(site.cluster.consumer_config(f"{site.topics.prefix}any name"))) as consumer:
        consumer.subscribe([gated])
        consumer.commit(eventually(lambda: consumer.poll(0.1)), asynchronous=False)
        assert "any name is still reading" in run(site, "remove", "read", status=2)
    refusal = run(site, "remove", "read", "--delete-topics", status=2)
    assert "has not read 2 records" in refusal
    assert "quarantine.read holds 1 record" in refusal
    assert live(site, "read")
    assert "warning: the group" in run(site, "remove", "read")
    assert len(read_all(site.broker, gated)) == 3
    assert run(site, "remove", "read", "--delete-topics", "--force").count("deleted the topic") == 5
    assert not [name for name in site.cluster.partition_counts() if name.endswith(".read")]


def test_registering_again_moves_the_group_but_not_the_start(site):
    first = site.registration("placed", group="old", start={0: 5})
    assert not site.ask(first).start_ignored
    answer = site.ask(site.registration("placed", group="new", start={0: 9}))
    assert (answer.status, answer.start_ignored) == ("unchanged", True)
    assert not site.ask(first).start_ignored
    assert (live(site, "placed").group, live(site, "placed").start.offsets) == ("new", {0: 5})
    assert site.ask(site.registration("placed", CHANGED, start={0: 9})).start_ignored


def outdate(site, task):
    """Makes live a suite with one check that a person wrote, and none that was derived."""
    pointer, older = live(site, task), suite(task, "n < 100")
    publish_suite(site.broker, site.topics, older, site.source)
    pointer = pointer.model_copy(update={"version": older.version, "number": pointer.number + 1})
    site.writer.write(site.topics.suites, task, pointer)
    return older.version


def test_a_regenerated_suite_keeps_edits_and_goes_live_only_as_it_was_shown(site):
    for task in ("aged", "held"):
        site.ask(site.registration(task), "blue")
    assert "up to date" in run(site, "suites", "regenerate", "aged", owner="blue")
    assert "another owner" in run(site, "suites", "regenerate", "aged", status=2)
    older = outdate(site, "aged")
    for answer in (None, "n\n"):
        shown = run(site, "suites", "regenerate", "aged", owner="blue", answer=answer)
        assert "nothing is published" in shown
        assert "added" in shown
    assert live(site, "aged").version == older

    def ask(regenerate):
        return request_change(site.cluster, site.topics, "blue", ChangeRequest(task="aged", regenerate=regenerate), 90)

    found = ask("look").regeneration
    assert "no longer the one" in ask(found.model_copy(update={"version": "other"})).reason
    assert "after the diff was shown" in ask(found.model_copy(update={"parent": "other"})).reason

    run(site, "suites", "pin", "held", owner="blue")
    output = run(site, "suites", "regenerate", "held", "aged", owner="blue", answer="y\n", status=2)
    assert "held: the generator refused: its suite is pinned" in output
    assert (live(site, "aged").version, live(site, "aged").number) == (found.version, 3)
    labels = [constraint.label for constraint in site.catalogue.live_suite("aged").constraints]
    assert "n < 100" in labels
    assert len(labels) > 1

    run(site, "suites", "unpin", "held", owner="blue")
    outdate(site, "held")
    output = run(site, "suites", "regenerate", "--all", "--yes", owner="blue")
    assert "aged: the suite is up to date" in output
    assert "held: version 3" in output
