from contextlib import ExitStack

import polars as pl
import pytest

from prismadv.evidence.task import Task
from prismadv.generation.evidence import gather
from prismadv.tables import as_table
from tests.support.model import ScriptedModel, check

CODE = """import pandas as pd
df = pd.read_csv("parcels.csv")

df["density"] = df["weight"] / df["volume"]
df.to_csv("out.csv")
"""
SAMPLE = {"weight": [7311.5, 8422.5, 9533.5], "volume": [61871, 72982, 83093], "depot": ["Quenby", "Zorn", "Quenby"]}


@pytest.fixture(scope="session")
def evidence():
    return gather(Task(name="task", file="task.py", code=CODE), as_table(pl.DataFrame(SAMPLE)))


@pytest.fixture
def serve():
    """Starts a model that suggests an upper bound for each column, except where `changes` say otherwise."""
    script = {
        "column_access": ["weight", "volume"],
        "column_dataflow": [4],
        "assumptions": lambda q: [{"text": f"{' and '.join(q.columns)} must be plausible.", "lines": [4]}],
        "column_constraints": lambda q: [check(f".satisfies('{q.columns[0]} < 1000000', 'bounded')")],
    }
    with ExitStack() as stack:
        yield lambda **changes: stack.enter_context(ScriptedModel(script | changes))
