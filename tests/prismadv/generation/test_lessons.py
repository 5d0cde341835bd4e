import polars as pl
import pytest

from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.generation.keep_edits import keep_edits
from prismadv.suites.constraints.constraint import Constraint, Lesson
from prismadv.tables import as_table
from tests.support.suites import holds

CODE = "def process(rows):\n    for row in rows:\n        print(1 / row['n'])\n        print(row['m'] + 1)\n"


def regenerate(code, previous=None):
    task = Task(name="task", file="task.py", code=code)
    fresh = generate_suite(task, as_table(pl.DataFrame({"n": [1, 2], "m": [3, 4]})))
    return keep_edits(fresh, previous, task) if previous else fresh


@pytest.fixture(scope="module")
def taught():
    suite = regenerate(CODE)
    one, two, three = [c for c in suite.constraints if c.columns == ("n",) and c.assumptions][:3]
    revised = {
        one: one.revised(severity="warning", lesson=Lesson(change="demoted")),
        two: two.revised(tolerance=0.5, lesson=Lesson(change="loosened")),
        three: three.revised(lesson=Lesson(change="promoted")),  # Demoted earlier, so it matches its stamp again.
    }
    added = Constraint(**holds("m < 100"), origin="outcomes", lesson=Lesson(change="added"))
    written = Constraint(**holds("m < 200"))
    return suite.revised(constraints=(*(revised.get(c, c) for c in suite.constraints), added, written))


def test_lessons_replace_what_they_were_made_from(taught):
    assert set(regenerate(CODE, taught).constraints) == set(taught.constraints)


@pytest.mark.parametrize(
    ("code", "kept"),
    [
        ("# moved\n" + CODE, {"demoted", "loosened", "promoted", "added"}),
        (CODE.replace("1 / row['n']", "2 * row['n']"), {"added"}),
        (CODE.replace("row['m']", "2"), {"demoted", "loosened", "promoted"}),
    ],
)
def test_a_lesson_ends_with_its_line_or_column_but_an_edit_stays(taught, code, kept):
    suite = regenerate(code, taught)
    assert {c.lesson.change for c in suite.constraints if c.lesson} == kept
    assert taught.constraints[-1] in suite.constraints
