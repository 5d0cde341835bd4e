"""Run a task on a batch by the user's command, in a scratch folder and under limits. This is no sandbox."""

import json
import os
import re
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Literal, NamedTuple, Self

from prismadv.errors import TaskError
from prismadv.evidence.probing.inputs import NamedSample, place
from prismadv.evidence.probing.task_files import OWN, Layout
from prismadv.evidence.task import Task

_SERVER = str(Path(__file__).with_name("fork_server.py"))
_PYTHON = re.compile(r"python[0-9.]*")
_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
_WARNING = re.compile(r"^(?:(.+?):(\d+): (\w*Warning: .*)|(.*\b(?:WARN|WARNING|ERROR)\b.*))$", re.MULTILINE)
_EXCEPTION = re.compile(r"^Traceback \(most recent call last\):\n(?:[ \t].*\n)+(.+)", re.MULTILINE)
_FRAME = re.compile(r'File "(.+?)", line (\d+)')
_RELATIVE_IMPORT = re.compile(r"(?m)^\s*from\s+\.")
_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS", "PYTHONDONTWRITEBYTECODE"), "1"
) | {"PYTHONHASHSEED": "0", "NO_COLOR": "1"}
_MAX_FILES = 200
_GRACE_SECONDS = 10

Batch = Path | bytes | Mapping[str, Path | bytes]


@dataclass(frozen=True)
class Limits:
    seconds: float = 60
    memory_bytes: int = 4 * 2**30
    output_bytes: int = 64 * 2**20  # For each file written, and for all that is read back.


class Remark(NamedTuple):
    text: str
    line: int | None


@dataclass(frozen=True)
class Run:
    status: Literal["succeeded", "crashed", "timed_out"]
    seconds: float = 0
    exception: str = ""
    line: int | None = None  # The task's own last line in the traceback.
    warnings: tuple[Remark, ...] = ()
    stdout: str = ""
    files: Mapping[str, bytes] = field(default_factory=dict)
    reached: frozenset[int] = frozenset()  # The task's lines that ran, if a warm run was traced.
    reached_in: Mapping[str, frozenset[int]] = field(default_factory=dict)  # The same for each of its modules.
    module_line: tuple[str, int] | None = None  # Where it crashed, if that was in one of its modules.


