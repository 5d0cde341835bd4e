"""`prismadv backtest`."""

from collections.abc import Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from prismadv.assessment.backtest import Backtest
from prismadv.assessment.backtest.files import earlier_files, junit_xml, save_backtest
from prismadv.cli.corrupt import seed_option
from prismadv.cli.display import say
from prismadv.cli.evidence_options import schema_option, writer_schema
from prismadv.cli.options import StatedInput, entry_option, input_options, root_option
from prismadv.cli.outputs import refuse_other_kind, refuse_overwriting, write
from prismadv.cli.samples import SAMPLE_HELP, file_names, sample_files
from prismadv.cli.validate import named_files
from prismadv.errors import InputError
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.probing.kafka import is_consumer_command
from prismadv.evidence.task import load_task
from prismadv.suites.suite import Suite, load_suite
from prismadv.suites.wording import printable, with_table

_PATH = click.Path(path_type=Path)
_BATCHES = 40


@click.command()
@click.argument("task_file", metavar="TASK", type=_PATH)
@click.argument("suite_file", metavar="SUITE", type=_PATH)
@click.option("--sample", "sample_options", required=True, metavar="[NAME=]FILE", multiple=True, help=SAMPLE_HELP)
@click.option(
    "--run",
    "command",
    required=True,
    metavar="COMMAND",
    help="RUNS THE TASK'S CODE on each batch. Takes {task}, {batch}, {input}, {output} and a table's {NAME}; "
    "for a Kafka consumer, {broker}, {topic}, {output_topic}, {dead_letter_topic} and {registry}.",
)
@schema_option
@click.option("--batches", type=click.IntRange(1, 999), help=f"How many to corrupt.  [default: {_BATCHES}]")
@seed_option
@click.option("--config", metavar="FILE", type=_PATH, help="A YAML file of faults; each makes one batch.")
@click.option("-o", "--output", metavar="DIR", type=_PATH, help="Keeps the batches, backtest.json and outcomes.csv.")
@click.option("--junit", metavar="FILE", type=_PATH, help="Where to write JUnit XML.")
@click.option("--max-misses", type=click.IntRange(0), default=0, show_default=True, help="Exit 1 on more.")
@click.option("--max-false-alarms", type=click.IntRange(0), help="Exit 1 on more needless blocks.  [default: any]")
@click.option(
    "--task-asserts", is_flag=True, help="The task fails on wrong results: record each clean run as a success."
)
@click.option("--timeout", type=click.FloatRange(0.1, 86_400), default=60, show_default=True, help="Seconds a run.")
@click.option("--reference", "references", metavar="NAME=FILE", multiple=True, help="A table that the suite names.")
@root_option
@entry_option
@input_options
def backtest(
    task_file: Path,
    suite_file: Path,
    sample_options: tuple[str, ...],
    command: str,
    batches: int | None,
    seed: int | None,
    config: Path | None,
    output: Path | None,
    junit: Path | None,
    max_misses: int,
    max_false_alarms: int | None,
    task_asserts: bool,
    timeout: float,
    references: tuple[str, ...],
    root: str | None,
    entries: tuple[str, ...],
    stated: StatedInput,
) -> None:
    """Run a task on corrupted batches, and see what its suite catches.

    This runs the task's code, with your rights. Exits 1 if the suite misses harm, and 2 if it could not do its job.
    """
    from prismadv.assessment.backtest.choosing import choose_corruptions, configured
    from prismadv.assessment.backtest.trials import Subject, run_trials
    from prismadv.evidence.faults import open_sheet
    from prismadv.evidence.faults.config import load_config
    from prismadv.evidence.probing.several_tables import reads_by_table
    from prismadv.tables import read_sample, read_table
    from prismadv.validation.validator import Validator

    if config is not None and batches is not None:
        raise click.UsageError("give either --batches or --config")
    files, given = named_files(references), sample_files(sample_options)
    paths = given if isinstance(given, dict) else {"sample": Path(sample_options[0])}
    outputs = (earlier_files(output) if output else []) + ([junit] if junit else [])
    refuse_overwriting(outputs, [task_file, suite_file, *paths.values(), config, *map(Path, files.values())])
    if junit is not None:
        _check_junit(junit, output)
    suite = load_suite(suite_file)
    task = load_task(task_file, suite.task, root, entries, probed=True)
    names = _in_a_batch(suite, paths, files, suite_file) if isinstance(given, dict) else file_names(paths)
    options = {name: stated.options(suite.input_of(name)) for name in names}
    samples = [NamedSample(n, file, paths[n], read_sample(paths[n], options[n])) for n, file in names.items()]
    # A consumer's topic carries the first table, and only that can be changed.
    changeable = samples[:1] if is_consumer_command(command) else samples
    sheets = {sample.name: open_sheet(sample.path, sample.table) for sample in changeable}
    if config is not None:
        chosen = load_config(config)
        seed = chosen.seed if seed is None else seed
        changes = [configured(fault, changeable, seed) for fault in chosen.faults]
    else:
        seed, reads = seed or 0, reads_by_table(task, samples)
        for name in (name for name in names if not reads[name]):
            # Of another language, only the probes behind the suite know what is read.
            coverage = suite.of_table(name if len(names) > 1 else None).coverage
            reads[name] = [entry.field for entry in coverage or () if entry.field]
        changes = choose_corruptions(samples, sheets, reads, batches or _BATCHES, seed)
    validator = Validator([suite], references={name: read_table(file) for name, file in files.items()})
    if suite.code_version is not None and not task.has_version(suite.code_version):
        say(
            f"{task.file} has changed since {suite_file} was generated, or had another --root or --entry then; "
            "the faults aim at the code as it is now"
        )
    say(f"running {task.file}, with your rights, on the sample and {len(changes)} corrupted copies")
    with TemporaryDirectory(prefix="prismadv-") as scratch:
        subject = Subject(
            task_file, command, samples, sheets, options, isinstance(given, dict), timeout, task, writer_schema()
        )
        trials = run_trials(subject, changes, validator, Path(scratch))
        result = Backtest(
            task=suite.task,
            suite_version=suite.version,
            code_version=task.code_version,
            seed=seed,
            task_asserts=task_asserts,
            trials=trials,
        )
        click.echo("\n".join(map(printable, _describe(result, suite, task.file))))
        if output is not None:
            save_backtest(result, Path(scratch), output)
            known = sum(bool(result.outcome_of(trial)) for trial in trials)
            click.echo(printable(f"{output / 'outcomes.csv'} has the {known} sure outcomes, for `prismadv calibrate`."))
    if junit is not None:
        write(junit, junit_xml(result, max_misses, max_false_alarms))
    if all(trial.truth == "unknown" for trial in trials[1:]):
        raise InputError("no corrupted batch had a clear effect on the task, so the suite was not tested")
    click.get_current_context().exit(1 if result.failing_grades(max_misses, max_false_alarms) else 0)


