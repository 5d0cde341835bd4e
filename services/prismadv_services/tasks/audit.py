"""Running a task on the batches that the gate rejected, to learn whether it was right."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from prismadv.errors import TaskError
from prismadv.evidence.probing.kafka.runner import ConsumerRunner
from prismadv.evidence.probing.runner import TaskRunner
from prismadv.stream.client import Batch

ATTEMPTS = 2

Records = Sequence[dict[str, Any]]

# What an interpreter, a shell or the system says when the task never got as far as the data.
_NOT_STARTED = re.compile(
    r"^(ModuleNotFoundError|ImportError|IndentationError|\[Errno \d+\]|exit status 12[67]$)"
    r"|: can't open file |: No module named |: command not found$|^\S+: \d+: \S+: not found$"
)
_NOT_THE_DATA = re.compile(r"^(Connection\w*Error|BrokenPipeError|TimeoutError|MemoryError|signal (9|15)$)")


class Finding(NamedTuple):
    batch: str
    outcome: str
    detail: str = ""


def as_json_lines(records: Records) -> bytes:
    return "".join(json.dumps(record, default=str) + "\n" for record in records).encode()


def as_csv(records: Records) -> bytes:
    """A missing value is an empty field, and what is not text is written as in JSON."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for record in records for name in record)))
    writer.writeheader()
    writer.writerows({name: _as_field(value) for name, value in record.items()} for record in records)
    return text.getvalue().encode(errors="replace")


def _as_field(value: object) -> object:
    # A referenced file may hold dates and decimals, which JSON has no form for.
    return json.dumps(value, default=str) if isinstance(value, bool | float | list | dict) else value


def audit_batches(
    batches: Iterable[Batch], runner: TaskRunner, encode: Callable[[Records], bytes]
) -> Iterator[Finding]:
    """Reports each batch's outcome. Raises `TaskError` if the task cannot start; its batch then comes again."""
    setbacks: Counter[str] = Counter()
    for batch in batches:
        if setbacks[batch.id] >= ATTEMPTS:
            del setbacks[batch.id]
            yield Finding(batch.id, "unknown", f"skipped after {ATTEMPTS} attempts")
            continue
        try:
            run = runner.run(encode(batch.records))
            if _NOT_STARTED.search(run.exception):
                raise TaskError(f"the task did not start: {run.exception}")
        except TaskError as error:
            batch.infrastructure_failure(str(error))
            raise
        if run.status == "timed_out" or _NOT_THE_DATA.search(run.exception):
            setbacks[batch.id] += 1
            batch.infrastructure_failure(run.exception)
            yield Finding(batch.id, "infrastructure_failure", run.exception)
            continue
        del setbacks[batch.id]
        if run.status == "succeeded":
            batch.succeeded()
            yield Finding(batch.id, "succeeded", "a false alarm")
        else:
            batch.failed(run.exception)
            yield Finding(batch.id, "failed", run.exception)


def audit_consumer(batches: Iterable[Batch], runner: ConsumerRunner) -> Iterator[Finding]:
    """The same for a Kafka consumer. No output may mean that it ignores a record on purpose, which is no outcome."""
    for batch in batches:
        try:
            outcome = runner.run(batch.records)
        except TaskError as error:
            batch.infrastructure_failure(str(error))
            raise
        except ValueError:
            yield Finding(batch.id, "unknown", "its records cannot be decoded, or written in the schema")
            continue
        if outcome.sign is None:
            batch.succeeded()
            yield Finding(batch.id, "succeeded", "a false alarm")
        elif outcome.is_harmful and outcome.sign != "missing":
            batch.failed(outcome.detail)
            yield Finding(batch.id, "failed", outcome.detail)
        else:
            yield Finding(batch.id, "unknown", outcome.detail)
