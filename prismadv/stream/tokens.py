"""OAUTHBEARER tokens from a file, a command or a function that the operator names among Kafka's properties."""

import base64
import logging
import math
import pkgutil
import re
import shlex
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson

from prismadv.errors import BrokerError

log = logging.getLogger(__name__)

# As confluent-kafka's `oauth_cb` returns it: the token, its expiry, and perhaps a principal and extensions.
Token = tuple[Any, ...]

_MAX_BYTES = 2**20
_COMMAND_SECONDS = 30
_UNKNOWN_LIFE_SECONDS = 60
# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 1e11


class TokenSource:
    """An `oauth_cb` that all clients of a process share. Its errors never quote what the source gave."""

    def __init__(self, name: str, value: str, config: str | None) -> None:
        self._name, self._value, self._config = name, value, config
        self._lock = threading.Lock()
        self._token: Token = ("", 0.0)
        self._renew_at = 0.0

    def __call__(self, _config: str | None = None) -> Token:
        try:
            return self._current()
        except BrokerError as error:
            # The client says only that the callback failed, and calls again after ten seconds.
            log.warning("%s", error)
            if self._token[1] <= time.time():
                raise
            return self._token

    def check(self) -> None:
        """Raise `BrokerError` unless there is a token. A new client would wait ten seconds and name no cause."""
        if self._token[1] <= time.time():
            self._current()

    def _current(self) -> Token:
        with self._lock:
            if time.time() >= self._renew_at:
                try:
                    self._token = _checked(SOURCES[self._name](self._value, self._config))
                except BrokerError as error:
                    raise BrokerError(f"no token from {self._name}: {error}") from None
                except Exception as error:
                    cause = (isinstance(error, OSError) and error.strerror) or type(error).__name__
                    raise BrokerError(f"no token from {self._name}: {cause}") from None
                # Clients ask again after four fifths of a token's life, and must get a new one then.
                self._renew_at = (time.time() + self._token[1]) / 2
            return self._token


token_source = lru_cache(maxsize=16)(TokenSource)


def _from_file(path: str, _config: str | None) -> Token:
    with Path(path).open("rb") as file:
        return _parsed(file.read(_MAX_BYTES + 1))


def _from_command(command: str, _config: str | None) -> Token:
    run = subprocess.run(
        shlex.split(command), stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_SECONDS, check=False
    )
    if run.returncode:
        raise BrokerError(f"the command ended with status {run.returncode}")
    return _parsed(run.stdout)


SOURCES: dict[str, Callable[[str, str | None], Token]] = {
    "prismadv.token.file": _from_file,
    "prismadv.token.command": _from_command,
    "prismadv.token.function": lambda name, config: tuple(pkgutil.resolve_name(name)(config)),
}


def _parsed(content: bytes) -> Token:
    if len(content) > _MAX_BYTES:
        raise BrokerError("it gave more than 1 MiB")
    text = content.decode("utf-8-sig").strip()
    given = orjson.loads(text) if text.startswith("{") else {"token": text}
    token, expiry = given.get("token"), given.get("expires_at")
    with suppress(ValueError, LookupError, TypeError):
        # A JSON Web Token names its own.
        expiry = expiry or orjson.loads(base64.urlsafe_b64decode(str(token).split(".")[1] + "=="))["exp"]
    return token, expiry or time.time() + _UNKNOWN_LIFE_SECONDS


def _checked(given: Token) -> Token:
    if len(given) not in (2, 4) or not isinstance(given[1], int | float) or not math.isfinite(given[1]):
        raise BrokerError("it must give a token and its expiry, in seconds since 1970")
    token, expiry, *rest = given
    # RFC 7628 allows no other characters.
    if not isinstance(token, str) or not re.fullmatch(r"[A-Za-z0-9._~+/-]+=*", token):
        raise BrokerError("what it gave is not a bearer token")
    seconds = expiry / 1000 if expiry > _MILLISECONDS_FROM else float(expiry)
    if seconds <= time.time():
        raise BrokerError("the token has expired")
    return token, seconds, *rest
