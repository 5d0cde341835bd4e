"""Each fragile task has a robust twin, and only the fragile one may block."""

import pytest

from tests.support.generation import decision, suite_for, with_first

PARCELS = {
    "code": ["p-1", "p-2", "p-3", "p-4"],
    "kg": [1.5, 2.0, 0.4, 9.0],
    "zone": ["north", "south", "north", "south"],
    "note": ["a", None, "b", "c"],
}
HEAD = "import math\nimport numpy as np\nimport pandas as pd\ndf = pd.read_csv('in.csv')\n"
ZONES = "{'north': 1, 'south': 2}"

TWINS = [
    ("df['x'] = np.log(df['kg'])", "df['x'] = np.log(df['kg'].clip(lower=0.1))", {"kg": 0.0}),
    ("df['x'] = np.sqrt(df['kg'])", "df['x'] = np.sqrt(df['kg'].abs())", {"kg": -1.0}),
    ("df['x'] = 5 / df['kg']", "df = df[df['kg'] > 0]\ndf['x'] = 5 / df['kg']", {"kg": 0.0}),
    ("df['x'] = df['kg'].astype(int)", "df['x'] = df['kg'].fillna(0).astype(int)", {"kg": None}),
    (
        f"df['x'] = [{ZONES}[z] for z in df['zone']]",
        f"df['x'] = [{ZONES}.get(z, 0) for z in df['zone']]",
        {"zone": "w"},
    ),
    ("df = df.set_index('code', verify_integrity=True)", "df = df.drop_duplicates('code')", {"code": "p-2"}),
    (
        "for row in df.to_dict('records'):\n  print(math.log(row['kg']))",
        "for row in df.to_dict('records'):\n  try: print(math.log(row['kg']))\n  except ValueError: pass",
        {"kg": -2.0},
    ),
    (
        "print([int(code.split('-', 1)[1]) for code in df['code']])",
        "print([int(code.rsplit('-', 1)[1]) for code in df['code']])",
        {"code": "p-x-1"},
    ),
    (
        "for code in df['code']:\n  head, number = code.rsplit('-', 1)\n  print(int(number))",
        "for code in df['code']:\n  head, number = code.rsplit('-', 1)\n  print(head)",
        {"code": "p-1-x"},
    ),
]


@pytest.mark.parametrize(("fragile", "robust", "fault"), TWINS)
def test_only_the_fragile_twin_blocks(fragile, robust, fault):
    suites = [suite_for(f"{HEAD}{body}\ndf.to_csv('out.csv')", PARCELS) for body in (fragile, robust)]
    assert [decision(suite, PARCELS) for suite in suites] == ["pass", "pass"]
    assert [decision(suite, with_first(PARCELS, **fault)) for suite in suites] == ["reject", "pass"]


def test_only_the_columns_that_the_task_reads_must_be_there_and_typed():
    suite = suite_for(HEAD + "print(df['kg'] * 2)", PARCELS)
    assert decision(suite, {"kg": PARCELS["kg"]}) == "pass"
    assert decision(suite, {"code": PARCELS["code"]}) == "reject"
    assert decision(suite, {"kg": ["1.5", "heavy"]}) == "reject"


def test_every_constraint_links_to_an_assumption_and_its_line():
    suite = suite_for(HEAD + "weight = df['kg']\nprint(np.log(weight))", PARCELS)
    assert all(assumption.lines for constraint in suite.constraints for assumption in suite.assumptions_of(constraint))
    [logarithm] = [
        assumption for assumption in suite.assumptions if "logarithm" in assumption.text and ">" in assumption.text
    ]
    assert (logarithm.lines[0].line, logarithm.lines[0].code) == (6, "print(np.log(weight))")


def test_an_all_null_column_gets_no_range():
    suite = suite_for(HEAD + "print(df['id'] + df['rebate'].fillna(0))", {"id": [1, 2], "rebate": [None, None]})
    assert {c.metric.kind for c in suite.constraints if "rebate" in c.columns} <= {"presence", "type"}
    assert decision(suite, {"id": [1, 2], "rebate": [-5.0, 1e9]}) == "pass"


@pytest.mark.parametrize(
    ("offset", "expected"), [("Z", "pass"), ("-0530", "pass"), ("+02:00", "pass"), ("", "reject"), (" CET", "reject")]
)
def test_a_time_needs_its_offset_in_any_spelling_that_strptime_takes(offset, expected):
    code = "from datetime import datetime\nprint([datetime.strptime(at, '%Y-%m-%dT%H:%M:%S%z') for at in df['at']])"
    suite = suite_for(HEAD + code, {"at": ["2024-03-01T08:00:00+01:00", "2024-03-02T09:30:00+01:00"]})
    assert decision(suite, {"at": [f"2024-03-03T10:00:00{offset}"]}) == expected
