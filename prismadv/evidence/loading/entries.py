"""The handlers that a user names with `--entry`."""

import ast
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from prismadv.errors import TaskError
from prismadv.evidence.loading.disk import Disk, parsed
from prismadv.evidence.loading.imports import folders_above, resolve

QUALIFIED_NAME = r"\w+(\.\w+)*"
_MAX_MODULES_COMPARED = 2_000


def find_entry(disk: Disk, task: Path, entry: str) -> tuple[Path, str]:
    """The entry's file, and the qualified name in it."""
    module, _, name = entry.rpartition(":")
    if not module or not re.fullmatch(QUALIFIED_NAME, name):
        raise TaskError(f"the entry {entry!r} is not MODULE:FUNCTION or MODULE:Class.method, as in {task.stem}:handle")
    if module in (task.stem, task.name):
        return task, name
    path = disk.path_of(task)
    if (found := resolve(disk, path, module, path)) is not None and not found.path.endswith("/"):
        return disk.root / found.path, name
    for folder in (*(disk.root / folder for folder in folders_above(path)), Path.cwd()):
        for file in ((folder / module).resolve(), (folder / f"{module.replace('.', '/')}.py").resolve()):
            if file == task or (
                file.suffix == ".py" and file.is_relative_to(disk.root) and disk.has(disk.path_of(file))
            ):
                return file, name
    raise TaskError(f"the entry {entry!r} names no module under {disk.root}: {_near_modules(disk, path, module)}")


def check_entry(file: str, name: str, texts: Mapping[str, str]) -> None:
    """`texts` has the Python of all the task's files."""
    if file not in texts:
        raise TaskError(f"the entry's module {file} is unreadable, or past the task's size limit")
    defined = _definitions(texts[file])
    owner, _, method = name.rpartition(".")
    if isinstance(defined.get(name), ast.ClassDef):
        methods = [other for other in defined if other.rpartition(".")[0] == name and "._" not in other]
        raise TaskError(f"{name} in {file} is a class: name its method, as in {(methods or [f'{name}.handle'])[0]}")
    if name in defined:
        return
    known = [
        (other, function)
        for other, text in texts.items()
        for function, node in _definitions(text).items()
        if not isinstance(node, ast.ClassDef | ast.Name)
    ]
    inherits = isinstance(parent := defined.get(owner), ast.ClassDef) and parent.bases
    if inherits and any(function.endswith(f".{method}") for _, function in known):
        return
    if not defined and re.search(rf"\bdef[ \t]+{method}\b", texts[file]):
        return  # A fragment or a notebook, which only the analysis can parse.
    close = get_close_matches(method, {function.rpartition(".")[2] for _, function in known})
    near = [(other, function) for last in close for other, function in known if function.rpartition(".")[2] == last]
    listed = [f"{other}:{function}" for other, function in near or [pair for pair in known if pair[0] == file]]
    raise TaskError(f"{file} defines no {name}" + f": did you mean {' or '.join(listed[:3])}?" * bool(listed))


def _near_modules(disk: Disk, task: str, module: str) -> str:
    files = (file for folder in folders_above(task) for file in disk.modules_in(folder))
    by_stem: dict[str, str] = {}
    for file in islice(files, _MAX_MODULES_COMPARED):
        by_stem.setdefault(Path(file.removesuffix("/__init__.py")).stem, file)
    near = get_close_matches(re.split(r"[./]", module.removesuffix(".py"))[-1], by_stem)
    if not near:
        return "give its path, or the application's folder with --root"
    return f"did you mean {' or '.join(by_stem[stem] for stem in near)}?"


def _definitions(code: str) -> dict[str, ast.AST]:
    return dict(_defined_in(tree, "")) if (tree := parsed(code)) else {}


def _defined_in(node: ast.AST, prefix: str) -> Iterator[tuple[str, ast.AST]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield prefix + child.name, child
            yield from _defined_in(child, f"{prefix}{child.name}.")
        elif isinstance(child, ast.Assign) and isinstance(child.value, ast.Lambda | ast.Call | ast.Name):
            yield from ((prefix + target.id, target) for target in child.targets if isinstance(target, ast.Name))
        elif not isinstance(child, ast.expr):
            yield from _defined_in(child, prefix)
