"""Turn a notebook's cell into plain Python."""

import re

from prismadv.analysis.scanning import scan, statements

_RUNS_PYTHON = {"time", "timeit", "capture", "prun", "python", "python3", "pyspark"}
_MAGIC = re.compile(r"(?P<indent>\s*)(?P<target>[\w, ]+=\s*)?(?:%(?P<name>\w+)|[!?])(?P<rest>.*)|\s*[\w.]+\?\??\s*")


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
