import pytest

from prismadv.evidence.task import load_task

NEIGHBOURS = dict.fromkeys(["config.py", "payroll/settings.py", "acme/acme/__init__.py", "tools/keys.py"], "")


def taken(file, **options):
    return {module.file for module in load_task(file, **options).modules}


@pytest.mark.parametrize("marker", ["pyproject.toml", "setup.py", "requirements.txt", "Pipfile", ".gitignore"])
def test_without_a_repository_imports_stop_at_the_project(tree, marker):
    code = "import config, acme, payroll.settings, db"
    file = tree({"mine/bin/c.py": code, "mine/db.py": "", f"mine/{marker}": ""} | NEIGHBOURS)
    assert taken(file) == {"db.py"}
    assert "config.py" in taken(file, root=file.parents[2])
    tree({".git/HEAD": ""})
    assert "config.py" in taken(file)


@pytest.mark.parametrize("module", ["shared/log.py", "common/src/common/log.py", "shop_common/log.py"])
def test_common_code_beside_a_service_is_taken_and_opens_nothing_else(tree, module):
    top = module.partition("/")[0]
    package = module.replace("log", "__init__")
    code = f"import {top}.log, config\nHOST = 'payroll.settings'"
    file = tree({"services/a/c.py": code, "services/a/pyproject.toml": "", module: "", package: ""} | NEIGHBOURS)
    assert taken(file) == {module, package}


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        ("sys.path.append('../tools')", {"tools/keys.py"}),
        ("sys.path.insert(0, os.path.join(os.path.dirname(__file__), '..', 'tools'))", {"tools/keys.py"}),
        ("sys.path.append(dirname(dirname(abspath(__file__))))", {"config.py"}),
        ("TOP = Path(__file__).resolve().parents[1]\nsys.path.insert(0, str(TOP))", {"config.py"}),
        ("sys.path.append(\n    str(Path(__file__).parent.parent)\n)", {"config.py"}),
        ("sys.path.append(os.path.dirname(__file__))", set()),
        ("# sys.path.append('..')", set()),
    ],
)
def test_a_folder_on_the_path_is_reached(tree, setup, expected):
    assert taken(tree({"mine/c.py": f"{setup}\nimport config, keys", "mine/Pipfile": ""} | NEIGHBOURS)) == expected


def test_a_project_may_import_itself_by_its_folders_name(tree):
    file = tree({"shop/c.py": "import shop.db, config", "shop/db.py": "", "shop/requirements.txt": ""} | NEIGHBOURS)
    assert taken(file) == {"shop/db.py"}


def test_a_loose_script_takes_nothing_from_a_project_beside_it(tree):
    assert taken(tree({"mine/c.py": "import acme", "acme/pyproject.toml": ""} | NEIGHBOURS)) == set()


def test_a_link_does_not_lead_out_of_the_project(tree):
    file = tree({"mine/c.py": "import db, shared.log", "mine/Pipfile": "", "shared/log.py": ""} | NEIGHBOURS)
    (file.parent / "db.py").symlink_to(file.parents[1] / "config.py")
    assert taken(file) == {"shared/log.py"}


@pytest.mark.parametrize("above", [{}, {".git/HEAD": ""}])
@pytest.mark.parametrize("other", ["acme", "shared", "mine/vendored"])
def test_another_repository_is_never_entered(tree, above, other):
    code = f"sys.path.append('..')\nimport {other.rpartition('/')[2]}.client"
    file = tree({"mine/c.py": code, f"{other}/client.py": ""} | above)
    assert taken(file)
    tree({f"{other}/.git": "gitdir: elsewhere"})
    assert taken(file) == taken(file, root=file.parents[1]) == set()


@pytest.mark.parametrize("text", ["HOST = 'payroll.settings'", "frame.describe(include=['config'])"])
def test_a_text_never_raises_the_root(tree, text):
    task = load_task(tree({"mine/c.py": text, ".git/HEAD": ""} | NEIGHBOURS))
    assert (task.path, task.modules) == ("c.py", ())
