"""Doing something again and again: until a time is up, or now and then."""

import time
from collections.abc import Callable, Iterator


def ticks(seconds: float, pause: float) -> Iterator[None]:
    """The turns of a loop that waits for something: one at once, and one after each pause until the time is up."""
    deadline = time.monotonic() + seconds
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        yield


class Every:
    """Call it as often as you like: it runs `action` if so many seconds have passed since that last returned."""

    def __init__(self, seconds: float, action: Callable[[], object], at_once: bool = True) -> None:
        self.due = 0.0 if at_once else time.monotonic() + seconds
        self._seconds, self._action = seconds, action

    def __call__(self) -> None:
        if time.monotonic() >= self.due:
            self._action()
            self.due = time.monotonic() + self._seconds
