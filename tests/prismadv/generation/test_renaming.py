"""A name is no evidence: with every identifier renamed, each test task gets the same blocking checks."""

import ast
import builtins
import random
import re
import textwrap

import polars as pl
import pytest

from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.tables import as_table, table_of_records
from tests.prismadv.generation import test_applications, test_consumers, test_needs_twins, test_styles

# Words that could pass for a hint.
WORDS = ["validate", "check", "ok", "is_valid", "df", "rows", "record", "msg", "event", "is_small", "x", "tmp", "table"]
CUSTOMARY = {"pd", "np", "pl", "F", "math", "re", "json", "datetime", "self", "cls"}
PARCELS, TWINS = table_of_records(test_consumers.PARCELS), as_table(pl.DataFrame(test_needs_twins.PARCELS))


def consumers():
    for style, (_, body) in test_consumers.TWINS.items():
        lines = re.sub(r"(?m)^\+.*|^-", "", textwrap.dedent(body))
        yield style, test_consumers.IMPORTS + test_consumers.EVENTS * ("events" in body) + lines, PARCELS
    for style, code in test_consumers.UNRUNNABLE.items():
        yield style, textwrap.dedent(code).format(kind="box"), PARCELS
    for style, code in test_applications.STYLES.items():
        if "shop." not in (
            alone := re.sub(r"from shop\.handlers import .*", test_applications.HANDLERS, textwrap.dedent(code))
        ):
            yield style, alone, table_of_records(test_applications.SAMPLE)
    for style, (_, body) in test_styles.TWINS.items():
        yield (
            style,
            test_styles.IMPORTS + re.sub(r"(?m)^\+.*", "", textwrap.dedent(body)),
            table_of_records(test_styles.ORDERS),
        )
    for style, (fragile, _, _) in test_needs_twins.TWINS.items():
        yield style, textwrap.dedent(fragile), TWINS
    yield "a predicate", "def checkout(row):\n    return row['pieces'] < 10", PARCELS
    yield (
        "a flag",
        "def f(rows):\n ok = True\n for row in rows:\n  if row['pieces'] > 9: ok = False\n return ok",
        PARCELS,
    )


def renamed(code, rng):
    """Functions, parameters and variables. What is also reached by a keyword, an attribute or a text keeps its name."""
    nodes = list(ast.walk(ast.parse(code)))
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    own |= {"df", "parcel"}  # Fragments do not define these.
    kept = {node.arg for node in nodes if isinstance(node, ast.keyword)} | set(dir(builtins)) | CUSTOMARY
    kept |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    if re.search(r"\(\*\*e\)", code):
        kept |= set(test_consumers.PARCELS[0])  # There a parameter's name is the record's key.
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            kept |= {
                getattr(part, "name", None) or getattr(part, "id", None)
                for s in node.body
                for part in (s, *ast.iter_child_nodes(s))
            }
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            kept |= set(re.findall(r"\w+", node.value))
        elif isinstance(node, ast.MatchAs | ast.MatchStar | ast.ExceptHandler | ast.alias):
            kept.add(node.name)
        elif isinstance(node, ast.Global):
            kept |= set(node.names)
    taken = {node.id for node in nodes if isinstance(node, ast.Name)} | own | kept
    fresh = [word for word in rng.sample(WORDS, len(WORDS)) if word not in taken] + [f"n{i}" for i in range(len(own))]
    names = dict(zip(sorted(own - kept), fresh, strict=False))
    for node in nodes:
        for field in ("id", "arg", "name") if not isinstance(node, ast.keyword | ast.alias) else ():
            if getattr(node, field, None) in names:
                setattr(node, field, names[getattr(node, field)])
    comments = re.findall(r"(?m)^#.*", code)
    return "\n".join([*comments, ast.unparse(nodes[0])])


def blocking(code, sample):
    suite = generate_suite(Task(name="task", file="task.py", code=code), sample)
    return {constraint.id: constraint.label for constraint in suite.constraints if constraint.severity == "error"}


@pytest.mark.parametrize(("code", "sample"), [pytest.param(*rest, id=style) for style, *rest in consumers()])
def test_renaming_changes_nothing_that_blocks(code, sample):
    assert blocking(renamed(code, random.Random(code)), sample) == blocking(code, sample)


def test_the_renaming_reaches_functions_parameters_and_variables():
    code = renamed("def checkout(basket):\n    total = basket['n']\n    return total", random.Random(0))
    assert not {"checkout", "basket", "total"} & set(re.findall(r"\w+", code))
