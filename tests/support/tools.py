"""The programs that `make tools` installs."""

import os
import shutil
from pathlib import Path

import pytest

_INSTALLED = Path(__file__).parents[2] / ".venv" / "tools" / "bin"


def tool(name) -> str:
    """The program's path. A missing one fails the test."""
    found = shutil.which(name, path=os.pathsep.join([str(_INSTALLED), os.environ.get("PATH", os.defpath)]))
    if found is None:
        pytest.fail(f"{name} was not found: run `make tools`, or put it on PATH", pytrace=False)
    return found
