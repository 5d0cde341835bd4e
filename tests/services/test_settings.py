import json
import traceback

import pytest

from prismadv_services.settings import ConfigError, ServiceSettings


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.toml", 'broker = "file:1"\nhttp_port = 1\n[owners]\nml = ["events"]\n[kafka]\n"sasl.password" = "hush"'),
        ("s.yaml", "broker: file:1\nhttp_port: 1\nowners: {ml: [events]}\nkafka: {sasl.password: hush}"),
    ],
)
def test_the_environment_overrides_the_file(tmp_path, monkeypatch, name, text):
    (tmp_path / name).write_text(text)
    monkeypatch.setenv("PRISMADV_HTTP_PORT", "2")
    settings = ServiceSettings.load(tmp_path / name)
    assert (settings.broker, settings.http_port) == ("file:1", 2)
    assert settings.may_name("ml", "events")
    assert not settings.may_name("ml", "payroll")
    assert settings.cluster.config()["sasl.password"] == "hush"
    assert "hush" not in repr(settings) + repr(settings.cluster)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("s.toml", "brokr = 'x'", "brokr"),
        ("s.toml", "broker", "cannot read"),
        ("s.yaml", "a: [", "not valid YAML"),
        ("s.yaml", "- a", "must map"),
        ("s.ini", "", "must be a .toml"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(ConfigError, match=cause):
        ServiceSettings.load(tmp_path / name)


def test_a_mapping_in_the_environment_must_be_json(monkeypatch):
    monkeypatch.setenv("PRISMADV_OWNERS", "ml=events")
    with pytest.raises(ConfigError, match=r"owners.*JSON"):
        ServiceSettings.load()


def test_client_properties_cannot_weaken_the_guarantees():
    cluster = ServiceSettings(kafka={"isolation.level": "read_uncommitted", "enable.auto.commit": True}).cluster
    config = cluster.consumer_config("group")
    assert (config["isolation.level"], config["enable.auto.commit"]) == ("read_committed", False)


def test_files_give_properties_their_values(tmp_path, monkeypatch):
    (tmp_path / "password").write_text(" hush \n")
    (tmp_path / "key").write_text("hush\nhush\n\n")
    files = {"sasl.password": str(tmp_path / "password"), "ssl.key.pem": str(tmp_path / "key")}
    monkeypatch.setenv("PRISMADV_KAFKA_FILES", json.dumps(files))
    monkeypatch.setenv("PRISMADV_SCHEMA_REGISTRY_FILES", json.dumps({"basic.auth.user.info": files["sasl.password"]}))
    settings = ServiceSettings.load(kafka={"sasl.password": "old", "sasl.username": "me"})
    assert settings.cluster.properties == {
        "sasl.username": "me",
        "sasl.password": " hush ",
        "ssl.key.pem": "hush\nhush\n",
    }
    assert settings.schema_registry == {"basic.auth.user.info": " hush "}
    assert "hush" not in repr(settings) + str(settings) + repr(settings.cluster)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kafka: {sasl.password: [hush]}", "kafka.sasl.password"),
        ("kafka: {sasl.password=hush}", "a property's name"),
        ("kafka: {sasl.password: !!int hush}", "not valid YAML"),
        ("kafka: {sasl.password: 'hush}", "not valid YAML"),
        ("kafak: {sasl.password: hush}", "kafak"),
        ("kafka_files: {sasl.password: hush}", "kafka_files gives for sasl.password: No such file"),
        ("kafka_files: {ssl.key.pem: binary}", "not UTF-8"),
        ("schema_registry_files: {url: large}", "larger than 1 MiB"),
    ],
)
def test_no_error_quotes_a_secret(tmp_path, monkeypatch, text, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "binary").write_bytes(b"hush\xff")
    (tmp_path / "large").write_bytes(b"hush" * 2**19)
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(ConfigError, match=cause) as raised:
        ServiceSettings.load(tmp_path / "s.yaml")
    assert "hush" not in "".join(traceback.format_exception(raised.value))
