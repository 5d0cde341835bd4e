import base64
import json
import time

import pytest

from prismadv.errors import BrokerError
from prismadv.stream.kafka import Cluster


def callback(source, value, **more):
    properties = {"security.protocol": "sasl_ssl", f"prismadv.token.{source}": str(value), **more}
    return Cluster("127.0.0.1:1", properties).config()["oauth_cb"]


def in_milliseconds(region):
    return f"for-{region}", 4_000_000_000_000


def failing(_):
    raise LookupError("hush")


def test_the_expiry_is_the_given_one_or_the_tokens_own_or_soon(tmp_path):
    web_token = "e30." + base64.urlsafe_b64encode(b'{"exp": 4000000001}').decode().rstrip("=") + ".c2ln"
    for name, text in {"json": '{"token": "a", "expires_at": 4e9}', "jwt": web_token, "bare": "b\n"}.items():
        (tmp_path / name).write_text(text)
    assert callback("file", tmp_path / "json")() == ("a", 4e9)
    assert callback("command", f"cat '{tmp_path}/jwt'")() == (web_token, 4_000_000_001)
    token, expiry = callback("file", tmp_path / "bare")()
    assert (token, expiry <= time.time() + 60) == ("b", True)
    region = {"sasl.oauthbearer.config": "north"}
    assert callback("function", f"{__name__}:in_milliseconds", **region)() == ("for-north", 4e9)


def test_a_token_is_shared_renewed_at_half_its_life_and_kept_while_renewal_fails(tmp_path, monkeypatch, caplog):
    now, file = [1000], tmp_path / "token"
    monkeypatch.setattr("prismadv.stream.tokens.time.time", lambda: now[0])
    file.write_text(json.dumps({"token": "first", "expires_at": 1100}))
    source = callback("file", file)
    file.write_text(json.dumps({"token": "second", "expires_at": 1200}))
    assert callback("file", file)()[0] == "first"
    now[0] = 1080
    assert source()[0] == "second"
    file.unlink()
    now[0] = 1190
    assert (source()[0], "No such file" in caplog.text) == ("second", True)
    now[0] = 1200
    with pytest.raises(BrokerError, match="No such file"):
        source()


@pytest.mark.parametrize(
    ("source", "value", "cause"),
    [
        ("command", "sh -c 'echo hush; exit 3'", "ended with status 3"),
        ("command", "echo hush hush", "not a bearer token"),
        ("command", "true", "not a bearer token"),
        ("command", """echo '{"token": "hush", "expires_at": 1}'""", "has expired"),
        ("command", """echo '{"token": "hush", "expires_at": "soon"}'""", "its expiry"),
        ("command", "echo {hush", "JSONDecodeError"),
        ("function", f"{__name__}:failing", "LookupError"),
        ("function", f"{__name__}:absent", "AttributeError"),
    ],
)
def test_a_broken_source_is_named_and_not_quoted(source, value, cause):
    with pytest.raises(BrokerError, match=cause) as raised:
        callback(source, value)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize(
    "more", [{"security.protocol": "ssl"}, {"sasl.mechanism": "PLAIN"}, {"prismadv.token.file": "other"}]
)
def test_properties_that_contradict_the_source_are_refused(more):
    with pytest.raises(BrokerError, match=r"needs security\.protocol|only one"):
        callback("command", "echo token", **more)
