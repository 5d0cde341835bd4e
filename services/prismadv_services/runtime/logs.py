"""One structured line for each event on standard error, the libraries' events included, with no secret in it."""

import logging
import re
from collections.abc import Iterator

import structlog
from structlog.dev import ConsoleRenderer
from structlog.processors import JSONRenderer, TimeStamper, format_exc_info
from structlog.stdlib import ProcessorFormatter
from structlog.typing import EventDict, Processor, WrappedLogger

from prismadv_services.settings import ServiceSettings

_QUIET_SECONDS = 30
_SECRET_NAME = re.compile(r"password|passphrase|secret|token$|key\.pem|user\.info|oauthbearer\.config|jaas")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")


class _Repeats(logging.Filter):
    """During an outage each Kafka client reports the same failure a hundred times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._since = 0.0
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name != "librdkafka" or record.levelno < logging.WARNING:
            return True
        if record.created - self._since > _QUIET_SECONDS:
            self._since, self._said = record.created, set()
        gist = re.sub(r"#\S+|after \d+ms", "", record.getMessage())
        is_new = gist not in self._said
        self._said.add(gist)
        return is_new


def configure_logging(settings: ServiceSettings, service: str) -> None:
    context: list[Processor] = [
        lambda _logger, _method, event: {"service": service, **event},
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        TimeStamper(fmt="iso", utc=True),
    ]
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *context, ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    renderer = JSONRenderer() if settings.log_format == "json" else ConsoleRenderer(colors=False, repr_native_str=True)
    steps: list[Processor] = [ProcessorFormatter.remove_processors_meta, format_exc_info, _redactor(settings), renderer]
    handler = logging.StreamHandler()
    handler.addFilter(_Repeats())
    handler.setFormatter(ProcessorFormatter(foreign_pre_chain=context, processors=steps))
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    logging.captureWarnings(True)


def _redactor(settings: ServiceSettings) -> Processor:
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
