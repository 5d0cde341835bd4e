"""`prismadv generate`."""

from pathlib import Path

import click

from prismadv.cli.display import describe_suite, say, warn_if_blind
from prismadv.cli.evidence_options import model_option, probe_seconds_option, probed, proposing, run_option
from prismadv.cli.options import StatedInput, entry_option, input_options, root_option, strict_option
from prismadv.cli.samples import SAMPLE_HELP, read_samples, sample_files
from prismadv.errors import TaskError
from prismadv.evidence.task import load_task
from prismadv.suites.suite import load_suite, save_suite


@click.command()
@click.argument("task_file", metavar="TASK")
@click.option("--sample", "samples", metavar="[NAME=]FILE", multiple=True, help=f"{SAMPLE_HELP} A schema needs none.")
@click.option("-o", "--output", required=True, metavar="SUITE", help="Where to write the suite. Edits to it are kept.")
@click.option("--name", help="The task's name.  [default: its file's]")
@root_option
@entry_option
@strict_option
@run_option
@probe_seconds_option
@model_option
@input_options
def generate(
    task_file: str,
    samples: tuple[str, ...],
    output: str,
    name: str | None,
    strict: bool,
    run: str | None,
    probe_seconds: float | None,
    model: str | None,
    root: str | None,
    entries: tuple[str, ...],
    stated: StatedInput,
) -> None:
    """Derive the checks that a task's code, or a reader with its schema, needs."""
    from prismadv.evidence.probing.several_tables import reads_by_table
    from prismadv.generation import generate_suite
    from prismadv.generation.from_model.probe_claims import probing_claims
    from prismadv.generation.keep_edits import keep_edits

    sample = sample_files(samples)
    task = load_task(task_file, name, root, entries, probed=run is not None or model is not None)
    if sample is None and (task.needs_sample or run is not None):
        raise click.MissingParameter(param_hint="'--sample'", param_type="option")
    if task.is_schema and model is not None:
        raise click.UsageError("a schema says all that its reader needs, so it takes no --model")
    # A file that is no suite is refused, not overwritten.
    previous = load_suite(output) if Path(output).is_file() and Path(output).stat().st_size else None
    options = stated.options()
    given = [] if sample is None else read_samples({"sample": sample} if isinstance(sample, Path) else sample, options)
    tables, files = {one.name: one.table for one in given}, {one.name: one.file for one in given}
    with proposing(model) as asked:
        proposer = probing_claims(asked, Path(task_file), given, run, probe_seconds) if asked and run else asked
        probes = probed(Path(task_file), task, given, run, probe_seconds, isinstance(sample, dict)) if given else {}
        failure = next((report.failure for report in probes.values() if report.failure), None)
        if previous is not None and failure and task.language:
            raise TaskError(f"{failure.rstrip('.')}. {output} is left as it was")
        suite = generate_suite(task, tables, probes, proposer, files=files)
    if previous is not None and previous.task == suite.task:
        reads = (column for columns in reads_by_table(task, given).values() for column in columns)
        suite = keep_edits(suite, previous, task, set(reads))
    save_suite(suite, output)
    click.echo("\n".join(describe_suite(output, suite)))
    for note in suite.notes:
        say(note)
    if warn_if_blind(suite) and strict:
        click.get_current_context().exit(1)
