import json

import polars as pl
import pytest

from prismadv.documents import content_hash
from prismadv.errors import TaskError
from prismadv.evidence.code import check_syntax
from prismadv.evidence.task import MAX_CODE_BYTES, Task, load_task
from prismadv.generation import generate_suite
from prismadv.tables import as_table
from tests.support.generation import decision, with_first

KILNS = {"kiln": ["a", "b", "c"], "hours": [4, 9, 12]}
NEED = "np.log(df['hours'])"


def suite_of(task):
    suite = generate_suite(task, as_table(pl.DataFrame(KILNS)), without=["profile"])
    assert [decision(suite, with_first(KILNS, hours=hours)) for hours in (0, 1)] == ["reject", "pass"]
    return suite


def place(suite):
    line = next(a for a in suite.assumptions if "logarithm" in a.text).lines[0]
    return line.file, line.line


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder / next(iter(files))


@pytest.mark.parametrize(
    ("code", "line"),
    [
        (f"    x = '''\nat the margin\n'''\n    y = {NEED}", 4),
        (f"x = 1\n      y = {NEED}\n  z = 2", 2),
        (f"        x = 1\n    y = {NEED}", 2),
        (f"if len(df):\ny = {NEED}", 2),
        (f"    x = 1\nelse:\n    x = 2\ny = {NEED}", 4),
        (f"y = {NEED}\nreturn y", 1),
        (f"y = {NEED}\nprint(y, {{'a': [1,", 1),
        (f"y = {NEED}\nprint('cut", 1),
        (f"y = {NEED}\nfor x in", 1),
        (f"try:\n    y = {NEED}\n    if y:", 2),
        (f"  if mode == 'fast:\n    x = 1\n  ...and so on\n  y = {NEED}", 4),
    ],
)
def test_a_fragment_is_recovered_with_a_note(code, line):
    suite = suite_of(Task(name="t", file="t.py", code=code))
    assert place(suite) == ("t.py", line)
    assert "read as a fragment" in suite.notes[0]


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("def (:\n", 1),
        ("x = 1\ny = = 2\nz = 3", 2),
        ("x = 1\ny = f(1\nz = 3\nw = 4", 2),
        ("x = 'a\ny = 2", 1),
        ("x = 1\ny = )", 2),
    ],
)
def test_broken_code_is_an_error_that_names_the_line(code, line):
    with pytest.raises(TaskError, match=rf"t\.py does not parse: .*\(line {line}\)"):
        check_syntax(Task(name="t", file="t.py", code=code))


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ('print(f"{np.log(df["hours"])!r:>{len("ab")}} {f"{"\\n".join("ab")}"}")', 1),
        (f'print(f"{{\n  1  # one\n}}" "more")\ny = {NEED}', 4),
        (f'print(t"{{{NEED}=}}")', 1),
        (f"type Pair[T] = tuple[T, T]\ntype Hours = int\ny = {NEED}", 3),
        (f"class Box[T: list[int]]: pass\ndef run[\n  T = int,\n](df):\n    return {NEED}", 5),
        (f"try:\n    x = 1\nexcept KeyError, ValueError:\n    x = 2\ny = {NEED}", 5),
    ],
)
def test_newer_syntax_is_read_with_its_lines(code, line):
    suite = suite_of(Task(name="t", file="t.py", code=code))
    assert place(suite) == ("t.py", line)
    assert not any("fragment" in note for note in suite.notes)


def notebook(*cells, output=""):
    code = [{"cell_type": "code", "source": cell, "outputs": [{"text": output}]} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": ["# Kilns"]}, *code], "nbformat": 4})


def test_a_notebook_is_cited_by_cell_and_travels_without_outputs(tmp_path):
    cells = [
        "%matplotlib inline\n!pip install \\\n  numpy\nfiles = !ls\nnp.log?",
        "%%bash\nls -l",
        "to do: tidy up this",
    ]
    cells.append(f"%%time\nx = (5\n  %len('ab'))\n%time y = {NEED}")
    task = load_task(write(tmp_path, {"t.ipynb": notebook(*cells, output="private" * MAX_CODE_BYTES)}))
    assert "private" not in task.code
    suite = suite_of(task)
    assert place(suite) == ("t.ipynb:cell 5", 4)
    assert [note.split(" does not")[0] for note in suite.notes if "left out" in note] == ["t.ipynb:cell 4"]


def test_a_notebook_s_sql_cell_is_read(tmp_path):
    suite_of(load_task(write(tmp_path, {"t.ipynb": notebook("%%sql\nSELECT ln(hours)\nFROM kilns")})))


@pytest.mark.parametrize("text", ["", "[]", '{"cells": [1]}', '{"worksheets": []}'])
def test_a_file_that_is_no_notebook_is_an_error(text, tmp_path):
    with pytest.raises(TaskError, match="not a Jupyter notebook"):
        load_task(write(tmp_path, {"t.ipynb": text}))


@pytest.mark.parametrize(
    "use", ["from firing.steps import (\n  fire,\n)\nfire(df)", "import os, firing.steps\nfiring.steps.fire(df)"]
)
def test_local_imports_travel_with_the_task_and_count_in_its_version(use, tmp_path):
    files = {
        "t.py": f"import pandas as pd\ndf = pd.read_csv('x')\n{use}",
        "firing/steps.py": "from .maths import scale\nimport t\ndef fire(df):\n    return scale(df['hours'])",
        "firing/maths.py": "import numpy as np\nfrom . import steps\ndef scale(x):\n    return np.log(x)",
        "unused.py": "",
    }
    task = load_task(write(tmp_path, files))
    assert [module.file for module in task.modules] == ["firing/steps.py", "firing/maths.py"]
    assert place(suite_of(Task.model_validate_json(task.model_dump_json()))) == ("firing/maths.py", 4)
    write(tmp_path, {"firing/maths.py": "scale = abs"})
    assert load_task(tmp_path / "t.py").code_version != task.code_version


def test_a_query_file_travels_with_the_task(tmp_path):
    files = {"t.py": "with open('q.sql') as f:\n    duckdb.sql(f.read())", "q.sql": "SELECT ln(hours) FROM kilns"}
    suite_of(load_task(write(tmp_path, files)))


def test_modules_that_are_too_large_broken_or_elsewhere_are_left_out(tmp_path):
    files = {"in/t.py": f"import big, bad, link\ny = {NEED}", "in/big.py": "#" * MAX_CODE_BYTES, "in/bad.py": "def (:"}
    path = write(tmp_path, files | {"outside.py": ""})
    (tmp_path / "in/link.py").symlink_to(tmp_path / "outside.py")
    task = load_task(path)
    assert [module.file for module in task.modules] == ["bad.py"]
    assert [note.split()[0] for note in suite_of(task).notes if "left out" in note] == ["bad.py", "big.py"]


def test_a_task_without_modules_is_versioned_by_its_code():
    assert Task(name="t", file="t.py", code="x = 1").code_version == content_hash("x = 1")
