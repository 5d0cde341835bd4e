import json
from pathlib import Path

import pytest
from pydantic import ValidationError

from prismadv.documents import content_hash
from prismadv.errors import TaskError
from prismadv.evidence.loading.disk import Disk
from prismadv.evidence.loading.imports import resolve
from prismadv.evidence.loading.mentions import mentioned_modules
from prismadv.evidence.task import Task, load_task


@pytest.fixture
def write(tmp_path):
    """Writes a repository, and returns its first file."""

    def written(files):
        for name, text in files.items():
            (file := tmp_path / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        return tmp_path / "repo" / next(iter(files))

    (tmp_path / "repo/.git").mkdir(parents=True)
    return written


def files_of(task):
    return {module.file for module in task.modules}


# The repository; then the task's path and its modules, from the root.
LAYOUTS = {
    "flat": ({"a/t.py": "import db", "a/db.py": "", "db.py": ""}, "t.py db.py"),
    "a script in a package": ({"app/t.py": "import db", "app/db.py": "", "app/__init__.py": ""}, "t.py db.py"),
    "absolute": (
        {"x/app/jobs/t.py": "from app.db import save", "x/app/db.py": "", "x/app/__init__.py": ""},
        "app/jobs/t.py app/db.py app/__init__.py",
    ),
    "relative": (
        {"app/jobs/t.py": "from .. import db", "app/db.py": "", "app/__init__.py": ""},
        "app/jobs/t.py app/db.py app/__init__.py",
    ),
    "namespace": ({"x/app/t.py": "from app.store import db", "x/app/store/db.py": ""}, "app/t.py app/store/db.py"),
    "inside src": ({"src/app/t.py": "import app.db", "src/app/db.py": ""}, "app/t.py app/db.py"),
    "beside src": ({"bin/t.py": "import app.db", "src/app/db.py": ""}, "bin/t.py src/app/db.py"),
    "from src": ({"src/app/t.py": "from src.app import db", "src/app/db.py": ""}, "src/app/t.py src/app/db.py"),
    "only a module needs more": (
        {"services/a/t.py": "import db", "services/a/db.py": "from shared.log import say", "shared/log.py": ""},
        "services/a/t.py services/a/db.py shared/log.py",
    ),
    "only a package needs more": (
        {"a/app/t.py": "import app.db", "a/app/db.py": "", "a/app/__init__.py": "import common", "common.py": ""},
        "a/app/t.py a/app/db.py a/app/__init__.py common.py",
    ),
    "an installed neighbour": (
        {"a/t.py": "import common", "common/src/common/__init__.py": ""},
        "a/t.py common/src/common/__init__.py",
    ),
    "django": (
        {"web/shop/management/commands/t.py": "from shop.models import Order", "web/shop/models.py": ""},
        "shop/management/commands/t.py shop/models.py",
    ),
    "odd folders": ({"my app/v1.0/t.py": "import common", "common.py": ""}, "my app/v1.0/t.py|common.py"),
    "a package and its namesake": (
        {"app/t.py": "import app.db", "app/app.py": "", "app/db.py": ""},
        "app/t.py app/db.py",
    ),
    "import_module": ({"t.py": "import_module('db')", "db.py": ""}, "t.py db.py"),
    "a computed module": ({"t.py": "import_module(f'on.{kind}')", "on/a.py": "", "b.py": ""}, "t.py on/a.py"),
    "autodiscover": (
        {"t.py": "App('x', autodiscover=['on'])", "on/a/agents.py": "", "on/tests/test_a.py": ""},
        "t.py on/a/agents.py",
    ),
    "autodiscover from the origin": (
        {"t.py": "App('x', autodiscover=True, origin='on')", "on/a.py": ""},
        "t.py on/a.py",
    ),
    "include": ({"t.py": "App(include=[\n'a',\n'on.b'])", "a.py": "", "on/b.py": ""}, "t.py a.py on/b.py"),
    "a dotted path": ({"t.py": "HANDLERS = {'a': 'on.a.run'}", "on/a.py": "def run(r): ..."}, "t.py on/a.py"),
    "texts that name no module": ({"t.py": "open('keys.json'), 'orders'", "keys.py": "", "orders.py": ""}, "t.py"),
    "a query": ({"app/t.py": "import app.db", "app/db.py": "'q/a.sql'", "q/a.sql": ""}, "app/t.py app/db.py q/a.sql"),
}


@pytest.mark.parametrize(("files", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_root_is_as_low_as_the_imports_allow_and_the_task_resolves_them_as_the_disk_did(write, files, expected):
    file = write(files)
    task = Task.model_validate_json(load_task(file).model_dump_json())
    path, *modules = expected.split("|" if "|" in expected else None)
    assert (task.path, files_of(task)) == (path, set(modules))
    root = file.parents[path.count("/")]
    assert load_task(file, root=root) == task
    for importer, code in [(task.path, task.code), *((module.file, module.code) for module in task.modules)]:
        for mention in mentioned_modules(code):
            found = resolve(Disk(root), task.path, mention.module, importer, mention.level)
            if not mention.defining:
                assert task.locate(mention.module, importer, mention.level) == (found and found.path)


def test_locate_tells_files_namespaces_and_libraries_apart(write):
    task = load_task(write({"app/t.py": "from app.store import db", "app/store/db.py": "from .. import t"}))
    assert task.locate("app.store", task.path) == task.locate("", "app/store/db.py", 1) == "app/store/"
    assert task.locate("t", "app/store/db.py", 2) == task.locate("app.t", "app/store/db.py") == "app/t.py"
    assert task.locate("app.store.db.save", task.path) is task.locate("numpy", task.path) is None
    assert task.locate("t", task.path, 9) is None


@pytest.mark.parametrize("package", [{"app/__init__.py": ""}, {}], ids=["regular", "namespace"])
@pytest.mark.parametrize("script", ["app/t.py", "app/kafka/consumer.py"])
def test_a_module_does_not_hide_the_library_after_which_it_is_named(write, package, script):
    code = "import logging, kafka, kafka.consumer, stripe\nfrom app import logging, stripe, kafka"
    own = "app/kafka.py" if script == "app/t.py" else "app/kafka/__init__.py"
    task = load_task(write({script: code, own: "", "app/logging.py": "", "app/stripe.py": "import stripe"} | package))
    assert [task.locate(name, script) for name in ("logging", "kafka", "kafka.consumer", "stripe")] == [None] * 4
    assert [task.locate(f"app.{name}", script) for name in ("logging", "kafka")] == ["app/logging.py", own]


def test_a_local_package_may_still_bear_a_librarys_name(write):
    task = load_task(write({"t.py": "import kafka.settings, redis", "kafka/settings.py": "", "redis.py": ""}))
    assert files_of(task) == {"kafka/settings.py", "redis.py"}
    assert task.locate("kafka", "t.py") is None


@pytest.mark.parametrize("barrier", ["repository", "home", "shared", "depth", "root", "link"])
def test_nothing_is_taken_from_beyond_the_application(write, tmp_path, monkeypatch, barrier):
    script = write({"a/b/c/d/e/f/t.py" if barrier == "depth" else "a/t.py": "import keys", "keys.py": ""})
    repository = tmp_path / "repo"
    assert barrier == "depth" or files_of(load_task(script)) == {"keys.py"}
    match barrier:
        case "repository":
            (repository / "a/.git").write_text("gitdir: elsewhere")
        case "home":
            monkeypatch.setenv("HOME", str(repository))
        case "shared":
            repository.chmod(0o1777)
        case "link":
            (repository / "keys.py").rename(tmp_path / "keys.py")
            (repository / "keys.py").symlink_to(tmp_path / "keys.py")
    task = load_task(script, root=script.parent if barrier == "root" else None)
    assert (task.path, task.modules) == ("t.py", ())


def test_a_root_must_hold_the_task(write):
    script = write({"a/t.py": "", "b/x.py": ""})
    for root, cause in [("b", "is not under the root"), ("b/x.py", "is not a folder")]:
        with pytest.raises(TaskError, match=cause):
            load_task(script, root=script.parents[1] / root)


def test_a_large_application_fits_and_what_is_past_the_limit_is_named(write):
    chain = {f"app/m{n}.py": f"import app.m{n + 1}\n" + "#" * 1_500 for n in range(1_003)}
    task = load_task(write(chain))
    assert (len(task.modules), task.omitted) == (1_000, ("app/m1001.py",))


HANDLERS = {
    "app/t.py": "def main():\n    def inner(r): ...",
    "app/on/orders.py": "import app.base\nclass Orders(Base):\n    async def created(self, r): ...\ndef handle(r): ...",
    "app/base.py": "class Base:\n    def process(self, r): ...",
}


@pytest.mark.parametrize(
    ("entry", "stored"),
    [
        ("app.on.orders:handle", "app/on/orders.py:handle"),
        ("on/orders.py:Orders.created", "app/on/orders.py:Orders.created"),
        ("repo/app/on/orders.py:Orders.process", "app/on/orders.py:Orders.process"),
        ("t:main", "t.py:main"),
        ("app.t:main.inner", "t.py:main.inner"),
    ],
)
def test_an_entry_is_stored_by_its_file_and_brings_its_module(write, tmp_path, monkeypatch, entry, stored):
    monkeypatch.chdir(tmp_path)
    task = load_task(write(HANDLERS), entries=[entry, entry])
    assert task.entries == (stored,)
    assert stored.partition(":")[0] in {task.path, *files_of(task)}


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("handle", "not MODULE:FUNCTION"),
        ("app.on.order:handle", "did you mean app/on/orders.py"),
        ("nowhere:handle", "--root"),
        ("app.on.orders:handel", "did you mean app/on/orders.py:handle"),
        ("app.on.orders:created", "did you mean app/on/orders.py:Orders.created"),
        ("app.on.orders:Orders.craeted", "did you mean app/on/orders.py:Orders.created"),
        ("app.on.orders:Orders", "name its method, as in Orders.created"),
    ],
)
def test_a_wrong_entry_is_refused_with_advice(write, entry, advice):
    with pytest.raises(TaskError, match=advice):
        load_task(write(HANDLERS), entries=[entry])


def test_entries_count_and_are_written_only_when_set():
    stored = json.loads((Path(__file__).parents[3] / "fixtures/formats/registration.1.json").read_text())["task"]
    task = Task.model_validate(stored)
    modules = {module.file: module.code for module in task.modules}
    assert task.code_version == content_hash([task.code, modules] if modules else task.code)
    assert task.model_dump().keys() == {"name", "file", "code", "modules", "omitted"}
    changes = [{}, {"entries": [f"{task.file}:run"]}]
    assert len({Task.model_validate(stored | change).code_version for change in changes}) == 2
    for change in ({"folder": "../app"}, {"folder": "/app"}, {"entries": ["other.py:run"]}):
        with pytest.raises(ValidationError):
            Task.model_validate(stored | change)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("Main.java", "class Main {}", "is Java code.*--run"),
        ("main.go", "package main", "is Go code"),
        ("job.R", "x <- 1", "is R code"),
        ("run", "#!/usr/bin/env bash\nls", "is shell code"),
        ("suite.json", '{"format": 1, "task": "t", "constraints": []}', "is a suite.*prismadv validate"),
        ("rows.jsonl", '{"task": 1}', "is a data file.*--sample"),
        ("compose.yaml", "a: 1", "holds settings"),
        ("worker", "\x7fELF\0", "is a binary file"),
    ],
)
def test_a_file_that_is_no_task_is_named_for_what_it_is(write, name, text, words):
    with pytest.raises(TaskError, match=words):
        load_task(write({name: text}))


def test_a_folder_is_answered_with_its_likeliest_script(write):
    with pytest.raises(TaskError, match=r"is a folder.*such as .*consumer\.py"):
        load_task(write({"app/a.py": "", "app/consumer.py": ""}).parent)


def test_a_python_script_needs_no_ending(write):
    assert load_task(write({"worker": "#!/usr/bin/env python3\nx = 1"})).name == "worker"
