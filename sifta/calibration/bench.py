"""Calibrate each task of a benchmark on some of its batches, and score it on the others."""

import random
import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from prismadv.assessment.scores import Counts
from prismadv.research.bench.eid import Generate
from prismadv.research.bench.eid_cases import Dataset
from prismadv.suites.suite import InputOptions, Suite
from prismadv.tables import Table, read_sample
from prismadv.tables.files import BatchReader
from sifta.calibration import backtest, calibrate
from sifta.observed import Observed

_FLIPPED, _AUDITED = 0.1, 0.1


def score_calibration(
    datasets: Iterable[Dataset], generate: Generate, splits: int, progress: Callable[[str], None]
) -> dict[str, float]:
    """Macro-F1 on the held-out batches, as the mean over the splits."""
    totals: dict[str, list[Counts]] = {}
    for dataset in datasets:
        sample, tasks = read_sample(dataset.sample), dataset.tasks()
        tables: dict[InputOptions, dict[int, Table]] = {}
        for number, task in enumerate(tasks, 1):
            progress(f"{dataset.name}: task {number} of {len(tasks)}")
            suite = generate(dataset, task, sample)
            if suite.input not in tables:
                tables[suite.input] = {n: BatchReader(suite.input, ()).read(dataset.batch(n)) for n in dataset.numbers}
            batches = [Observed(str(n), table, dataset.is_harmful(task, n)) for n, table in tables[suite.input].items()]
            for split in range(splits):
                chance = random.Random(f"{dataset.name} {task.name} {split}")
                shuffled, half = chance.sample(batches, len(batches)), len(batches) // 2
                for name, variant in _variants(suite, shuffled[:half], chance):
                    totals.setdefault(name, [Counts()] * splits)[split] += backtest(variant, shuffled[half:])
    return {name: statistics.mean(counts.macro_f1 for counts in each) for name, each in totals.items()}


def _variants(suite: Suite, seen: list[Observed], chance: random.Random) -> Iterator[tuple[str, Suite]]:
    def flipped(batches: list[Observed]) -> list[Observed]:
        return [replace(batch, failed=batch.failed != (chance.random() < _FLIPPED)) for batch in batches]

    def was_passed(batch: Observed) -> bool:
        counts = backtest(suite, [batch])
        return bool(counts.passed or counts.missed)

    revealed = [batch for batch in seen if was_passed(batch) or chance.random() < _AUDITED]
    yield "no calibration", suite
    yield "all outcomes", calibrate(suite, seen)
    yield "all outcomes, one in ten flipped", calibrate(suite, flipped(seen))
    yield "enforce with a 10% audit", calibrate(suite, revealed)
    yield "enforce with a 10% audit, one in ten flipped", calibrate(suite, flipped(revealed))
