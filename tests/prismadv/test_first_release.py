"""Programs written for the first release, and files that it wrote, on today's."""

import json
import os
import subprocess
import sys
from importlib import import_module

import pytest

from tests.support.first_release import exported

# What its manual showed, beside the names that `prismadv` exports.
DOCUMENTED = {
    "prismadv": "BatchReference GatedConsumer Suite Validator Verdict load_suite",
    "prismadv.errors": "InputError PrismaDVError",
    "prismadv.generation": "generate_suite",
    "prismadv.generation.evidence": "gather",
    "prismadv.interchange.pydeequ_import": "UnsupportedCall import_line",
    "prismadv.jars": "deequ_jars",
    "prismadv.model": "CallError Connection ModelProposer ModelSettings Prompts default_prompts save_prompts",
    "prismadv.probing": "probe",
    "prismadv.probing.runner": "TaskRunner",
    "prismadv.tables": "Table",
    "prismadv.task": "load_task",
    "sifta.outcomes": "read_outcomes",
    "sifta.prompts": "Case Sifta SiftaSettings retrain",
}
SIGNATURES = """
import importlib, inspect, json, sys

def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [[each.name, each.default is each.empty, each.kind.name] for each in found]

found = {}
for module, names in json.loads(sys.argv[1]).items():
    for name in names.split():
        value = getattr(importlib.import_module(module), name)
        is_error = isinstance(value, type) and issubclass(value, Exception)
        found[f"{module}.{name}"] = [] if is_error else parameters(value)
        for method, function in inspect.getmembers(value, inspect.isroutine) if isinstance(value, type) else []:
            if method[0] != "_" and str(getattr(function, "__module__", "")).startswith(("prismadv", "sifta")):
                found[f"{module}.{name}.{method}"] = parameters(function)
print(json.dumps(found))
"""
PROGRAM = """
import polars, prismadv
from prismadv.generation import generate_suite
from prismadv.probing.runner import TaskRunner
from prismadv.suite import Suite
from prismadv.tables import read_sample
from pathlib import Path
import sys

task = prismadv.task.load_task("shipping.py")
suites = [prismadv.load_suite("stored.json"), generate_suite(task, read_sample(Path("sample.csv")))]
print(task.code_version, Suite is prismadv.Suite, suites[0].version)
with TaskRunner(f"{sys.executable} {{task}} {{batch}}", Path("shipping.py"), "sample.csv") as runner:
    for batch in ("monday.csv", "tuesday.csv"):
        decisions = [prismadv.Validator([suite]).validate(polars.read_csv(batch))[0].decision for suite in suites]
        print(*decisions, runner.run(Path(batch)).exception)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("first-release")


@pytest.fixture(scope="module")
def releases(folder):
    """Runs Python in the first release's examples: on that release, and on today's."""

    def python(environment):
        options = {"cwd": folder / "examples", "env": os.environ | environment, "text": True}
        return lambda *arguments: subprocess.check_output([sys.executable, "-P", *arguments], **options)

    return python(exported(folder)), python({})


def test_documented_calls_take_the_arguments_that_they_took(releases):
    before, today = (json.loads(python("-c", SIGNATURES, json.dumps(DOCUMENTED))) for python in releases)
    assert before.keys() - today.keys() == set()
    for name, parameters in before.items():
        positions = [parameter for parameter, _, kind in parameters if kind == "POSITIONAL_OR_KEYWORD"]
        assert [parameter for parameter, *_ in today[name]][: len(positions)] == positions, name
        assert {parameter for parameter, *_ in parameters} <= {parameter for parameter, *_ in today[name]}, name
        required = {parameter for parameter, is_needed, kind in today[name] if is_needed and "VAR" not in kind}
        assert required <= {parameter for parameter, is_needed, _ in parameters if is_needed}, name


def test_a_program_and_a_stored_suite_give_what_they_gave(releases):
    first, today = releases
    first("-m", "prismadv", "generate", "shipping.py", "--sample", "sample.csv", "-o", "stored.json")
    printed = today("-c", PROGRAM)
    assert printed == first("-c", PROGRAM)
    assert [line.split()[:2] for line in printed.splitlines()[1:]] == [["pass", "pass"], ["reject", "reject"]]


def test_each_top_level_module_still_imports(releases, folder):
    names = {path.stem for path in (folder / "prismadv").glob("[a-z]*")} - {"py"}
    assert len([import_module(f"prismadv.{name}") for name in names]) == 37


def test_a_former_name_is_the_module_itself():
    module = import_module("prismadv.probing.runner")
    assert module is import_module("prismadv.evidence.probing.runner")
    assert module.__spec__.name == "prismadv.evidence.probing.runner"
    with pytest.raises(ModuleNotFoundError):
        import_module("prismadv.probing.nothing")


def test_a_client_finds_former_modules_as_attributes_and_loads_no_polars():
    program = "import sys, prismadv; prismadv.GatedConsumer, prismadv.task.load_task; print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