class TaskRunner:
    """`run` may be called from the `width` threads of `pool`. A Python task is run from a fork server, if `warm`."""

    def __init__(
        self,
        command: str,
        task_file: Path,
        batch_name: str,
        limits: Limits | None = None,
        warm: bool = True,
        task: Task | None = None,
        tables: Sequence[NamedSample] = (),
    ) -> None:
        """Given the `task` that was loaded from the file, its package can be imported and its modules are cited.

        Of several `tables`, the batch takes the place of the one with its name, and the others stand beside it.
        """
        self._tables = tables
        self._task = str(task_file.absolute())
        self._batch_name = Path(batch_name).name
        self._limits = limits or Limits()
        program, *rest = split_command(command, self._task)
        if not any(name in command for name in ("{batch}", "{input}", *(f"{{{t.name}}}" for t in tables))):
            raise TaskError(f"the command {command!r} gives the task no batch: put {{batch}} or {{input}} in it")
        is_python = _PYTHON.fullmatch(Path(program).name) is not None
        self._layout = Layout.of(task_file, task)
        imported = [str(folder) for folder in self._layout.folders if task and (task.folder or "-m" in rest)]
        if task and is_python and rest[:1] == ["{task}"] and self._layout.module and _RELATIVE_IMPORT.search(task.code):
            rest[:1] = ["-m", self._layout.module]  # As a script it could not import its neighbours.
        self._arguments = [program, *rest]
        as_module = rest[:1] == ["-m"] and self._layout.is_run_by("".join(rest[1:2]))
        self.is_warm = warm and is_python and (rest[:1] == ["{task}"] or as_module)
        self._environment = os.environ | _ENVIRONMENT
        if imported:
            self._environment["PYTHONPATH"] = os.pathsep.join(filter(None, [*imported, os.environ.get("PYTHONPATH")]))
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.width = min(2, cores)

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="prismadv-", ignore_cleanup_errors=True)
        start = [sys.executable, "-IS", _SERVER]
        if self.is_warm:
            how = "module" if self._arguments[1] == "-m" else "script"
            start = [self._arguments[0], _SERVER, how, *self._layout.files]
        self._servers = [_Server(start, self._scratch.name, self._environment) for _ in range(self.width)]
        self._idle: SimpleQueue[_Server] = SimpleQueue()
        for server in self._servers:
            self._idle.put(server)
        self.pool = ThreadPoolExecutor(self.width)
        return self

    def __exit__(self, *_: object) -> None:
        for server in self._servers:
            server.is_closed = True
            server.stop()
        self.pool.shutdown(cancel_futures=True)  # Only now, so that an interrupt need not wait for runs.
        self._scratch.cleanup()

    def run(self, batch: Batch, seconds: float | None = None, trace: bool = False) -> Run:
        """The task gets a copy, so the batch itself is safe from it. A mapping has the tables that differ."""
        server = self._idle.get()
        try:
            with tempfile.TemporaryDirectory(dir=self._scratch.name, ignore_cleanup_errors=True) as folder:
                return self._run(server, Path(folder), batch, max(seconds or self._limits.seconds, 0.01), trace)
        except OSError as error:
            raise TaskError(f"cannot run the task: {error}") from error
        finally:
            self._idle.put(server)

    def _run(self, server: "_Server", root: Path, batch: Batch, seconds: float, trace: bool) -> Run:
        work = root / "work"
        for folder in (work / "input", work / "output"):
            folder.mkdir(parents=True)
        changed = batch if isinstance(batch, Mapping) else {}
        contents = {table.file: changed.get(table.name, table.path) for table in self._tables}
        contents |= {} if isinstance(batch, Mapping) else {self._batch_name: batch}
        copies = [place(content, work / "input" / file) for file, content in contents.items()]
        places: dict[str, object] = {table.name: work / "input" / table.file for table in self._tables}
        places |= {"task": self._task, "batch": copies[0], "input": work / "input", "output": work / "output"}
        request = {
            "arguments": [_PLACEHOLDER.sub(lambda m: str(places.get(m[1], m[0])), word) for word in self._arguments],
            "root": str(root),
            "trace": str(root / "trace") if trace else None,
            "seconds": seconds,
            "memory": self._limits.memory_bytes,
            "file": self._limits.output_bytes,
        }
        answer, took = server.ask(request, seconds)
        if answer["timed_out"]:
            return Run("timed_out", took, f"it did not finish in {seconds:.3g} s")

        def read(file: Path) -> bytes:
            # The scratch folder's name differs from run to run, and must not look like a change.
            content = file.read_bytes() if file.is_file() else b""
            return content.replace(bytes(root), b"/" + b"_" * (len(bytes(root)) - 1))

        stdout, stderr = (read(root / name).decode(errors="replace") for name in ("stdout", "stderr"))
        warnings = tuple(
            Remark(text or logged, int(line) if self._layout.name_of(file) == OWN else None)
            for file, line, text, logged in _WARNING.findall(stderr[: 2**16])
        )
        if answer["code"]:
            frames = [(self._layout.name_of(file), int(line)) for file, line in _FRAME.findall(stderr[-(2**16) :])]
            ours = [(file, line) for file, line in frames if file is not None]
            line = next((line for file, line in reversed(ours) if file == OWN), None)
            deepest = ours[-1] if ours and ours[-1][0] != OWN else None
            exception = _cause(stderr[-(2**16) :], answer["code"])
            return Run("crashed", took, exception, line, warnings, stdout, module_line=deepest)
        files = {str(file.relative_to(work)): read(file) for file in self._written(work, copies)}
        traced = json.loads(read(root / "trace") or b"{}")
        lines = {self._layout.files[file]: frozenset(numbers) for file, numbers in traced.items()}
        own = lines.pop(OWN, frozenset())
        return Run("succeeded", took, warnings=warnings, stdout=stdout, files=files, reached=own, reached_in=lines)

    def _written(self, work: Path, inputs: Sequence[Path]) -> list[Path]:
        files, room = [], self._limits.output_bytes
        for file in sorted(work.rglob("*")):
            is_output = file.is_file() and not file.is_symlink() and not any(map(file.is_relative_to, inputs))
            if is_output and file.stat().st_size <= room:
                room -= file.stat().st_size
                files.append(file)
        return files[:_MAX_FILES]


@dataclass
class _Server:
    """One fork server, started when first needed and again if a run took it down."""

    _command: list[str]
    _folder: str
    _environment: Mapping[str, str]
    _process: subprocess.Popen[bytes] | None = None
    is_closed: bool = False

    def ask(self, request: Mapping[str, object], seconds: float) -> tuple[dict[str, Any], float]:
        started = time.monotonic()
        try:
            if self._process is None and not self.is_closed:
                self._process = subprocess.Popen(
                    self._command,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    cwd=self._folder,
                    env=self._environment,
                    start_new_session=True,
                )
                self._exchange(b"", seconds + _GRACE_SECONDS)
                started = time.monotonic()
            answer = self._exchange(json.dumps(request).encode() + b"\n", seconds + _GRACE_SECONDS)
        except (TimeoutError, BrokenPipeError, ValueError) as error:
            self.stop()
            answer = {"code": 1, "timed_out": isinstance(error, TimeoutError)}
        return answer, time.monotonic() - started

    def _exchange(self, request: bytes, seconds: float) -> dict[str, Any]:
        process = self._process
        if process is None or process.stdin is None or process.stdout is None:
            raise BrokenPipeError
        process.stdin.write(request)
        if not select.select([process.stdout], [], [], seconds)[0]:
            raise TimeoutError
        return dict(json.loads(process.stdout.readline()))

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with process:
                process.terminate()  # It ends its run first.
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
                process.kill()


def split_command(command: str, task: str) -> list[str]:
    if os.name != "posix":
        raise TaskError("running a task needs Linux or macOS")
    try:
        program, *rest = shlex.split(command) or [""]
    except ValueError as error:
        raise TaskError(f"cannot read the command {command!r}: {error}") from error
    found = shutil.which(program.replace("{task}", task))
    if found is None:
        raise TaskError(f"cannot run the command {command!r}: there is no program {program!r}")
    # Not resolved: a virtual environment's interpreter is a link.
    return [str(Path(found).absolute()), *rest]


def _cause(stderr: str, code: int) -> str:
    ending = f"signal {-code}" if code < 0 else f"exit status {code}"
    said: list[str] = _EXCEPTION.findall(stderr) or stderr.strip().splitlines() or [ending]
    return said[-1].strip()
