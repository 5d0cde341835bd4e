"""Parse a task's code."""

import ast
import textwrap
import warnings
from dataclasses import dataclass
from functools import cached_property

from prismadv.errors import TaskError


@dataclass(frozen=True)
class Source:
    file: str
    lines: list[str]
    tree: ast.Module

    @cached_property
    def imports(self) -> set[str]:
        """The top-level packages that the file imports."""
        names = [alias.name for node in ast.walk(self.tree) if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module or "" for node in ast.walk(self.tree) if isinstance(node, ast.ImportFrom)]
        return {name.partition(".")[0] for name in names}


def parse_source(file: str, code: str) -> Source:
    try:
        with warnings.catch_warnings(action="ignore"):
            return Source(file, code.split("\n"), ast.parse(textwrap.dedent(code)))
    except SyntaxError as error:
        raise TaskError(f"{file} does not parse: {error.msg} (line {error.lineno})") from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise TaskError(f"{file} does not parse: it is not text, or is nested too deeply") from error
