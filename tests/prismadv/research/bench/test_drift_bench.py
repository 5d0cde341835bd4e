import polars as pl

from prismadv.research.bench.drift import WARM_UP, cases, table, trials
from prismadv.research.bench.natural.datasets import Batch, Dataset
from tests.support.shop import day, orders


def test_injections_go_into_the_fields_that_a_task_reads_and_never_into_its_history(tmp_path):
    task = tmp_path / "total.py"
    task.write_text("import sys\nimport pandas as pd\nprint(pd.read_csv(sys.argv[1])['amount'].sum())\n")
    sample, *batches = (Batch(day(n), pl.DataFrame(orders(day(n))).drop("items")) for n in range(WARM_UP + 6))
    dataset = Dataset("shop", sample, tuple(batches), (task,))
    found = list(trials([cases(dataset, task)]))
    assert {trial.case.field for trial in found} == {"", "amount"}
    assert list(table({"shop": found}))[1].split() == ["shop", "0/5", "0.0%", *["5/5", "100.0%"] * 3]
