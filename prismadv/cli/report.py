"""`prismadv report`."""

from pathlib import Path

import click

from prismadv.cli.display import say, warn_if_blind
from prismadv.cli.options import entry_option, root_option
from prismadv.cli.outputs import refuse_other_kind, refuse_overwriting, write
from prismadv.errors import InputError
from prismadv.suites.suite import load_suite
from prismadv.suites.wording import printable

_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("suite_file", metavar="SUITE", type=_FILE)
@click.option("-o", "--output", required=True, metavar="PAGE", type=_FILE, help="Where to write the HTML page.")
@click.option("--task", metavar="FILE", type=_FILE, help="The task's code.  [default: its file beside the suite]")
@click.option(
    "--verdicts", metavar="FILE", type=_FILE, multiple=True, help="JSON Lines of `validate` or the gate; repeatable."
)
@click.option("--backtest", metavar="FILE", type=_FILE, help="The result of `prismadv backtest`, or its folder.")
@click.option("--outcomes", metavar="FILE", type=_FILE, help="How the task fared on the verdicts' batches.")
@click.option("--history", "history_file", metavar="FILE", type=_FILE, help="The task's history, to chart its drift.")
@click.option(
    "--window",
    type=click.IntRange(0, 7 * 86_400),
    default=3_600,
    show_default=True,
    metavar="SECONDS",
    help="Without --history, how the gate's verdicts are pooled for drift; with 0 they are not.",
)
@click.option("--previous", metavar="SUITE", type=_FILE, help="An earlier version to compare with.")
@root_option
@entry_option
def report(
    suite_file: Path,
    output: Path,
    task: Path | None,
    verdicts: tuple[Path, ...],
    backtest: Path | None,
    outcomes: Path | None,
    history_file: Path | None,
    window: int,
    previous: Path | None,
    root: str | None,
    entries: tuple[str, ...],
) -> None:
    """Write one self-contained HTML page on which to judge a suite."""
    from prismadv.assessment.backtest.result import RESULT_FILE, load_backtest
    from prismadv.assessment.history import load_history
    from prismadv.assessment.report.code import find_task
    from prismadv.assessment.report.drift import replay
    from prismadv.assessment.report.history import check_size, read_history
    from prismadv.assessment.report.page import Evidence, render_page

    if outcomes is not None and not verdicts:
        raise click.UsageError("--outcomes needs --verdicts")
    refuse_overwriting([output], [suite_file, task, *verdicts, backtest, outcomes, history_file, previous])
    refuse_other_kind(output, "report", b"<!doctype html>")
    suite = load_suite(suite_file)
    code, warnings = find_task(suite, suite_file.parent, task, root, entries)
    history = read_history(suite, verdicts, outcomes)
    warnings += history.warnings
    tested = None
    if backtest is not None:
        backtest = backtest / RESULT_FILE if backtest.is_dir() else backtest
        check_size([backtest])
        tested = load_backtest(backtest)
    if tested is not None and tested.task != suite.task:
        raise InputError(f"{backtest} is a backtest of {tested.task}, not of {suite.task}")
    earlier = None if previous is None else load_suite(previous)
    if tested is not None and tested.suite_version != suite.version:
        which = "the earlier" if earlier and earlier.version == tested.suite_version else "another"
        warnings.append(f"The backtest is of {which} version of the suite, {tested.suite_version}.")
    if earlier is not None and earlier.task != suite.task:
        warnings.append(f"The earlier suite is of another task, {earlier.task}.")
    metrics = load_history(history_file) if history_file else replay(history.batches, window or None)
    page = render_page(suite, Evidence(code, history.batches, tested, earlier, warnings, metrics))
    write(output, page)
    for warning in warnings:
        say(warning)
    warn_if_blind(suite)
    click.echo(printable(f"{output} for {suite.task}: {len(suite.constraints)} constraints"))
