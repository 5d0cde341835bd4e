"""`prismadv impact` as a producer's pull request runs it."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, ResourceType
from jsonschema import Draft202012Validator
from markdown_it import MarkdownIt

from prismadv.stream.events import LiveSuite, Policy, SuiteVersion
from prismadv.stream.kafka import Cluster
from prismadv.stream.topics import Topics
from prismadv.suites.suite import save_suite
from prismadv_services.kafka.admin import create_control_topics
from tests.support.kafka import produce
from tests.support.rentals import renamed, rentals, run, shop, write_records
from tests.support.secure_kafka import SecureBroker
from tests.support.suites import holds, suite

ROOT = Path(__file__).parents[3]
SILENT = renamed(rentals(), "phone", "phone_number")
BREAKING = renamed(SILENT, "rate", "price")


@pytest.fixture
def consumers(tmp_path_factory):
    return shop(tmp_path_factory.getbasetemp())[1]


@pytest.fixture
def suites(consumers, tmp_path):
    for consumer in consumers:
        save_suite(consumer.suite, tmp_path / f"{consumer.task}.json")
    return [f"--suite={tmp_path / consumer.task}.json" for consumer in consumers]


@pytest.mark.parametrize(("records", "lenient", "strict"), [(rentals(), 0, 0), (SILENT, 0, 1), (BREAKING, 1, 1)])
def test_the_exit_status(suites, tmp_path, records, lenient, strict):
    file = write_records(tmp_path / "new.jsonl", records)
    assert (run(file, *suites).exit_code, run(file, *suites, "--strict").exit_code) == (lenient, strict)


def test_one_run_answers_in_each_format(suites, tmp_path):
    file = write_records(tmp_path / "new.jsonl", BREAKING)
    result = run(file, *suites, "--json", "--markdown", tmp_path / "out.md", "--junit", tmp_path / "out.xml")
    answer = json.loads(result.stdout)
    Draft202012Validator(json.loads((ROOT / "schemas/impact.schema.json").read_text())).validate(answer)
    assert [(one["task"], one["owner"], one["verdict"]) for one in answer["consumers"]] == [
        ("billing", None, "breaks"),
        ("texts", None, "changes"),
        ("fleet", None, "safe"),
    ]
    assert "| `billing` |  | **breaks** | `bikes[*].rate` |" in (tmp_path / "out.md").read_text()
    tests = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert [tests.get(count) for count in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert "billing.py:7" in tests.find("testcase/failure").text
    assert run(file, *suites).output.endswith("3 consumers: 1 would break, 1 would change silently, 1 safe.\n")


def test_what_users_wrote_stays_text(tmp_path):
    odd = "`a` | <b>x</b> @team \x1b\n```\n# title [here](there)"
    check = holds(f"`{odd.replace('`', '``')}` > 0") | {"label": odd}
    save_suite(suite(check), tmp_path / "suite.json")
    file = write_records(tmp_path / "<i>`new`.jsonl", [{odd: -1}])
    outputs = ("--markdown", tmp_path / "out.md", "--junit", tmp_path / "out.xml")
    result = run(file, "--suite", tmp_path / "suite.json", *outputs)
    assert (result.exit_code, "\x1b" in result.output, "\n# title" in result.output) == (1, False, False)
    html = MarkdownIt().enable("table").render((tmp_path / "out.md").read_text())
    page = ElementTree.fromstring(f"<page>{html}</page>")
    assert {part.tag for part in page.iter()}.isdisjoint({"a", "b", "i", "h1"})
    assert "| <b>x</b> @team" in page.findall(".//td")[3].find("code").text
    assert "<b>x</b>" in ElementTree.parse(tmp_path / "out.xml").find(".//failure").get("message")


def test_what_cannot_be_done_exits_2_and_loses_nothing(suites, tmp_path):
    file, empty = write_records(tmp_path / "new.jsonl", SILENT), write_records(tmp_path / "empty.jsonl", [])
    for arguments, cause in (
        ([file], "give either --source"),
        ([file, *suites, "--source", "rentals"], "give either --source"),
        ([tmp_path / "none.jsonl", *suites], "cannot read"),
        ([empty, *suites], "holds no records"),
        ([file, "--suite", file], "not a valid suite"),
        ([file, *suites, "--previous", file], "go with a schema"),
        ([file, *suites, "--markdown", file], "would overwrite"),
    ):
        result = run(*arguments)
        assert (result.exit_code, cause in result.stderr) == (2, True), result.output
    assert len(Path(file).read_text().splitlines()) == len(SILENT)


def test_suite_files_need_no_kafka_client(suites, tmp_path):
    script = """
import sys
from prismadv_services.commands.impact import impact
assert impact(sys.argv[1:], standalone_mode=False) == 1
assert not {"confluent_kafka", "aiokafka", "faust"} & sys.modules.keys()
"""
    file = write_records(tmp_path / "new.jsonl", BREAKING)
    subprocess.run([sys.executable, "-c", script, file, *suites], check=True, capture_output=True)


@pytest.mark.kafka
def test_a_producer_needs_only_to_read_the_suites(consumers, tmp_path):
    topics, site = Topics(), SecureBroker(tmp_path, ["producer"])
    rights = [(ResourceType.TOPIC, "suites", AclOperation.READ)]
    rights += [(ResourceType.GROUP, "suites.follower", AclOperation.DESCRIBE)]
    allow = AclPermissionType.ALLOW
    events = {"waiting": LiveSuite(task="waiting", owner="new", source="rentals", version="", number=0)}
    for task, _, _, stored in consumers:
        fields = {"source": "repairs" if task == "fleet" else "rentals", "policy": Policy(mode="shadow")}
        events[f"{task}/{stored.version}"] = SuiteVersion(suite=stored)
        events[task] = LiveSuite(task=task, owner=f"{task}-team", version=stored.version, number=1, **fields)
    try:
        site.start()
        site.admit(
            [
                AclBinding(kind, name, ResourcePatternType.LITERAL, "User:producer", "*", right, allow)
                for kind, name, right in rights
            ]
        )
        create_control_topics(Cluster(site.address), topics)
        produce(site.address, topics.suites, [{"key": k, "value": v.model_dump_json()} for k, v in events.items()])
        settings = site.settings("producer").items()
        env = {f"PRISMADV_{key.upper()}": part if type(part) is str else json.dumps(part) for key, part in settings}
        file = write_records(tmp_path / "new.jsonl", BREAKING)
        found, nobody = run(file, "--source", "rentals", "--json", env=env), run(file, "--source", "other", env=env)
    finally:
        site.stop(kill=True)
    assert (found.exit_code, found.stderr) == (1, "")
    assert [(one["owner"], one["mode"], one["verdict"]) for one in json.loads(found.stdout)["consumers"]] == [
        ("billing-team", "shadow", "breaks"),
        ("texts-team", "shadow", "changes"),
        ("new", "enforce", "unknown"),
    ]
    assert (nobody.exit_code, nobody.output) == (0, "No consumer of other is registered, so nothing was checked.\n")
