"""A small world for SIFTA: tasks that fail on a negative `n`, and a model that does what its instructions say."""

import re

import polars as pl

from prismadv.evidence.task import Task
from prismadv.generation.evidence import gather
from prismadv.tables import as_table
from sifta.observed import Observed
from sifta.prompts import Case
from tests.support.model import check

CODE = 'import pandas as pd\ndf = pd.read_csv("new_data.csv")\nprint(df["n"].tolist())\nprint(df["k"].tolist())\n'
# The last `n` of each batch. A task fails on the negative ones.
VALUES = (-1, -2, -3, -4, -5, -6, 50, 60, 70, 80, 90, 95)
UNTUNED = "n BETWEEN 0 AND 10"  # Fires on every batch.


def table(last):
    return as_table(pl.DataFrame({"n": [1, 2, last], "k": [1, 2, 3], "unread": [1, 2, 3]}))


def case(name="task", values=VALUES, fails=lambda value: value < 0):
    evidence = gather(Task(name=name, file=f"{name}.py", code=f"{CODE}# {name}\n"), table(3))
    return Case(evidence, [Observed(f"batch{value}", table(value), fails(value)) for value in values])


def demanding(*predicates):
    """A proposal whose instruction makes the model write these checks on `n`."""
    return {"column_constraints": " ".join(f"Demand <{predicate}>." for predicate in predicates)}


def script(*proposals):
    """The proposer gives `proposals` in turn, and then keeps giving the last."""
    waiting = list(proposals)

    def constraints(question):
        predicates = re.findall(r"Demand <(.*?)>\.", question.instructions) or [UNTUNED]
        return [check(f'.satisfies("{p}", "n")') for p in predicates] if question.columns == ["n"] else []

    def propose(question):
        if question.outputs != ["rewritten"]:  # GEPA asks for one instruction.
            return "Be careful."
        proposal = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return proposal(question) if callable(proposal) else proposal

    return {
        "assumptions": [{"text": "The value is in range.", "lines": [3]}],
        "column_constraints": constraints,
        "other": propose,
    }
