"""Time and peak memory of `prismadv validate` on large files, beside a bare Polars streaming scan.

python benchmarks/scaling.py [--rows 10000000] [--rounds 1]

Each figure is of a whole process. The bare scan decodes every value of the columns that the suite reads, and reduces
each column to its ends and its null count. It infers types from the first rows and checks nothing else.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

READ = {"id": (0, 10**12), "quantity": (1, 50), "store": (1, 900), "price": (0, 1000), "discount": (0, 1)}
STATUSES = ["paid", "open", "shipped", "returned"]
RARE_KEYS, RARE_ROWS = 2_000, 60_000
BARE = """
import sys
import polars as pl

file, *names = sys.argv[1:]
scan = {"csv": pl.scan_csv, "jsonl": pl.scan_ndjson, "parquet": pl.scan_parquet}[file.rpartition(".")[2]](file)
# Parquet's statistics could answer for a plain column, so each goes through an expression.
columns = [pl.col(name).fill_null(strategy="zero") for name in names]
ends = [end.alias(f"{place}{side}") for place, c in enumerate(columns) for side, end in enumerate((c.min(), c.max()))]
print(scan.select(*ends, pl.col(names).null_count()).collect(engine="streaming"))
"""


def write_suite(file):
    from prismadv.suites.suite import Suite, save_suite

    predicates = [f"{name} BETWEEN {low} AND {high}" for name, (low, high) in READ.items()]
    predicates += [f"status IN {tuple(STATUSES)}", "discount = 0 OR price > 0"]
    metrics = [{"kind": "completeness", "column": name} for name in [*READ, "status"]]
    metrics += [{"kind": "compliance", "predicate": predicate} for predicate in predicates]
    save_suite(Suite(task="orders", constraints=[{"label": str(m), "metric": m} for m in metrics]), file)


def write_orders(file, rows):
    """Ten columns, of which the suite reads six."""
    import polars as pl

    def drawn(seed, count):
        return (pl.col("id").hash(seed) % count).cast(pl.Int64)

    orders = pl.LazyFrame().select(id=pl.int_range(rows))
    orders = orders.with_columns(
        quantity=drawn(1, 50) + 1,
        store=drawn(2, 900) + 1,
        price=((drawn(3, 99_000) + 100) / 100).round(2),
        discount=(drawn(4, 40) / 100).round(2),
        status=drawn(5, len(STATUSES)).replace_strict(dict(enumerate(STATUSES))),
        customer=pl.format("customer-{}", drawn(6, 10**6)),
        day=(drawn(7, 365) + 19_000).cast(pl.Date).cast(pl.String),
        weight=drawn(8, 10**5) / 1000,
        gift=drawn(9, 2) == 1,
    )
    {".csv": orders.sink_csv, ".jsonl": orders.sink_ndjson, ".parquet": orders.sink_parquet}[file.suffix](file)


def write_rare_keys(file, rows):
    choose = random.Random(1)
    with file.open("w") as lines:
        for row in range(rows):
            order = {"id": row, "quantity": 2, "store": 7, "price": 9.5, "discount": 0.1, "status": "paid"}
            print(json.dumps(order | {f"k{choose.randrange(RARE_KEYS)}": 1}, separators=(",", ":")), file=lines)


def apart(function, *arguments):
    """In a process of its own, because a child's peak memory starts at its parent's."""
    with get_context("spawn").Pool(1) as pool:
        pool.apply(function, arguments)


def measure(command):
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(title, suite_file, file, rounds):
    ours = [Path(sys.executable).with_name("prismadv"), "validate", suite_file, file]
    bare = [sys.executable, "-c", BARE, file, *READ, "status"]
    turns = [(measure(ours), measure(bare)) for _ in range(rounds)]
    sides = [[statistics.median(part) for part in zip(*side, strict=True)] for side in zip(*turns, strict=True)]
    figures = "".join(f"{seconds:>9.2f} s{cpu:>7.2f} s{peak:>7,.0f} MiB" for seconds, cpu, peak in sides)
    print(f"{title:<11}{file.stat().st_size / 1e6:>7,.0f} MB{figures}{sides[0][0] / sides[1][0]:>7.2f} x", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=1, help="The median of so many turns is printed.")
    options = parser.parse_args()
    cases = [(suffix, f"orders.{suffix}", write_orders, options.rows) for suffix in ("parquet", "csv", "jsonl")]
    cases.append(("rare keys", "rare.jsonl", write_rare_keys, RARE_ROWS))
    print(f"{options.rows:,} rows; rare keys: {RARE_ROWS:,} rows with {RARE_KEYS:,} keys")
    print(f"{'':<21}{'PrismaDV: time, CPU, peak':>31}{'Polars: time, CPU, peak':>31}{'time':>9}")
    with tempfile.TemporaryDirectory() as folder:
        apart(write_suite, suite_file := Path(folder, "suite.json"))
        for title, name, write, rows in cases:
            apart(write, file := Path(folder, name), rows)
            compare(title, suite_file, file, options.rounds)
            file.unlink()


if __name__ == "__main__":
    main()
