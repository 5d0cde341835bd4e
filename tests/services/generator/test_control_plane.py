import json
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource
from prometheus_client import CollectorRegistry

from prismadv.cli.main import cli
from prismadv.model import default_prompts
from prismadv.stream.events import ChangeRequest, Policy, PromptsCandidate, SuiteCandidate, SuiteDraft
from prismadv.stream.kafka import Cluster
from prismadv.suites.constraints.constraint import Lesson
from prismadv_services.demo.processes import ServiceProcess
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.events import EventParser, EventWriter
from prismadv_services.tasks.registration import request_change
from tests.support.generator import CHANGED, prepare
from tests.support.kafka import eventually, produce, read_all
from tests.support.model import Reply, ScriptedModel, check

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("control")
    site = prepare(broker, folder)
    site.outage = threading.Event()

    def constraints(question):
        if site.outage.is_set():
            return Reply("down", 503)
        return [check(".satisfies('n < 500', 'bounded')", label="bounded")] if "Bound" in question.instructions else []

    script = {"assumptions": [{"text": "n is small.", "lines": [2]}], "column_constraints": constraints}
    with ScriptedModel(script) as model:
        settings = site.settings | {"model_name": "scripted", "model_api_base": model.api_base, "model_retries": 0}
        settings |= {"model_pipeline": "full"}
        with ServiceProcess("generator", settings, folder) as site.generator:
            site.generator.wait_until_ready()
            site.writer = EventWriter(Cluster(broker))
            with closing(catalogue_of(site)) as site.catalogue:
                yield site


def catalogue_of(site):
    return Catalogue(Cluster(site.broker), site.topics, EventParser(CollectorRegistry()))


def live(site, task):
    site.catalogue.catch_up()
    return site.catalogue.live[task]


def run(site, *arguments, owner="red", status=0):
    environment = {
        "PRISMADV_TOPIC_PREFIX": site.topics.prefix,
        "PRISMADV_BROKER": site.broker,
        "PRISMADV_OWNERS": json.dumps({owner: []}),
    }
    result = CliRunner().invoke(cli, arguments, env=environment)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def change(site, request):
    return request_change(Cluster(site.broker), site.topics, "red", request, 90)


def propose(site, candidate):
    """Whether it went live."""

    def counts():
        metric = site.generator.metric
        return SimpleNamespace(
            all=sum(metric("prismadv_candidates_total")),
            live=sum(metric("prismadv_candidates_total", status="published")),
        )

    before = counts()
    site.writer.write(site.topics.candidates, candidate.key, candidate)
    eventually(lambda: counts().all > before.all)
    return counts().live > before.live


def demotion(suite):
    place = next(n for n, constraint in enumerate(suite.constraints) if constraint.severity == "error")
    constraints = list(suite.constraints)
    constraints[place] = constraints[place].revised(
        severity="warning", lesson=Lesson(change="demoted", succeeded=("b1",))
    )
    return SuiteCandidate(suite=suite.revised(constraints=tuple(constraints)), parent=suite.version, cause="demoted 1")


def test_a_policy_is_set_in_parts_by_its_owner_and_no_replay_undoes_it(site):
    registration = site.registration("modes", policy={"mode": "shadow"})
    assert site.ask(registration).policy == Policy(mode="shadow")
    off = ChangeRequest(task="modes", policy={"mode": "off", "audit_share": 0.25})
    assert change(site, off).status == "changed"
    assert "mode enforce, audit share 0.25" in run(site, "mode", "modes", "enforce")
    assert "a later request" in change(site, off).reason
    assert site.ask(registration).policy == Policy(audit_share=0.25)
    assert site.ask(site.registration("modes", CHANGED)).policy == Policy(audit_share=0.25)
    same_code = site.ask(site.registration("modes", CHANGED, policy={"mode": "shadow"}))
    assert (same_code.status, same_code.number) == ("unchanged", 2)
    assert "another owner" in run(site, "mode", "modes", "off", owner="blue", status=2)
    assert "no task absent" in run(site, "mode", "absent", "off", status=2)
    assert "invalid policy" in change(site, ChangeRequest(task="modes", policy={"mood": "off"})).reason
    assert live(site, "modes").policy == Policy(mode="shadow", audit_share=0.25)


