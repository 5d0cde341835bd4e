"""What can be known of the Dockerfile and the compose file with no container engine."""

import os
import re
import subprocess
import tomllib
import zipfile
from unittest import mock

import pytest
import yaml

from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.optimizer.settings import OptimizerSettings
from prismadv_services.storage.location import StorageSettings
from tests.helm.chart import CHART, ROOT
from tests.helm.container import instructions
from tests.support.tools import tool

_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
_COMPOSE = yaml.safe_load((ROOT / "services" / "compose.yaml").read_text())


def test_the_baked_jars_hold_deequ_for_any_user(image):
    (jar,) = (image / "jars").iterdir()
    with zipfile.ZipFile(jar) as archive:
        assert "com/amazon/deequ/analyzers/runners/AnalysisRunner.class" in archive.namelist()
    assert jar.stat().st_mode & 0o004
    assert jar.parent.stat().st_mode & 0o001


def test_the_build_gets_what_the_wheel_needs_and_installs_extras_that_exist():
    copied = {path for paths in instructions("COPY") if not paths[0].startswith("--from") for path in paths[:-1]}
    packages = _PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert {*packages, _PROJECT["project"]["readme"], "pyproject.toml"} <= copied
    assert all((ROOT / path).exists() for path in copied)
    assert set(re.findall("^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)) == copied
    (extras,) = (word[2:-1] for command in instructions("RUN") for word in command if word.startswith(".["))
    assert set(extras.split(",")) <= _PROJECT["project"]["optional-dependencies"].keys()


def test_the_chart_has_the_images_user_and_version():
    security = yaml.safe_load((CHART / "values.yaml").read_text())["podSecurityContext"]
    assert instructions("USER") == [[f"{security['runAsUser']}:{security['runAsGroup']}"]]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == _PROJECT["project"]["version"]


@pytest.mark.parametrize(
    ("service", "model"),
    [("generator", StorageSettings), ("validator", ValidatorSettings), ("optimizer", OptimizerSettings)],
)
def test_the_compose_environment_loads_as_settings(service, model):
    spec = _COMPOSE["services"][service]
    environment = {name: re.sub(r"\$\{\w+:-(\w+)\}", r"\1", value) for name, value in spec["environment"].items()}
    assert {name.removeprefix("PRISMADV_").lower() for name in environment} <= model.model_fields.keys()
    with mock.patch.dict(os.environ, environment, clear=True):
        settings = model.load()
    assert spec["command"] == ["serve", service]
    assert settings.may_name("default", "orders")
    assert f"://{settings.broker}" in _COMPOSE["services"]["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"storage:{settings.storage}" in spec["volumes"]
    assert f'"{service}:{settings.http_port}"' in _COMPOSE["configs"]["prometheus"]["content"]


def test_prometheus_accepts_the_stacks_configuration(tmp_path):
    (mount,) = _COMPOSE["services"]["prometheus"]["volumes"]
    source, target, _ = mount.split(":")
    (tmp_path / target.rpartition("/")[2]).write_bytes((ROOT / "services" / source).read_bytes())
    (tmp_path / "prometheus.yml").write_text(_COMPOSE["configs"]["prometheus"]["content"])
    run = subprocess.run([tool("promtool"), "check", "config", tmp_path / "prometheus.yml"], capture_output=True)
    assert run.returncode == 0, run.stderr
