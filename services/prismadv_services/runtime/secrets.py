"""Keeping the clients' secrets out of the log, whichever library writes to it."""

import re
from collections.abc import Iterator

from structlog.typing import EventDict, Processor, WrappedLogger

from prismadv_services.settings import ServiceSettings

_SECRET_NAME = re.compile(r"password|passphrase|secret|token$|key\.pem|user\.info|oauthbearer\.config|jaas")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")


def redactor(settings: ServiceSettings) -> Processor:
    """A log processor that replaces each secret wherever it occurs in an event."""
    # Also as `repr` escapes it. The longest go first, since one secret may contain another.
    forms = {form for secret in _secrets(settings) if secret.strip() for form in (secret, repr(secret)[1:-1])}
    pattern = re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True))))

    def redact(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
        for name, value in event.items():
            if forms and not isinstance(value, int | float | None):
                text, found = pattern.subn("[redacted]", value if isinstance(value, str) else repr(value))
                if found:
                    event[name] = text
        return event

    return redact


def _secrets(settings: ServiceSettings) -> Iterator[str]:
    for name, value in (*settings.kafka.items(), *settings.schema_registry.items()):
        if _SECRET_NAME.search(name):
            yield str(value)
        if name.endswith("user.info"):
            yield str(value).partition(":")[2]
    for _, setting in (*settings, *settings.kafka.items(), *settings.schema_registry.items()):
        if isinstance(setting, str):
            yield from _URL_PASSWORD.findall(setting)