def test_a_candidate_needs_a_live_parent_and_no_pin(site):
    first = site.ask(site.registration("learner")).suite
    candidate, early = demotion(first), ChangeRequest(task="learner", rollback="previous")
    assert "no earlier version" in change(site, early).reason
    assert propose(site, candidate)
    assert change(site, early).status == "refused"
    assert not propose(site, demotion(candidate.suite).model_copy(update={"parent": first.version}))
    run(site, "suites", "pin", "learner")
    assert not propose(site, demotion(candidate.suite))
    run(site, "suites", "rollback", "learner")
    run(site, "suites", "unpin", "learner")
    assert not propose(site, candidate)
    assert live(site, "learner").version == first.version
    assert propose(site, demotion(first))


def test_new_prompts_reach_the_running_generator_after_an_outage(site):
    def drafts():
        messages = read_all(site.broker, site.topics.candidates)
        return [SuiteDraft.model_validate_json(m.value()) for m in messages if m.key().startswith(b"draft/")]

    source = site.private
    calibrated = demotion(site.ask(site.registration("tuned", source=source), "blue").suite)
    assert propose(site, calibrated)
    site.ask(site.registration("frozen", source=source), "blue")
    run(site, "suites", "pin", "frozen", owner="blue")
    prompts = default_prompts().revised(column_constraints="Bound every number.")
    assert not propose(site, PromptsCandidate(source=source, prompts=prompts, parent="stale", cause=""))
    site.outage.set()
    assert propose(site, PromptsCandidate(source=source, prompts=prompts, parent=default_prompts().version, cause=""))
    eventually(lambda: site.generator.metric("prismadv_regenerations_total", result="failed")[0])
    assert not drafts()
    site.outage.clear()
    [draft] = eventually(drafts)
    assert live(site, "tuned").version == draft.parent == calibrated.suite.version
    assert [c.label for c in draft.suite.constraints if c.origin == "model"] == ["bounded"]
    assert set(calibrated.suite.constraints) < set(draft.suite.constraints)

    assert propose(site, SuiteCandidate(suite=draft.suite, parent=draft.parent, cause="no worse"))
    assert (live(site, "tuned").cause, live(site, "tuned").prompts) == ("new prompts", prompts.version)
    assert "+Bound every number." in run(site, "prompts", "diff", source)
    assert "may not name" in run(site, "prompts", "rollback", source, status=2)
    assert default_prompts().version in run(site, "prompts", "rollback", source, owner="blue")
    assert "live, pinned  rollback" in run(site, "prompts", "list", source)
    assert not propose(
        site, PromptsCandidate(source=source, prompts=prompts, parent=default_prompts().version, cause="")
    )
    undone = eventually(lambda: drafts()[1:])
    assert [set(draft.suite.constraints) for draft in undone] == [set(calibrated.suite.constraints)]


def test_history_and_rollback_survive_compaction_and_a_malformed_pointer(site):
    first = site.ask(site.registration("old", policy={"mode": "shadow"})).suite
    assert propose(site, demotion(first))
    site.ask(site.registration("old", CHANGED))
    run(site, "mode", "old", "enforce", "--audit", "0.5")
    produce(site.broker, site.topics.suites, [{"key": "old", "value": b"{broken"}])
    settings = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    entries = [ConfigEntry(k, v, incremental_operation=AlterConfigOpType.SET) for k, v in settings.items()]
    admin, topic = (
        Cluster(site.broker).admin(),
        ConfigResource("topic", site.topics.suites, incremental_configs=entries),
    )
    admin.incremental_alter_configs([topic])[topic].result()

    def compacted():
        # Only a write closes the active segment.
        produce(site.broker, site.topics.suites, [{"key": "filler", "value": None}])
        return [m.value() for m in read_all(site.broker, site.topics.suites) if m.key() == b"old"] == [b"{broken"]

    eventually(compacted)
    with closing(catalogue_of(site)) as restarted:
        restarted.catch_up()
        assert (restarted.live["old"].source, restarted.live["old"].policy) == (site.source, Policy(audit_share=0.5))
        assert [entry.cause for entry in restarted.history("old")] == ["registered", "calibrated", "registered"]
    assert json.loads(run(site, "suites", "show", "old", "1")) == first.to_dict()
    assert "error -> warning); the task succeeded on b1" in run(site, "suites", "diff", "old", "1", "2")
    assert "has no version 9" in run(site, "suites", "rollback", "old", "9", status=2)
    run(site, "suites", "rollback", "old")
    assert f"version 5 ({first.version}) is live and pinned" in run(site, "suites", "rollback", "old")
    assert "rollback: back to 1" in run(site, "suites", "list", "old")
