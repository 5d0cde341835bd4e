"""The programs that `make tools` installs."""

import shutil

import pytest


def tool(name) -> str:
    """The program's path. A missing one fails the test."""
    found = shutil.which(name)
    if found is None:
        pytest.fail(f"{name} was not found: run `make tools`, or put it on PATH", pytrace=False)
    return found
