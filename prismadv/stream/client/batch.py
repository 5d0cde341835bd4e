"""One whole batch, as a task sees it."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from confluent_kafka import Message
from pydantic import ValidationError

from prismadv.errors import InputError, first_problem
from prismadv.stream import headers
from prismadv.stream.client.trails import Ruling
from prismadv.stream.decoding import RegistryDecoder, RegistryError, needs_registry
from prismadv.stream.reference import BatchReference, LocationError

if TYPE_CHECKING:
    import pandas
    import polars

Reported = Literal["succeeded", "failed", "infrastructure_failure"]
# "interrupted" is not an outcome: nothing is reported, and the batch comes again.
Ending = Reported | Literal["interrupted"]


class Batch:
    """Leaving `with batch:` reports the outcome, unless the block has done so. An exception always propagates."""

    def __init__(
        self,
        id: str,
        messages: Sequence[Message],
        settle: Callable[[Ending, str | None], None],
        infrastructure_errors: tuple[type[BaseException], ...],
        decoder: RegistryDecoder | None = None,
        locations: Sequence[str] = (),
        ruling: Ruling | None = None,
    ) -> None:
        self.id = id
        self.messages = messages
        self._settle = settle
        self._infrastructure_errors = (*infrastructure_errors, RegistryError, LocationError)
        self._decoder = decoder
        self._locations = locations
        # With a decision, the headers are the source's own. Any producer can write those, so they say nothing.
        self._ruling = ruling
        self._settled = False

    @property
    def unvalidated(self) -> str | None:
        """Why the gate delivered this batch without checking it."""
        return self._ruling.unvalidated if self._ruling else headers.mark(self.messages[0], headers.UNVALIDATED)

    @property
    def released(self) -> bool:
        """Whether this batch comes out of quarantine, and so after newer records."""
        return not self._ruling and headers.mark(self.messages[0], headers.RELEASED) is not None

    @cached_property
    def reference(self) -> BatchReference | None:
        """The Parquet file that this batch stands for, as its producer named it."""
        if len(self.messages) != 1 or headers.REFERENCE not in dict(headers.read(self.messages[0]) or ()):
            return None
        value = self.messages[0].value()
        try:
            return None if value is None else BatchReference.model_validate_json(value)
        except ValidationError as error:
            raise InputError(f"batch {self.id} is not a reference: {first_problem(error)}") from None

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The decoded values, without tombstones, or the rows of the referenced file."""
        if self.reference:
            return self.to_polars().to_dicts()
        kept = [(value, message) for message in self.messages if (value := message.value()) is not None]
        values, own = [value for value, _ in kept], [headers.read(message) for _, message in kept]
        if self._decoder is None:
            if any(map(needs_registry, values, own)):
                raise RegistryError(f"batch {self.id} is in a schema registry's format: set `schema_registry`")
            return [json.loads(value) for value in values]
        texts = self._decoder.to_json(self.id.partition(":")[0], values, own)
        if cause := next((text for text in texts if isinstance(text, str)), None):
            raise InputError(f"a record of batch {self.id} cannot be decoded: {cause}")
        return [json.loads(text) for text in texts]

    def to_polars(self) -> "polars.DataFrame":
        import polars

        if self.reference:
            return self.reference.read(self._locations)
        return polars.DataFrame(self.records, infer_schema_length=None)

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return self.to_polars().to_pandas() if self.reference else pandas.DataFrame(self.records)

    def succeeded(self) -> None:
        """Report success and commit."""
        self._end("succeeded")

    def failed(self, cause: str | BaseException | None = None) -> None:
        """Report that this data broke the task, and commit: a second try would break it again."""
        self._end("failed", cause)

    def infrastructure_failure(self, cause: str | BaseException | None = None) -> None:
        """Report a failure that says nothing about the data. The batch is delivered again."""
        self._end("infrastructure_failure", cause)

    def __len__(self) -> int:
        return len(self.messages)

    def __repr__(self) -> str:
        return f"<Batch {self.id} of {len(self)} records>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if self._settled:
            return
        if error is None:
            self.succeeded()
        elif isinstance(error, self._infrastructure_errors):
            self.infrastructure_failure(error)
        elif isinstance(error, Exception):
            self.failed(error)
        else:
            self._end("interrupted")

    def _end(self, ending: Ending, cause: str | BaseException | None = None) -> None:
        # Set first: if reporting raises inside the block, that must not be reported as the task's failure.
        self._settled = True
        detail = f"{type(cause).__name__}: {cause}" if isinstance(cause, BaseException) else cause
        self._settle(ending, detail.encode(errors="replace").decode()[:2000] if detail else None)
