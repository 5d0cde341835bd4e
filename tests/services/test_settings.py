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
