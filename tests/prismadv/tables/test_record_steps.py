"""The analysis, the profile and the views agree on what stands at a path."""

import json

import pytest

from prismadv.evidence.code import analyse
from prismadv.evidence.code.symbolic.places import Place
from prismadv.evidence.profile import RecordTree
from prismadv.evidence.task import load_task
from prismadv.predicates.paths import parse_path
from prismadv.tables import table_of_records
from prismadv.tables.record_steps import Nothing
from prismadv.tables.table import column_kinds

RECORD = {"a": [1, 2], "b": {"c": None}, "text": json.dumps({"n": 3}), "deep": "[" * 40 + "]" * 40}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("a[-2]", [1]),
        ("a[-5]", []),
        ("a[2]", []),
        ("a.c", []),
        ("b.c", [None]),
        ("b[0]", []),
        ("text.json().n", [3]),
        ("deep.json()", []),
    ],
)
def test_every_walker_finds_the_same_value(written, expected):
    path = parse_path(written)
    place, cells = Place(lambda: [RECORD]), table_of_records([RECORD]).root()
    for step in path.steps:
        place, cells = place / step, cells.down(step)
    for values in (place.values, cells.cells, [found.value for found in RecordTree([RECORD]).places(path)]):
        assert [value for value in values if not isinstance(value, Nothing)] == expected


def test_the_analysis_takes_column_kinds_in_place_of_a_sample(tmp_path):
    (tmp_path / "task.py").write_text("import pandas as pd\ndf = pd.read_csv('x.csv')\nassert (df['kg'] > 0).all()")
    task, sample = load_task(tmp_path / "task.py"), table_of_records([{"kg": 1, "name": "a"}])
    assert column_kinds(sample) == {"kg": "number", "name": "text"}
    flow = analyse(task, kinds=column_kinds(sample))
    assert list(flow.reads) == ["kg"]
    assert flow.needs == analyse(task, sample).needs != []
