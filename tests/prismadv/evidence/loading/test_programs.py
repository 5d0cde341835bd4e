"""A task in any language, given with a command."""

import pytest

from prismadv.errors import TaskError
from prismadv.evidence.code import analyse, check_syntax
from prismadv.evidence.task import Task, load_task

MAIN = "src/main/java/shop/data/Consumer.java"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def test_only_a_folders_own_sources_travel(tmp_path):
    outside = write(tmp_path / "outside", {"Other.java": "class Other {}"})
    left = ["target/Made.java", "node_modules/a/b.js", "vendor/c.go", ".env", ".idea/D.java", "app.properties", "o.csv"]
    private = {"Secrets.java": "class Secrets {}", "Db.java": 'String password = "not-a-real-one";'}
    folder = write(tmp_path / "orders", {MAIN: "class Consumer {}", **private, **dict.fromkeys(left, "x")})
    (folder / "linked").symlink_to(outside)
    (folder / "Linked.java").symlink_to(outside / "Other.java")

    task = load_task(folder, probed=True)

    assert (task.name, task.language, [module.file for module in task.modules]) == ("orders", "Java", [MAIN])
    assert set(task.omitted) == set(private)
    assert Task.model_validate_json(task.model_dump_json()).code_version == task.code_version
    check_syntax(task)
    flow = analyse(task, {"id": "number"})
    assert not (flow.reads or flow.notes or flow.losses)


def test_the_version_follows_the_sources_and_not_the_build(tmp_path):
    def version(files):
        return load_task(write(tmp_path, files), probed=True).code_version

    first = version({"main.go": "package main\n", "config.go": "a"})
    assert version({"main.go": "package main\r\n", "consumer": b"\0", "main_test.go": "t"}) == first
    assert version({"config.go": "b"}) != first


@pytest.mark.parametrize(("name", "content"), [("app.jar", b"PK\0"), ("consumer", b"\x7fELF\0"), ("a.yaml", b"k: v")])
def test_of_a_file_that_is_no_source_only_a_hash_travels(tmp_path, name, content):
    first = load_task(write(tmp_path, {name: content}) / name, probed=True)
    second = load_task(write(tmp_path, {name: content + b"1"}) / name, probed=True)
    assert first.language and not first.code and first.code_version != second.code_version


def test_another_language_needs_a_command(tmp_path):
    file = write(tmp_path, {"Consumer.java": "class Consumer {}"}) / "Consumer.java"
    assert load_task(file, probed=True).code == "class Consumer {}"
    with pytest.raises(TaskError, match=r"--run '\.\.\. \{broker\} \{topic\}'.*JSON Schema"):
        load_task(file)


@pytest.mark.parametrize("name", ["task.py", "task"])
def test_python_is_written_as_without_a_command(tmp_path, name):
    file = write(tmp_path, {name: "print(1)\n"}) / name
    assert load_task(file, probed=True) == load_task(file)
    assert set(load_task(file).model_dump()) == {"name", "file", "code", "modules", "omitted"}
