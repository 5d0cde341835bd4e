"""Child processes that can be killed at any moment, and never outlive their parent.

A message is a JSON object and a run of raw bytes. Nothing is pickled, since both carry what came from a topic.
"""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from threading import Thread
from typing import Any

from prismadv.errors import EngineError, raises

Message = dict[str, Any]

_SIZES = struct.Struct("!QQ")
_TICK_SECONDS = 0.1


class ChildError(EngineError):
    """The child has died or does not answer. The words are ours, so they hold no value."""


class OutOfTime(ChildError):
    """The child is still at work."""


class Child:
    """Runs a module that calls `answer_parent`. For one thread at a time, but any may kill it."""

    def __init__(self, module: str, environment: Mapping[str, str] | None = None) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                # -P keeps the working directory's modules from shadowing ours.
                [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**os.environ, **(environment or {})},
                start_new_session=True,
            )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(
        self, message: Message, seconds: float, body: bytes = b"", meanwhile: Callable[[], None] = lambda: None
    ) -> Message:
        """`meanwhile` is called ten times a second. After any exception the child is good only for `kill`."""
        deadline = time.monotonic() + seconds
        try:
            self._socket.settimeout(seconds)
            _send(self._socket, message, body)
            self._socket.settimeout(min(_TICK_SECONDS, seconds))
            while not self._has_answered():
                if time.monotonic() >= deadline:
                    raise TimeoutError
                meanwhile()
            self._socket.settimeout(seconds)
            return _receive(self._socket)[0]
        except TimeoutError:
            raise OutOfTime(f"took longer than {seconds:g} s") from None
        except (OSError, EOFError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            raise ChildError(f"ended with {_in_words(self._process.returncode)}") from None

    def kill(self) -> None:
        """With the processes that it has started."""
        if self.is_alive():
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._socket.close()
        if self._process.stdin:
            self._process.stdin.close()

    def _has_answered(self) -> bool:
        return not raises(TimeoutError, self._socket.recv, 1, socket.MSG_PEEK)


def answer_parent(answer: Callable[[Message, bytes], Message]) -> None:
    """The child's whole life."""
    # A supervisor may signal every process of the service. Dying of that would count as a failure.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    _die_with_parent()
    with socket.socket(fileno=int(sys.argv[1])) as parent, suppress(EOFError, ConnectionError):
        parent.set_inheritable(False)
        while True:
            _send(parent, answer(*_receive(parent)))


def _die_with_parent() -> None:
    """The parent never writes to our standard input, which closes when it dies."""
    # On Linux the signal that announces this ends the process, even while native code holds the GIL.
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, fcntl.fcntl(0, fcntl.F_GETFL) | os.O_ASYNC)

    def watch() -> None:
        os.read(0, 1)
        os._exit(0)

    Thread(target=watch, daemon=True).start()


def _send(peer: socket.socket, message: Message, body: bytes = b"") -> None:
    text = json.dumps(message).encode()
    peer.sendall(_SIZES.pack(len(text), len(body)) + text)
    if body:
        peer.sendall(body)


def _receive(peer: socket.socket) -> tuple[Message, bytes]:
    text_size, body_size = _SIZES.unpack(_read(peer, _SIZES.size))
    return json.loads(_read(peer, text_size)), _read(peer, body_size)


def _read(peer: socket.socket, size: int) -> bytes:
    parts = []
    while size:
        if not (part := peer.recv(size, socket.MSG_WAITALL)):
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def _in_words(status: int | None) -> str:
    if status is None:
        return "no answer"
    return f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"
