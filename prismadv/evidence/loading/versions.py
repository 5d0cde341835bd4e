"""The version of a task's code. Running consumers report it, so the same files must keep the one that they had."""

import ast
import posixpath
import re
from collections.abc import Mapping, Sequence

from prismadv.documents import content_hash
from prismadv.evidence.loading.disk import parsed
from prismadv.evidence.loading.imports import folders_above


def version_of(path: str, code: str, modules: Mapping[str, str], entries: Sequence[str]) -> str:
    """Paths count from the task's folder, so the choice of a root changes nothing."""

    def from_task(file: str) -> str:
        return posixpath.relpath(f"/{file}", f"/{posixpath.dirname(path)}")

    packages = {f"{folder}__init__.py" for folder in folders_above(path)}
    counted = {
        from_task(file): text
        for file, text in modules.items()
        if file not in packages or _has_effect(text, [code, *(modules[other] for other in modules if other != file)])
    }
    if entries:
        return content_hash([code, counted, sorted(map(from_task, entries))])
    return content_hash([code, counted] if counted else code)


def _has_effect(package: str, others: Sequence[str]) -> bool:
    """False for an `__init__.py` that holds at most a docstring, and constants which no other file names."""
    if (tree := parsed(package)) is None:
        return True
    uses = [r"(?:from|import)[ \t]+\.*__init__"]
    for statement in tree.body:
        if not isinstance(statement, ast.Expr | ast.Assign) or not isinstance(statement.value, ast.Constant):
            return True
        for target in statement.targets if isinstance(statement, ast.Assign) else ():
            if not isinstance(target, ast.Name):
                return True
            uses.append(target.id)
    used = re.compile(rf"\b(?:{'|'.join(uses)})\b")
    return any(map(used.search, others))
