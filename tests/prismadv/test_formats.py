"""The fixtures are what each format looks like when stored: add to them, never change them."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from prismadv import Validator, load_suite
from prismadv.schemas import MODELS, write_schemas
from prismadv.stream import events
from prismadv.tables import table_of_records

ROOT = Path(__file__).parents[2]


def contents(folder):
    return {file.name: file.read_text() for file in folder.glob("*.json")}


def test_the_schemas_are_in_step_with_the_models(tmp_path):
    write_schemas(tmp_path)
    assert contents(ROOT / "schemas") == contents(tmp_path), "run `python -m prismadv.schemas`"


def test_every_event_has_a_schema():
    kinds = [kind for kind in vars(events).values() if isinstance(kind, type) and issubclass(kind, events.Event)]
    assert {kind for kind in kinds if not kind.__subclasses__()} <= set(MODELS.values())


@pytest.mark.parametrize("name", MODELS)
def test_format_1_opens_and_meets_its_schema(name):
    text = (ROOT / "tests/fixtures/formats" / f"{name}.1.json").read_text()
    schema = Draft202012Validator(json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text()))
    document = MODELS[name].model_validate_json(text)
    assert MODELS[name].model_validate_json(document.model_dump_json()) == document
    schema.validate(json.loads(text))
    schema.validate(document.model_dump(mode="json"))
    assert not schema.is_valid(json.loads(text) | {"format": 0})


def test_a_release_of_format_2_says_what_is_still_held():
    stored = json.loads((ROOT / "tests/fixtures/formats/release.2.json").read_text())
    Draft202012Validator(json.loads((ROOT / "schemas/release.schema.json").read_text())).validate(stored)
    release = events.Release.model_validate(stored)
    assert (release.model_dump(mode="json"), release.part, release.held) == (stored, 2, (21, 30))


@pytest.mark.parametrize("name", ["registration", "live-suite"])
def test_an_event_with_reference_topics_keeps_its_content(name):
    stored = json.loads((ROOT / "tests/fixtures/formats" / f"{name}.1.references.json").read_text())
    Draft202012Validator(json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text())).validate(stored)
    event = MODELS[name].model_validate(stored)
    assert (event.model_dump(mode="json", exclude_unset=True), event.references) == (stored, {"customers": "crm"})


def test_a_suite_of_format_2_keeps_its_content_and_its_verdict():
    file = ROOT / "tests/fixtures/formats/suite.2.json"
    suite, stored = load_suite(file), json.loads(file.read_text())
    Draft202012Validator(json.loads((ROOT / "schemas/suite.schema.json").read_text())).validate(stored)
    assert (suite.to_dict(), suite.version) == (stored, "3be712ae370b")
    [verdict] = Validator([suite]).validate(table_of_records([{"type": "created", "id": None, "items": [{}]}]))
    assert [result.status for result in verdict.results] == ["passed", "violated"]
