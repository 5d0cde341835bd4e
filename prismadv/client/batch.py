"""One whole batch, as a task sees it."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

from confluent_kafka import Message

if TYPE_CHECKING:
    import pandas
    import polars

# "interrupted" is not an outcome: nothing is reported, and the batch comes again.
Ending = Literal["succeeded", "failed", "infrastructure_failure", "interrupted"]


class Batch:
    """Leaving `with batch:` reports the outcome, unless the block has done so. An exception always propagates."""

    def __init__(
        self,
        id: str,
        messages: Sequence[Message],
        settle: Callable[[Ending, str | None], None],
        infrastructure_errors: tuple[type[BaseException], ...],
    ) -> None:
        self.id = id
        self.messages = messages
        self._settle = settle
        self._infrastructure_errors = infrastructure_errors
        self._settled = False

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The decoded values, without tombstones."""
        return [json.loads(value) for message in self.messages if (value := message.value()) is not None]

    def to_polars(self) -> "polars.DataFrame":
        import polars

        return polars.DataFrame(self.records, infer_schema_length=None)

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.records)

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
