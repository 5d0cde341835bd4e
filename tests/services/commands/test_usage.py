import json

import pytest
import yaml
from click.testing import CliRunner

from prismadv.errors import InputError
from prismadv.stream.kafka import Cluster
from prismadv.suites.suite import save_suite
from prismadv_services.commands.usage import usage
from prismadv_services.kafka.admin import create_control_topics, create_topic
from tests.support.export import check
from tests.support.kafka import produce, publish_suite
from tests.support.usage import ORDERS, written

SUITE = written("billing", check("`id.kind()` = 'text'", label="id is text\x1b[2J")).suite


def run(*arguments, **environment):
    return CliRunner().invoke(usage, list(map(str, arguments)), env=environment, catch_exceptions=False)


def test_suite_files_give_the_answer_the_page_and_both_contracts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_suite(SUITE, "suite.json")
    (tmp_path / "s.jsonl").write_text('{"id": "a", "note": "b"}\n')
    given = ["--suite", "suite.json", "--sample", "s.jsonl"]
    result = run(*given, "--html", "page", "--odcs", "odcs", "--json-schema", "schema")
    assert result.stdout.startswith(
        "1 consumer reads 1 of 2 fields\nid\n  billing: id is text\\x1b[2J  [billing.py:3]\n"
    )
    assert "Nobody reads:\n  note\n" in result.stdout
    assert "schema holds 1 of 1 demands in full" in result.stderr
    assert json.loads((tmp_path / "schema").read_text())["properties"] == {"id": {"type": "string"}}
    assert yaml.safe_load((tmp_path / "odcs").read_text())["schema"][0]["properties"][0]["logicalType"] == "string"
    assert "<code>note</code>" in (tmp_path / "page").read_text()
    assert json.loads(run(*given, "--json", "--odcs", "odcs").stdout)["format"] == 1

    assert "cannot be listed" in run(*given[:2]).stdout
    assert "a file of its own" in run(*given, "--html", "out", "--odcs", "./out").stderr
    with pytest.raises(InputError, match="would overwrite"):
        run(*given, "--json-schema", "suite.json")


@pytest.mark.kafka
def test_a_source_gives_its_live_consumers_and_its_own_fields(broker, topics):
    source, environment = f"{topics.prefix}orders", {"PRISMADV_BROKER": broker, "PRISMADV_TOPIC_PREFIX": topics.prefix}
    create_control_topics(Cluster(broker), topics)
    publish_suite(broker, topics, SUITE, source)
    unreadable = run("--source", source, **environment)
    assert "cannot draw a sample" in unreadable.stderr
    assert "billing (team): id is text" in unreadable.stdout and "cannot be listed" in unreadable.stdout

    create_topic(Cluster(broker), source)
    produce(broker, source, [*map(json.dumps, [*ORDERS, {"id": 1, "rare": True}]), "not JSON"])
    result = run("--source", source, "--json", **environment)
    statuses = {field["path"]: field["status"] for field in json.loads(result.stdout)["fields"]}
    assert (statuses["id"], statuses["items[*].sku"], statuses["rare"]) == ("read", "unread", "unread")
    assert "skipped 1" in result.stderr
    with pytest.raises(InputError, match="no consumer of other"):
        run("--source", "other", **environment)
