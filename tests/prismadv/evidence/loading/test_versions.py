import pytest

from prismadv.documents import content_hash
from prismadv.evidence.task import load_task

CODE = "from .helper import x\n"


@pytest.mark.parametrize("package", [None, "", '"""Orders."""\nX = 1\n'])
def test_the_same_files_keep_the_version_of_the_first_release_under_any_root(tree, package):
    file = tree({"a/pkg/c.py": CODE, "a/pkg/helper.py": "x = 1"})
    if package is not None:
        tree({"a/pkg/__init__.py": package})
    versions = {load_task(file, root=root).code_version for root in (None, *file.parents[:3])}
    assert versions == {content_hash([CODE, {"helper.py": "x = 1"}])}


@pytest.mark.parametrize("package", ["LIMIT = {}", "setup({})", "os.environ['A'] = '{}'", "def broken({}"])
def test_a_package_that_may_bear_on_the_task_counts(tree, package):
    files = {"pkg/c.py": CODE, "pkg/helper.py": "from . import LIMIT"}
    assert len({load_task(tree(files | {"pkg/__init__.py": package.format(n)})).code_version for n in (1, 2)}) == 2


def test_a_module_above_the_task_counts(tree):
    assert len({load_task(tree({"a/c.py": "import db", "db.py": f"x = {n}"})).code_version for n in (1, 2)}) == 2
