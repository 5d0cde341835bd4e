"""Time and peak memory of `prismadv validate` as the file grows: python benchmarks/scaling.py SAMPLE.csv"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

SIZES = {100: 9, 1_000_000: 3, 10_000_000: 3}


def prepare(sample_file, suite_file, batch_file, rows):
    from workload import resample, suites, tasks_for

    from prismadv.suite import save_suite

    parts = suites(tasks_for(sample_file))
    save_suite(parts[0].revised(constraints=[c for part in parts for c in part.constraints]), suite_file)
    table = resample(sample_file, rows)
    (table.write_csv if batch_file.suffix == ".csv" else table.write_parquet)(batch_file)


def measure(suite_file, batch_file):
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("prismadv"), "validate", suite_file, batch_file]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main(sample_file):
    with tempfile.TemporaryDirectory() as folder:
        for suffix in (".parquet", ".csv"):
            for rows, rounds in SIZES.items():
                files = Path(folder, "suite.json"), Path(folder, f"batch{suffix}")
                # In a process of its own, because a child's peak memory starts at its parent's.
                with get_context("spawn").Pool(1) as pool:
                    pool.apply(prepare, (sample_file, *files, rows))
                seconds, mebibytes = map(statistics.median, zip(*(measure(*files) for _ in range(rounds)), strict=True))
                print(f"{suffix:<9}{rows:>12,} rows{seconds:>8.2f} s{mebibytes:>9,.0f} MiB", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
