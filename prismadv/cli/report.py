"""`prismadv report`."""

from pathlib import Path

import click

from prismadv.cli.display import say, warn_if_blind
from prismadv.cli.options import StatedInput, entry_option, input_options, root_option
from prismadv.cli.outputs import refuse_other_kind, refuse_overwriting, write
from prismadv.cli.validate import named_files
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
@click.option("--backtest", metavar="FILE", type=_FILE, help="The folder of `prismadv backtest`, or its result.")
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
@click.option("--reference", "references", metavar="NAME=FILE", multiple=True, help="A table that the suite names.")
@root_option
@entry_option
@input_options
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
    references: tuple[str, ...],
    root: str | None,
    entries: tuple[str, ...],
    stated: StatedInput,
) -> None:
    """Write one self-contained HTML page on which to judge a suite.

    The page holds the task's code and offending values. It lists every rejection, and is refused past 32 MiB.

    A backtest of another version is judged again from the batches in its folder, and the task is not run. Repeat the
    --reference, --separator, --encoding and --null that the backtest had.

    For the gate's verdicts, save the values of its topic, one a line, as `kcat -C -e -q -b BROKER -t verdicts` does.
    `prismadv suites show` saves the live suite.
    """
    from prismadv.assessment.backtest.rejudging import judge_for
    from prismadv.assessment.backtest.result import RESULT_FILE, load_backtest
    from prismadv.assessment.history import load_history
    from prismadv.assessment.report.code import find_task
    from prismadv.assessment.report.drift import replay
    from prismadv.assessment.report.history import check_size, read_batches
    from prismadv.assessment.report.page import Evidence, render_page

    if outcomes is not None and not verdicts:
        raise click.UsageError("--outcomes needs --verdicts")
    backtest = backtest / RESULT_FILE if backtest and backtest.is_dir() else backtest
    files = named_files(references)
    inputs = [suite_file, task, *verdicts, backtest, outcomes, history_file, previous, *map(Path, files.values())]
    refuse_overwriting([output], inputs)
    refuse_other_kind(output, "report", b"<!doctype html>")
    suite = load_suite(suite_file)
    code, warnings = find_task(suite, suite_file.parent, task, root, entries)
    batches, remarks = read_batches(suite, verdicts, outcomes)
    warnings += remarks
    tested = None
    if backtest is not None:
        check_size([backtest])
        if (stored := load_backtest(backtest)).task != suite.task:
            raise InputError(f"{backtest} is a backtest of {stored.task}, not of {suite.task}")
        tested = judge_for(suite, stored, backtest.parent, files, stated.options)
        warnings += tested.doubts(suite, code)
    earlier = None if previous is None else load_suite(previous)
    if earlier is not None and earlier.task != suite.task:
        warnings.append(f"The earlier suite is of another task, {earlier.task}.")
    metrics = load_history(history_file) if history_file else replay(batches, window or None)
    page = render_page(suite, Evidence(code, batches, tested, earlier, warnings, metrics))
    write(output, page)
    for warning in warnings:
        say(warning)
    warn_if_blind(suite)
    click.echo(printable(f"{output} for {suite.task}: {len(suite.constraints)} constraints"))
