"""One structured line for each event on standard error, the libraries' events included."""

import logging
import re

import structlog
from structlog.typing import Processor

from prismadv_services.runtime.secrets import redactor
from prismadv_services.settings import ServiceSettings

_QUIET_SECONDS = 30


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
        structlog.processors.TimeStamper(fmt="iso", utc=True),
    ]
    renderer: Processor = (
        structlog.processors.JSONRenderer()
        if settings.log_format == "json"
        else structlog.dev.ConsoleRenderer(colors=False, repr_native_str=True)
    )
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *context, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    handler = logging.StreamHandler()
    handler.addFilter(_Repeats())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=context,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                redactor(settings),
                renderer,
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=settings.log_level.upper(), force=True)
    logging.captureWarnings(True)
