"""How far imported PyDeequ calls agree with the verdicts that Deequ gave them.

python benchmarks/conformance.py CORPUS [--reader pandas|cli|cli-empty] [--examples N]
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from prismadv import Suite, Validator
from prismadv.interchange.pydeequ_import import import_lines
from prismadv.suites.constraints.constraint import Constraint

Results = dict[str, dict[str, Any]]
Reader = Callable[[list[Constraint], list[Path]], Iterator[Results]]

EXPECTED = {"P": "passed", "F": "violated"}


@dataclass
class Tally:
    total: Counter[str] = field(default_factory=Counter)
    agreed: Counter[str] = field(default_factory=Counter)
    without_value: Counter[str] = field(default_factory=Counter)
    disagreements: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def count(self, what: str, agrees: bool, kind: str, example: str) -> None:
        self.total[what] += 1
        self.agreed[what] += agrees
        if not agrees:
            self.disagreements[kind].append(example)

    def share(self, what: str) -> float:
        return self.agreed[what] / self.total[what] if self.total[what] else math.nan


def through_pandas(constraints: list[Constraint], batches: list[Path]) -> Iterator[Results]:
    """As the batches reached Deequ."""
    validator = Validator([Suite(task="conformance", constraints=tuple(constraints))])
    for batch in batches:
        [verdict] = validator.validate(pd.read_csv(batch))
        yield {result.label: vars(result) for result in verdict.results}


def through_commands(*options: str) -> Reader:
    def read(constraints: list[Constraint], batches: list[Path]) -> Iterator[Results]:
        command = [sys.executable, "-m", "prismadv"]
        with tempfile.TemporaryDirectory() as folder:
            calls, suite = Path(folder, "calls.txt"), Path(folder, "suite.json")
            calls.write_text("\n".join(constraint.label for constraint in constraints), encoding="utf-8")
            subprocess.run([*command, "import", "pydeequ", calls, "-o", suite], check=True, capture_output=True)
            run = subprocess.run([*command, "validate", suite, *batches, "--json", *options], stdout=subprocess.PIPE)
        for line in run.stdout.splitlines():
            yield {result["label"]: result for result in json.loads(line)["results"]}

    return read


READERS: dict[str, Reader] = {
    "pandas": through_pandas,
    "cli": through_commands(),
    "cli-empty": through_commands("--null="),
}


def compare(dataset: Path, read: Reader, tally: Tally, part: slice = slice(None)) -> None:
    """Adds a dataset's verdicts to the tally, or those of a part of its constraints."""
    records = [json.loads(line) for line in (dataset / "verdicts.jsonl").read_bytes().splitlines()][part]
    constraints, refusals = import_lines(record["constraint"] for record in records)
    imported = {constraint.label: constraint for constraint in constraints}
    reasons = {refusal.line: refusal.reason for refusal in refusals}
    for record in records:
        line = record["constraint"].strip()
        tally.count("imported", line in imported, f"refused: {reasons.get(line)}", line)
    batches = sorted((dataset / "batches").glob("*.csv"))
    for place, (batch, results) in enumerate(zip(batches, read(constraints, batches), strict=True)):
        for record in records:
            line, letter = record["constraint"].strip(), record["verdicts"][place]
            if line not in imported:
                continue
            result = results.get(line, {"status": "unread", "observed": None})
            status, observed, recorded = result["status"], result["observed"], record["metrics"].get(batch.stem)
            method = line.partition("(")[0].lstrip(".")
            example = f"{dataset.name}/{batch.stem}: {line}  ours {observed}, Deequ's {recorded}"
            if letter == "E":
                tally.without_value[status] += 1
            elif letter in EXPECTED:
                tally.count(letter, status == EXPECTED[letter], f"{method}: {letter}, but {status}", example)
            is_exact = not imported[line].metric.kind.startswith("approximate")
            if letter == "F" and is_exact and recorded is not None and math.isfinite(float(recorded)):
                is_close = observed is not None and abs(observed - recorded) <= 1e-9
                tally.count("metric", is_close, f"{method}: another value of the metric", example)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path, help="a folder of datasets, each with verdicts.jsonl and batches/")
    parser.add_argument("--reader", choices=READERS, default="pandas", help="how the CSV batches are read")
    parser.add_argument("--examples", type=int, default=1, help="how many to show of each class of disagreement")
    arguments = parser.parse_args()
    datasets = sorted(path.parent for path in arguments.corpus.glob("*/verdicts.jsonl"))
    if not datasets:
        parser.error(f"{arguments.corpus} holds no dataset")
    tally = Tally()
    for dataset in datasets:
        compare(dataset, READERS[arguments.reader], tally)
    titles = {
        "imported": "Constraints imported (target 99%)",
        "P": "P verdicts that agree (target 99.9%)",
        "F": "F verdicts that agree (target 99.5%)",
        "metric": "Exact metrics within 1e-9",
    }
    for what, title in titles.items():
        print(f"{title:<38}{tally.agreed[what]:>8,} of {tally.total[what]:>7,}  {tally.share(what):.3%}")
    print("Where Deequ had no value:", ", ".join(f"{n:,} {status}" for status, n in tally.without_value.most_common()))
    for kind, examples in sorted(tally.disagreements.items(), key=lambda item: -len(item[1])):
        print(f"\n{len(examples):>6,}  {kind}")
        for example in examples[:: max(len(examples) // max(arguments.examples, 1), 1)][: arguments.examples]:
            print(f"        {example}")


if __name__ == "__main__":
    main()
