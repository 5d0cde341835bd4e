"""Outlines a task's functions, so that a model can name the one that gets a record if the analysis lost it."""

import ast
from collections.abc import Iterator

from prismadv.evidence.loading.disk import parsed
from prismadv.evidence.loading.programs import without_secrets
from prismadv.generation.evidence import Evidence
from prismadv.generation.from_model.weigh_suggestions import is_named
from prismadv.model.briefing import as_json, shortened

_MAX_OUTLINE_LENGTH = 12_000
_MAX_LINE_LENGTH = 300
_MAX_FIELDS = 200
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def is_record_lost(evidence: Evidence) -> bool:
    flow = evidence.flow
    is_lost = not flow.reads or bool(flow.doubtful) or any("" in loss.columns for loss in flow.losses)
    return is_lost and not evidence.task.language


def outline(evidence: Evidence) -> str:
    """A line for each function that takes an argument. Those that name the most of the sample's fields come first."""
    task, fields, found = evidence.task, list(evidence.profile)[:_MAX_FIELDS], []
    for file, code in task.sources.items():
        lines = code.split("\n")
        for name, node in _functions(parsed(code) or ast.Module([], []), ""):
            parameters = [*node.args.posonlyargs, *node.args.args, *filter(None, [node.args.vararg])]
            if not (given := [ast.unparse(p) for p in parameters if p.arg not in ("self", "cls")]):
                continue
            body = "\n".join(lines[node.lineno - 1 : node.end_lineno])
            named = [field for field in fields if is_named(field, body)]
            calls = (ast.unparse(part.func) for part in ast.walk(node) if isinstance(part, ast.Call))
            facts = [without_secrets(f"@{ast.unparse(decorator)}") for decorator in node.decorator_list]
            facts += [f"names {as_json(named[:8])}"] * bool(named)
            facts += [f"calls {', '.join(dict.fromkeys(c for c in calls if c.replace('.', '').isidentifier()))}"]
            about = shortened("; ".join(facts).removesuffix("calls "), _MAX_LINE_LENGTH)
            found.append((-len(named), f"{file}:{name} ({', '.join(given)}) {about}"))
    shown, room = [], _MAX_OUTLINE_LENGTH
    for _, line in sorted(found, key=lambda entry: entry[0]):
        if (room := room - len(line) - 1) >= 0:
            shown.append(line)
    return "\n".join(shown)


def _functions(owner: ast.Module | ast.ClassDef, prefix: str) -> Iterator[tuple[str, _Function]]:
    for node in owner.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")
        elif isinstance(node, _Function):
            yield prefix + node.name, node
