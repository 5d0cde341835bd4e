"""Read a Jupyter notebook as one Python module."""

import json
import re

from prismadv.analysis.scanning import scan, statements
from prismadv.errors import TaskError

_RUNS_PYTHON = {"time", "timeit", "capture", "prun", "python", "python3", "pyspark"}
_MAGIC = re.compile(r"(?P<indent>\s*)(?P<target>[\w, ]+=\s*)?(?:%(?P<name>\w+)|[!?])(?P<rest>.*)|\s*[\w.]+\?\??\s*")


def code_cells(file: str, text: str) -> list[str]:
    """The source of every cell in order; that of a cell which is not code is empty."""
    try:
        cells = json.loads(text)["cells"]
        return ["".join(cell["source"]) if cell["cell_type"] == "code" else "" for cell in cells]
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise TaskError(f"{file} is not a Jupyter notebook of format 4") from error


def without_outputs(file: str, text: str) -> str:
    """Outputs hold the user's data and change with each run, so they are no part of the task."""
    cells = [
        {"cell_type": "code", "source": code.splitlines(keepends=True), "outputs": [], "execution_count": None}
        if code
        else {"cell_type": "markdown", "source": []}
        for code in code_cells(file, text)
    ]
    notebook = {"cells": [cell | {"metadata": {}} for cell in cells], "metadata": {}}
    return json.dumps(notebook | {"nbformat": 4, "nbformat_minor": 4}, indent=1)


def as_python(cell: str) -> str:
    """A cell with Python in place of its magics and shell lines, line for line."""
    lines = cell.split("\n")
    if magic := re.match(r"\s*%%(\w+).*\n?", cell):
        padding, body = "\n" * magic[0].count("\n"), cell[magic.end() :]
        if magic[1] in _RUNS_PYTHON:
            return padding + as_python(body)
        return padding + (_query(body) if magic[1] == "sql" else "") + "\n" * body.count("\n")
    continued = False
    for index, line in enumerate(lines):
        if continued:
            lines[index], continued = "", line.endswith("\\")
        elif (found := _MAGIC.fullmatch(line)) and _starts_statement("\n".join(lines[:index])):
            name, rest = found["name"], (found["rest"] or "").strip()
            statement = _query(rest) if name == "sql" else rest if name == "time" else "object()"
            lines[index], continued = (found["indent"] or "") + (found["target"] or "") + statement, line.endswith("\\")
    return "\n".join(lines)


def _query(text: str) -> str:
    return f"display(duckdb.sql({text!r}))"


def _starts_statement(before: str) -> bool:
    scanned = scan(before)
    return len(scanned.open_quote) < 3 and not statements(scanned.masked)[1] and not before.endswith("\\")
