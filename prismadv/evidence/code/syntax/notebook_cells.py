"""Turn a notebook's cell into plain Python."""

import re

from prismadv.evidence.code.syntax.scanning import scan, statements

_RUNS_PYTHON = {"time", "timeit", "capture", "prun", "python", "python3", "pyspark"}
_MAGIC = re.compile(r"(?P<indent>\s*)(?P<target>[\w, ]+=\s*)?(?:%(?P<name>\w+)|[!?])(?P<rest>.*)|\s*[\w.]+\?\??\s*")
_EXPORTED = re.compile(r"\s*# Databricks notebook source")
_NEXT_CELL = re.compile(r"(?m)^(# COMMAND -+[ \t]*)$")
RUN = "__run__"  # Stands for `%run`, and is given the path.


def from_export(code: str) -> str:
    """A notebook that was exported as a script has its magics in comments. Any other script stays as it is."""
    if not _EXPORTED.match(code):
        return code
    cells = _NEXT_CELL.split(code)
    for index, cell in enumerate(cells):
        if magic := re.search(r"(?m)^# MAGIC +%", cell):
            body = re.sub(r"(?m)^# MAGIC ?", "", cell[magic.start() :])
            cells[index] = cell[: magic.start()] + as_python(body.lstrip(" "), is_hosted=True)
    return "".join(cells)


def as_python(cell: str, is_hosted: bool = False) -> str:
    """A cell with Python in place of its magics and shell lines, line for line.

    In a hosted notebook one `%` speaks for the whole cell, and SQL runs on Spark. A magic alone on its line shows that.
    """
    lines = cell.split("\n")
    if run := re.match(r"""(\s*)%run\s+(?:-i\s+)?(?:"([^"\n]+)"|([^\s"]+))""", cell):
        _, end, after = cell[run.end() :].partition("\n")
        return f"{run[1]}{RUN}({run[2] or run[3]!r}){end}" + as_python(re.sub(r"(?m)^\s*?\$.*", "", after))
    hosted = re.match(r"\s*%([\w-]+) *" if is_hosted else r"\s*%(sql|python|md|sh|scala) *(?=\n)", cell)
    if magic := hosted or re.match(r"\s*%%(\w+).*\n?", cell):
        padding, body = "\n" * magic[0].count("\n"), cell[magic.end() :]
        if magic[1] in _RUNS_PYTHON:
            return padding + as_python(body)
        query = _query(body, "spark" if hosted else "duckdb")
        calls = {"sql": query, "scala": f"{RUN}('Scala code')", "r": f"{RUN}('R code')"}
        return padding + calls.get(magic[1], "") + "\n" * body.count("\n")
    continued = False
    for index, line in enumerate(lines):
        if continued:
            lines[index], continued = "", line.endswith("\\")
        elif (found := _MAGIC.fullmatch(line)) and _starts_statement("\n".join(lines[:index])):
            name, rest = found["name"], (found["rest"] or "").strip()
            known = {"sql": _query(rest), "time": rest, "run": f"{RUN}({rest.partition(' ')[0]!r})"}
            statement = known.get(name, "object()")
            lines[index], continued = (found["indent"] or "") + (found["target"] or "") + statement, line.endswith("\\")
    return "\n".join(lines)


def _query(text: str, engine: str = "duckdb") -> str:
    return f"display({engine}.sql({text!r}))"


def _starts_statement(before: str) -> bool:
    scanned = scan(before)
    return len(scanned.open_quote) < 3 and not statements(scanned.masked)[1] and not before.endswith("\\")
