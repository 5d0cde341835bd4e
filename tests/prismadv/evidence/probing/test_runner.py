import fcntl
import shlex
import sys

import pytest

from prismadv.errors import TaskError
from prismadv.evidence.probing.runner import Limits, TaskRunner

PYTHON = shlex.quote(sys.executable)
TASK = """\
import fcntl, os, sys, time, warnings
order, _, argument = open(sys.argv[1]).read().partition(" ")
if order == "crash":
    {}["key"]
if order == "hang":
    lock = open(argument, "w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    os.fork()
    time.sleep(600)
if order == "eat":
    bytearray(2**31)
if order == "flood":
    open("big", "wb").write(bytes(2**21))
warnings.warn("odd", RuntimeWarning)
print(os.path.basename(sys.argv[1]), sys.argv[3])
open("here.txt", "w").write(order)
left_open = open(os.path.join(sys.argv[2], "there.txt"), "w")
left_open.write("b")
"""


@pytest.fixture(params=[True, False], ids=["warm", "cold"])
def runner(request, tmp_path):
    task = tmp_path / "my task.py"
    task.write_text(TASK)
    command = f"{PYTHON} {{task}} {{batch}} {{output}} '$HOME; {{x}}'"
    limits = Limits(memory_bytes=2**30, output_bytes=2**20)
    with TaskRunner(command, task, "a {task}.csv", limits, warm=request.param) as runner:
        assert runner.is_warm == request.param
        yield runner


def test_a_run_gives_all_that_the_task_wrote(runner, tmp_path):
    (tmp_path / "batch").write_text("work")
    run = runner.run(tmp_path / "batch")
    assert (run.status, run.stdout) == ("succeeded", "a {task}.csv $HOME; {x}\n")
    assert run.files == {"here.txt": b"work", "output/there.txt": b"b"}
    assert run.warnings == (("RuntimeWarning: odd", 14),)


def test_a_crash_names_its_line_and_limits_hold(runner):
    run = runner.run(b"crash")
    assert (run.status, run.exception, run.line) == ("crashed", "KeyError: 'key'", 4)
    assert "File too large" in runner.run(b"flood").exception
    assert runner.run(b"eat").exception == "MemoryError"


def test_a_run_that_hangs_is_ended_with_its_children(runner, tmp_path):
    assert runner.run(f"hang {tmp_path / 'lock'}".encode(), seconds=0.4).status == "timed_out"
    with (tmp_path / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # A survivor would hold it.
    assert runner.run(b"work").status == "succeeded"


@pytest.mark.parametrize(
    ("command", "problem"),
    [("", "no program"), ("./nothing {batch}", "no program"), ("sh 'x", "quotation"), ("sh {task}", "no batch")],
)
def test_a_bad_command_is_refused(tmp_path, command, problem):
    with pytest.raises(TaskError, match=problem):
        TaskRunner(command, tmp_path / "task.py", "batch.csv")
