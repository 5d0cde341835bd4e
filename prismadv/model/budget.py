"""What a model was asked, and the budget that bounds it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from prismadv.model.settings import CallError

# answered, failed: a request was sent. cached, refused: none was. malformed: a module could not read its answer.
CallResult = Literal["answered", "failed", "cached", "refused", "malformed"]


@dataclass(frozen=True)
class Call:
    module: str
    result: CallResult
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    cached: int = 0
    failures: int = 0
    refused: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def after(self, call: Call) -> "Usage":
        return Usage(
            self.calls + (call.result in ("answered", "failed")),
            self.cached + (call.result == "cached"),
            self.failures + (call.result in ("failed", "malformed")),
            self.refused + (call.result == "refused"),
            self.input_tokens + call.input_tokens,
            self.output_tokens + call.output_tokens,
        )

    def __str__(self) -> str:
        return (
            f"{self.calls:,} calls, {self.failures:,} failed, {self.cached:,} answered from the cache; "
            f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out"
        )


OnCall = Callable[[Call], None]


class Budget:
    def __init__(self, max_calls: int, on_call: OnCall | None = None) -> None:
        self.usage = Usage()
        self.left = self._max_calls = max_calls
        self.on_call = on_call
        self._lock = threading.Lock()

    def take(self, module: str) -> None:
        """Taken before a request is sent, so that concurrent ones cannot overdraw."""
        with self._lock:
            if self.left > 0:
                self.left -= 1
                return
        self.record(Call(module, "refused"))
        raise CallError(f"the budget of {self._max_calls} calls is spent")

    def record(self, call: Call) -> None:
        with self._lock:
            self.usage = self.usage.after(call)
        if self.on_call is not None:
            self.on_call(call)
