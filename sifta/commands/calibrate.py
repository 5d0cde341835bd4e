"""`prismadv calibrate` and `prismadv bench calibration`."""

from pathlib import Path

import click

from prismadv.cli.bench import dataset_option, path_argument
from prismadv.cli.display import printable, say
from prismadv.cli.evidence_options import run_option
from prismadv.cli.options import input_options, stated_options
from prismadv.cli.outputs import refuse_overwriting
from prismadv.suite import load_suite, save_suite


@click.command()
@click.argument("suite_file", metavar="SUITE")
@click.option("--outcomes", required=True, metavar="FILE", help="A CSV file with the columns batch and outcome.")
@click.option("-o", "--output", required=True, metavar="NEW", help="Where to write the calibrated suite.")
@input_options
def calibrate(
    suite_file: str, outcomes: str, output: str, separator: str | None, encoding: str | None, nulls: tuple[str, ...]
) -> None:
    """Re-grade a suite's constraints from the batches on which its task succeeded or failed."""
    from sifta import calibration
    from sifta.outcomes import read_outcomes

    refuse_overwriting([Path(output)], [Path(outcomes)])
    suite = load_suite(suite_file)
    observed = read_outcomes(outcomes, stated_options(separator, encoding, nulls, suite.input))
    revised = calibration.calibrate(suite, observed)
    save_suite(revised, output)
    changes = calibration.describe(suite, revised)
    before, after = (calibration.backtest(version, observed) for version in (suite, revised))
    counts = f"{len(changes)} change{'s' * (len(changes) != 1)} from {len(observed)} outcomes"
    click.echo(printable(f"{output} for {suite.task}: {counts}"))
    for change in changes:
        click.echo(printable(f"  {change}"))
    click.echo(
        f"On those batches, false alarms go from {before.false_alarms} to {after.false_alarms}, "
        f"and misses from {before.missed} to {after.missed}."
    )


@click.command("calibration")
@path_argument
@dataset_option
@run_option
@click.option("--splits", type=click.IntRange(1), default=5, show_default=True)
def bench_calibration(path: Path, names: tuple[str, ...], run: str | None, splits: int) -> None:
    """Calibrate on half of each EIDBench task's batches, and score on the other half."""
    from prismadv.bench.eid_cases import find_datasets
    from prismadv.bench.generator import Generator
    from sifta.calibration.bench import score_calibration

    for name, score in score_calibration(find_datasets(path, names), Generator(run), splits, say).items():
        click.echo(f"{name:<46}macro-F1 {score:.1f}")
