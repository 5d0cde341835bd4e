"""Start each run in a process group of its own, under limits. It reads one JSON request a line and answers each.

This is a script for the task's own interpreter, so it uses the standard library alone and syntax of Python 3.8.
Given a task's files, it imports that task's libraries once, and a run costs only a fork.
"""

from __future__ import annotations

import ast
import atexit
import contextlib
import functools
import gc
import importlib.util
import json
import os
import resource
import runpy
import signal
import sys
import sysconfig
import threading
import traceback
from pathlib import Path
from typing import Any


def preload(file: str) -> None:
    """Only installed libraries: the user's own modules may read the batch as they are imported."""
    homes = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    for node in ast.parse(Path(file).read_bytes()).body:
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        names += [node.module] if isinstance(node, ast.ImportFrom) and node.module and not node.level else []
        for name in names:
            with contextlib.suppress(Exception):  # The run itself reports it.
                spec = importlib.util.find_spec(name.partition(".")[0])
                if spec and spec.origin and spec.origin.startswith(homes):
                    importlib.import_module(name)


def run_task(arguments: list[str], files: list[str], trace_to: str | None) -> int:
    """`arguments` begin with a script, or with -m and a module."""
    reached: dict[str, set[int]] = {file: set() for file in files}
    real_path = functools.lru_cache(None)(os.path.realpath)

    def trace(frame: Any, _event: str, _argument: object) -> Any:
        lines = reached.get(real_path(frame.f_code.co_filename))
        if lines is None:
            return None
        lines.add(frame.f_lineno)
        return trace

    is_module = arguments[0] == "-m"
    sys.argv = arguments[is_module:]
    sys.settrace(trace if trace_to else None)
    status = 0
    try:
        if is_module:
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        if status:
            traceback.print_exc()
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.settrace(None)
    if trace_to:
        Path(trace_to).write_text(
            json.dumps({file: list(filter(None, lines)) for file, lines in reached.items() if lines})
        )
    # What an interpreter does on its way out, less the slow unloading of libraries.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(ValueError):
            stream.flush()
    return status


def become_run(request: dict[str, Any], files: list[str]) -> int:
    os.setpgid(0, 0)
    for number in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    os.chdir(Path(request["root"], "work"))
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(Path(request["root"], name), os.O_WRONLY | os.O_CREAT), descriptor)
    limits = {resource.RLIMIT_DATA: request["memory"], resource.RLIMIT_FSIZE: request["file"], resource.RLIMIT_CORE: 0}
    for kind, limit in limits.items():
        with contextlib.suppress(ValueError, OSError):  # A lower limit holds already.
            resource.setrlimit(kind, (limit, limit))
    if not files:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(request["arguments"][0], request["arguments"])
    return run_task(request["arguments"][1:], files, request["trace"])


def supervise(child: int, seconds: float) -> dict[str, Any]:
    signals = []

    def kill(number: int = 0, _frame: object = None) -> None:
        signals.append(number)
        with contextlib.suppress(OSError):
            os.killpg(child, signal.SIGKILL)

    with contextlib.suppress(OSError):  # Both sides set it, so that it is there before either goes on.
        os.setpgid(child, child)
    signal.signal(signal.SIGALRM, kill)
    signal.signal(signal.SIGTERM, kill)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    _, status = os.waitpid(child, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    kill()  # Whatever the run left behind.
    if signal.SIGTERM in signals:
        os._exit(1)
    code = os.WEXITSTATUS(status) if os.WIFEXITED(status) else -os.WTERMSIG(status)
    return {"code": code, "timed_out": signal.SIGALRM in signals and code != 0}


def serve(files: list[str], is_script: bool) -> None:
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    if is_script:
        sys.path.insert(0, str(Path(files[0]).parent))
    for file in files:
        with contextlib.suppress(SyntaxError, ValueError, OSError):
            preload(file)
    sys.stdout.flush()
    gc.freeze()
    answers.write("{}\n")
    for line in requests:
        request = json.loads(line)
        child = os.fork()
        if child == 0:
            status = 1
            try:
                requests.close()
                answers.close()
                status = become_run(request, files)
            except OSError as error:
                print(error, file=sys.stderr, flush=True)
            finally:
                os._exit(status)
        answers.write(json.dumps(supervise(child, request["seconds"])) + "\n")
    os._exit(0)


if __name__ == "__main__":
    # This folder's modules must not hide the task's.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]
    serve(sys.argv[2:], sys.argv[1:2] == ["script"])
