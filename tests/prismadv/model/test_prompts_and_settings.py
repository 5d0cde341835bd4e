import subprocess
import sys
from pathlib import Path

import pytest

from prismadv.model import ModelError, ModelSettings, default_prompts, load_prompts, save_prompts

FIXTURE = Path(__file__).parents[2] / "fixtures/formats/prompts.1.json"


def test_format_1_opens_and_keeps_its_version(tmp_path):
    prompts = load_prompts(FIXTURE)
    save_prompts(prompts, tmp_path / "prompts.json")
    assert load_prompts(tmp_path / "prompts.json").version == prompts.version == "db1c2b86960d"
    assert prompts.revised(repair="Mend it.").version != prompts.version


@pytest.mark.parametrize(
    ("text", "problem"),
    [("{", "JSON"), ('{"instructions": {"repair": "x"}}', "no instruction for"), ('{"format": 3}', "format")],
)
def test_a_bad_file_is_named(tmp_path, text, problem):
    (tmp_path / "prompts.json").write_text(text)
    with pytest.raises(ModelError, match=f"prompts.json .*{problem}"):
        load_prompts(tmp_path / "prompts.json")


@pytest.mark.parametrize("change", [{"invented": "x"}, {"repair": " "}, {"repair": "x" * 20_001}])
def test_a_bad_revision_is_refused(change):
    with pytest.raises(ModelError, match="invalid prompts"):
        default_prompts().revised(**change)


def test_settings_come_from_the_environment_and_hide_the_key(monkeypatch):
    for name, value in {"NAME": "first", "API_KEY": "made-up-key", "SHARE_VALUES": "false"}.items():
        monkeypatch.setenv(f"PRISMADV_MODEL_{name}", value)
    settings = ModelSettings.load(name="second", timeout=None)
    assert (settings.name, settings.share_values, settings.read_key()) == ("second", False, "made-up-key")
    assert "made-up-key" not in f"{settings!r} {settings.model_dump_json()}"


@pytest.mark.parametrize(
    "bad",
    [{"api_base": "models"}, {"concurrency": 0}, {"api_key": "a", "api_key_file": "b"}, {"api_key_file": "absent"}],
)
def test_a_bad_setting_gets_one_line(bad):
    with pytest.raises(ModelError, match=r"^[^\n]*model[^\n]*$"):
        ModelSettings.load(name="any", **bad).read_key()


def test_prompts_need_no_dspy_and_the_proposer_says_how_to_get_it():
    program = """
import sys
sys.modules["dspy"] = None
from prismadv.model import default_prompts
print(len(default_prompts().instructions))
from prismadv.model import ModelProposer
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "8\n" and "pip install 'prismadv[model]'" in done.stderr


def test_only_the_modules_whose_code_has_marks_are_told_of_them():
    from prismadv.model.signatures import SIGNATURES

    shown = {name: signature.input_fields.get("code") for name, signature in SIGNATURES.items()}
    told = {name for name, code in shown.items() if code and "*" in code.json_schema_extra["desc"]}
    assert told == {"assumptions", "column_constraints", "joint_constraints"}
