"""Runs the `console` blocks of a page in one shell, in a copy of examples/, and compares what they print."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from prismadv_services.local_broker import LocalBroker

ROOT = Path(__file__).parents[2]
BREAK = "-- next command --\n"
# A command goes on after a backslash, and through a here-document that ends in EOF.
STEP = re.compile(r"^\$ ([^\n]*<<'EOF'\n.*?^EOF|(?:[^\n]*\\\n)*[^\n]*)\n(.*?)(?=^\$ |\Z)", re.DOTALL | re.MULTILINE)


class Step(NamedTuple):
    command: str
    shown: str = ""

    def check(self, printed):
        """All of the output must be as shown, where `...` stands for anything, and a line of it for any lines."""
        pattern = ".*".join(map(re.escape, re.split(r"^ *\.\.\.\n|\.\.\.", self.shown, flags=re.MULTILINE)))
        problem = f"$ {self.command}\n{printed}\nbut the page shows:\n{self.shown}"
        assert re.fullmatch(pattern, printed, re.DOTALL), problem
        assert not any(sign in printed and sign not in self.shown for sign in ("Traceback", "Usage:")), problem


def blocks(page, language=r"[\w-]*"):
    """The fenced blocks of a page, which is named from the repository's root."""
    fenced = re.findall(r"^```([\w-]*)\n(.*?)^```$", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [text for name, text in fenced if re.fullmatch(language, name)]


def steps(page, language="console"):
    """A page marks as `shell-session` a side trip, which a later page does not carry on from."""
    found = [Step(*step) for block in blocks(page, language) for step in STEP.findall(block)]
    assert found, f"{page} has no {language} block"
    return found


def run(session, folder, seconds=240, **environment):
    """Check every step, end whatever they left running, and return what each printed."""
    shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True, ignore=_ignored())
    # The status is put back, so that the next step may be `echo $?`.
    script = "".join(f"{step.command}\n_status=$?; printf %s '{BREAK}'; (exit $_status)\n" for step in session)
    environment |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(folder)}
    with (folder / "output").open("w") as output:
        options = {"cwd": folder / "examples", "env": os.environ | environment, "start_new_session": True}
        shell = subprocess.Popen(
            ["bash", "-c", script], stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                shell.wait(seconds)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            shell.wait()
    *printed, rest = (folder / "output").read_text().split(BREAK)
    for step, text in zip(session[: len(printed)], printed, strict=True):
        step.check(text)
    assert len(printed) == len(session), f"this step never ended:\n$ {session[len(printed)].command}\n{rest}"
    return printed


def run_with_kafka(session, folder, **options):
    """On a broker of its own, since the pages use fixed names for topics and groups."""
    with LocalBroker(folder / "kafka") as broker:
        return run(session, folder, PRISMADV_BROKER=broker.address, **options)


def _ignored():
    """What a reader's own run or a consumer's build left in examples/."""
    lines = (ROOT / ".gitignore").read_text().split()
    return shutil.ignore_patterns(*(Path(line).name for line in lines if line.startswith("examples/")))