def _in_a_batch(suite: Suite, paths: dict[str, Path], references: Collection[str], suite_file: Path) -> dict[str, str]:
    """What each sample's file is called there, in the suite's order."""
    known = [table.name for table in suite.tables]
    if not known and len(paths) == 1:
        return file_names(paths)
    if unknown := [name for name in paths if name not in known]:
        tables = f"its tables are {', '.join(known)}" if known else "it is for one table"
        raise InputError(f"{suite_file} has no table {unknown[0]!r}: {tables}")
    if lacking := [name for name in known if name not in paths and (name == known[0] or name not in references)]:
        raise InputError(f"{suite_file} has the table {lacking[0]!r}: give it with --sample {lacking[0]}=FILE")
    files = {table.name: Path(table.file) for table in suite.tables if table.name in paths}
    return {name: file.stem + paths[name].suffix for name, file in files.items()}


def _check_junit(file: Path, output: Path | None) -> None:
    refuse_other_kind(file, "JUnit report", b"<?xml")
    if output is not None and file.resolve().is_relative_to(output.resolve()) and file.suffix != ".xml":
        raise InputError(f"{file} could overwrite one of the backtest's own files: end its name in .xml")
    if not file.parent.is_dir() and not (output and file.parent.resolve() == output.resolve()):
        raise InputError(f"cannot write {file}: there is no folder {file.parent}")


def _describe(result: Backtest, suite: Suite, file: str) -> Iterator[str]:
    # A lost column violates every check that reads it, and the one on its presence says why.
    ordered = sorted(suite.active, key=lambda constraint: constraint.metric.kind != "presence")
    blocking = {c.id: with_table(c, suite.first_table) for c in ordered if c.severity == "error"}
    for grade in ("caught", "unknown", "blocked needlessly", "missed"):
        if trials := [trial for trial in result.trials if trial.grade == grade]:
            yield f"{grade.capitalize()} ({len(trials)})"
        for trial in trials:
            yield f"  {trial.name.partition('-')[0]} {trial.fault}"
            if trial.detail:
                yield f"      task: {trial.detail}" + (f" ({file}:{trial.line})" if trial.line else "")
            elif trial.influence == "computed":
                yield "      task: ran, and its results changed"
            if labels := [label for name, label in blocking.items() if name in trial.violated]:
                yield f"      blocked by: {labels[0]}" + f" (and {len(labels) - 1} more)" * (len(labels) > 1)
    counts = result.counts
    unknown = sum(trial.truth == "unknown" for trial in result.trials)
    yield (
        f"Of {len(result.trials)} batches for {result.task}: {counts.rejected} caught, {counts.missed} missed, "
        f"{counts.false_alarms} blocked needlessly, {counts.passed} rightly passed, {unknown} unknown."
    )
    yield "Harm is a crash or visible damage. A merely wrong result looks safe unless the task asserts,"
    yield "so 'blocked needlessly' is an upper bound, and 'missed' a lower one."
    if result.trials[0].decision == "reject":
        yield "The suite rejects the unchanged sample, so what it catches proves little."
