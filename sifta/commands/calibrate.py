"""`prismadv calibrate` and `prismadv bench calibration`."""

from pathlib import Path

import click

from prismadv.assessment.history import History, load_history, save_history
from prismadv.cli.bench import dataset_option, path_argument
from prismadv.cli.display import say, show
from prismadv.cli.evidence_options import run_option
from prismadv.cli.options import StatedInput, input_options
from prismadv.cli.outputs import refuse_overwriting
from prismadv.suites.suite import load_suite, save_suite


@click.command()
@click.argument("suite_file", metavar="SUITE")
@click.argument("files", metavar="[BATCH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--outcomes", metavar="FILE", help="A CSV file with the columns batch and outcome.")
@click.option("--history", "learns", is_flag=True, help="Learn from the BATCH files in time order, and print drift.")
@click.option("--time-field", metavar="FIELD", help="Dates each batch.  [default: the file names, else their order]")
@click.option("--keep", type=click.Path(path_type=Path), metavar="FILE", help="Keeps the history between runs.")
@click.option("--window", type=click.IntRange(1), metavar="SECONDS", help="Pool small batches into windows.")
@click.option(
    "--budget",
    type=click.FloatRange(1e-6, 0.5),
    metavar="SHARE",
    help="Of ordinary batches that drift may flag.  [default: 0.01]",
)
@click.option("--block-drift", "blocks", is_flag=True, help="Add today's bounds of drift as blocking checks.")
@click.option("-o", "--output", required=True, metavar="NEW", help="Where to write the calibrated suite.")
@input_options
def calibrate(
    suite_file: str,
    files: tuple[Path, ...],
    outcomes: str | None,
    learns: bool,
    time_field: str | None,
    keep: Path | None,
    window: int | None,
    budget: float | None,
    blocks: bool,
    output: str,
    stated: StatedInput,
) -> None:
    """Re-grade a suite's constraints from its task's outcomes, from the history of its batches, or from both."""
    from prismadv.assessment.history.revision import block_drift
    from prismadv.tables.folders import FolderReader
    from sifta import calibration
    from sifta.calibration.history import describe_history, in_time_order, learn
    from sifta.outcomes import known_outcomes, read_outcomes

    if not learns and (files or time_field or keep or window or budget or blocks):
        raise click.UsageError("BATCH, --time-field, --keep, --window, --budget and --block-drift need --history")
    if not learns and outcomes is None:
        raise click.UsageError("give --outcomes FILE, --history BATCH..., or both")
    if learns and not files and not (keep and keep.exists()):
        raise click.UsageError("--history needs batches, or a file that --keep has written")
    if keep and keep.resolve() == Path(output).resolve():
        raise click.UsageError("--keep and --output name the same file")
    refuse_overwriting([Path(output)], [Path(outcomes) if outcomes else None, *files])
    suite = original = load_suite(suite_file)
    options = stated.options(suite.input)
    folders = FolderReader(suite, stated.options)
    observed = read_outcomes(outcomes, options, folders) if outcomes is not None else []
    lines: list[str] = []
    changes: list[str] = []
    sources: list[str] = []
    if learns:
        firsts = {batch.resolve(): folders.first_of(batch) for batch in files}
        known = known_outcomes(outcomes) if outcomes else {}
        failed = {firsts.get(batch, batch).resolve(): failed for batch, (_, failed) in known.items()}
        if len(suite.tables) > 1:
            say(f"history follows the table {suite.first_table} alone")
        batches = in_time_order(list(firsts.values()), options, time_field)
        learned = learn(suite, _history(keep, window, budget), batches, options, failed)
        suite = block_drift(learned.suite, learned.history) if blocks else learned.suite
        changes += describe_history(original, suite)
        sources.append(f"{learned.history.batches} batches")
        lines += [f"drift in {place}: {drift.text}" for place, drift in learned.drifts]
        if learned.skipped:
            newest = f"{learned.history.newest:%Y-%m-%d %H:%M}"
            lines.append(f"skipped {learned.skipped} batches that are no later than those in {keep}, up to {newest}")
    revised = calibration.calibrate(suite, observed) if outcomes is not None else suite
    changes += calibration.describe(suite, revised)
    sources += [f"{len(observed)} outcomes"] * (outcomes is not None)
    save_suite(revised, output)
    if keep:
        save_history(learned.history, keep)
    counts = f"{len(changes)} change{'s' * (len(changes) != 1)} from {' and '.join(sources)}"
    show(*lines, f"{output} for {suite.task}: {counts}", *(f"  {change}" for change in changes))
    if outcomes is not None:
        before, after = (calibration.backtest(version, observed) for version in (original, revised))
        click.echo(
            f"On those batches, false alarms go from {before.false_alarms} to {after.false_alarms}, "
            f"and misses from {before.missed} to {after.missed}."
        )


def _history(keep: Path | None, window: int | None, budget: float | None) -> History:
    history = load_history(keep) if keep and keep.exists() else History(window_seconds=window)
    if window not in (None, history.window_seconds):
        raise click.UsageError(f"{keep} was made with another --window; name a new file")
    return history.model_copy(update={"budget": budget or history.budget})


@click.command("calibration")
@path_argument
@dataset_option
@run_option
@click.option("--splits", type=click.IntRange(1), default=5, show_default=True)
def bench_calibration(path: Path, names: tuple[str, ...], run: str | None, splits: int) -> None:
    """Calibrate on half of each EIDBench task's batches, and score on the other half."""
    from prismadv.research.bench.eid_cases import find_datasets
    from prismadv.research.bench.generator import Generator
    from sifta.bench import score_calibration

    for name, score in score_calibration(find_datasets(path, names), Generator(run), splits, say).items():
        click.echo(f"{name:<46}macro-F1 {score:.1f}")
