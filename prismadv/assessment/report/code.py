"""The task's code as the page lists it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from prismadv.errors import TaskError, or_none
from prismadv.evidence.notebooks import code_cells
from prismadv.evidence.task import Task, load_task
from prismadv.suites.suite import CodeLine, Suite

_TASK_ENDINGS = (".py", ".sql", ".ipynb")
_CITED_CHARACTERS = 300
_MAX_FILES_TRIED = 20
_OTHER_CODE = "is not the code that the suite was derived from, or had another --root or --entry then"


class Line(NamedTuple):
    anchor: str
    number: int
    text: str


class Listing(NamedTuple):
    file: str
    whole: bool
    lines: list[Line]


class Code(NamedTuple):
    listings: list[Listing]
    anchors: dict[CodeLine, str]  # Where each line that the suite cites is listed.


def line_anchor(listing: int, number: int) -> str:
    return f"line-{listing}-{number}"


def find_task(
    suite: Suite, folder: Path, stated: Path | None, root: str | None = None, entries: Sequence[str] = ()
) -> tuple[Task | None, list[str]]:
    """The stated task, or else the one in the suite's folder from which it was derived; and any warning."""
    if stated is not None:
        task = load_task(stated, suite.task, root, entries, probed=True)
        if suite.code_version is None or task.has_version(suite.code_version):
            return task, []
        return task, [f"{task.file} {_OTHER_CODE}. Only unchanged lines are linked."]
    cited = (re.sub(r":cell \d+$", "", line.file) for assumption in suite.assumptions for line in assumption.lines)
    names = dict.fromkeys(
        [*(suite.task + ending for ending in _TASK_ENDINGS), *(file.rpartition("/")[2] for file in cited)]
    )
    # A suite may come from anyone, so it can name no file outside its own folder.
    plain = [name for name in names if re.fullmatch(r"[^/\\:\0]+", name) and name.lower().endswith(_TASK_ENDINGS)]
    changed = []
    for name in plain[:_MAX_FILES_TRIED] if suite.code_version else ():
        if (found := or_none(TaskError, load_task, folder / name, suite.task, root, entries)) is None:
            continue
        if found.has_version(suite.code_version):
            return found, []
        changed.append(f"{name} {_OTHER_CODE}. Only the cited lines are shown.")
    return None, changed[:1]


def list_code(suite: Suite, task: Task | None) -> Code:
    """The task's files, then the cited lines that are not in them."""
    files = {} if task is None else _files(task)
    listings = [
        Listing(file, True, [Line(line_anchor(index, number), number, text) for number, text in enumerate(lines, 1)])
        for index, (file, lines) in enumerate(files.items())
    ]
    listed = {(listing.file, line.number): line for listing in listings for line in listing.lines}
    # The file may have been renamed since, which leaves its version as it was.
    unchanged = task is not None and task.has_version(suite.code_version)
    anchors: dict[CodeLine, str] = {}
    excerpts: defaultdict[str, list[Line]] = defaultdict(list)
    for cited in dict.fromkeys(line for assumption in suite.assumptions for line in assumption.lines):
        line = listed.get((cited.file, cited.line))
        if line is None and task is not None and unchanged:
            line = listed.get((task.path, cited.line))
        if line is None or line.text.strip()[:_CITED_CHARACTERS] != cited.code.strip()[:_CITED_CHARACTERS]:
            line = Line(f"cited-{len(anchors)}", cited.line, cited.code)
            excerpts[cited.file].append(line)
        anchors[cited] = line.anchor
    listings += [Listing(file, False, sorted(lines, key=lambda line: line.number)) for file, lines in excerpts.items()]
    return Code(listings, anchors)


def _files(task: Task) -> dict[str, list[str]]:
    texts = {task.path: task.code}
    if task.file.lower().endswith(".ipynb"):
        texts = {f"{task.path}:cell {n}": cell for n, cell in enumerate(code_cells(task.file, task.code), 1) if cell}
    texts |= {module.file: module.code for module in task.modules}
    return {file: text.rstrip("\n").split("\n") for file, text in texts.items()}
