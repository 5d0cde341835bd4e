"""`prismadv register`, and the options and steps that `prismadv adopt` shares with it."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click
from pydantic import ValidationError

from prismadv.cli.display import say, warn_if_blind
from prismadv.cli.evidence_options import probe_seconds_option, probed, run_option
from prismadv.cli.options import StatedInput, entry_option, input_options, root_option, strict_option
from prismadv.cli.samples import read_samples, sample_files
from prismadv.errors import first_problem
from prismadv.suites.coverage import summarise
from prismadv.suites.wording import printable
from prismadv_services.commands.control import (
    MODE,
    Command,
    acting_owner,
    audit_option,
    broker_option,
    delivery_option,
    describe_policy,
    how_to_consume,
    owner_option,
    stated_policy,
)
from prismadv_services.commands.mode import (
    inference_options,
    key_wait_option,
    on_drift_option,
    on_failure_option,
    quarantine_option,
)
from prismadv_services.commands.references import reference_option, remarks_on_tables, table_of

if TYPE_CHECKING:
    from prismadv.evidence.probing.inputs import NamedSample
    from prismadv.evidence.task import Task
    from prismadv.stream.events import PolicyChange, Registration, RegistrationAnswer
    from prismadv.suites.suite import InputOptions, Suite
    from prismadv_services.storage.location import StorageSettings


@dataclass(frozen=True)
class TaskOptions:
    """What `task_options` adds to a command."""

    name: str | None
    root: str | None
    entries: tuple[str, ...]
    samples: tuple[str, ...]
    references: dict[str, str]
    edited: str | None
    run: str | None
    probe_seconds: float | None
    stated: StatedInput

    def files(self, source: str) -> dict[str, Path | None]:
        """The sample of each table, the source's first. One that is None is to be drawn from its topic."""
        given = sample_files(self.samples)
        files: dict[str, Path | None] = dict(given) if isinstance(given, dict) else {}
        # A reference's sample alone may be given, and is then not the source's.
        if not files or files.keys() <= self.references.keys():
            files = {table_of(source, self.references): given if isinstance(given, Path) else None} | files
        if (first := next(iter(files))) in self.references:
            raise click.UsageError(f"the first --sample is the source's, but {first} is a --reference")
        return files | {name: files.get(name) for name in self.references}

    def load(self, file: Path) -> "Task":
        from prismadv.evidence.code import check_syntax
        from prismadv.evidence.loading.other_files import is_suite
        from prismadv.evidence.schemas import schema_language
        from prismadv.evidence.task import SUITE, Task, load_task

        if is_suite(file) and not schema_language(file):
            if self.run or self.root or self.entries or self.edited:
                raise click.UsageError("a suite is registered as it is, with no --run, --root, --entry or --edited")
            suite = self.suite_in(file)
            return Task(name=suite.task, file=file.name, code="", language=SUITE, digest=suite.version)
        task = load_task(file, self.name, self.root, self.entries, probed=self.run is not None)
        check_syntax(task)
        return task

    def suite_in(self, file: Path) -> "Suite":
        from prismadv.evidence.task import task_name
        from prismadv.suites.suite import load_suite

        suite = load_suite(file)
        return suite.revised(task=task_name(file, self.name or suite.task))


def task_options(command: Command) -> Command:
    options = [
        click.option(
            "--sample",
            "samples",
            metavar="[NAME=]FILE",
            multiple=True,
            help="Records on which the task works. Default: drawn from the source, unless TASK is a schema or a suite. "
            "For several tables, NAME=FILE for each, the source's first.",
        ),
        reference_option,
        click.option("--name", help="The task's name. Default: its file's."),
        click.option("--edited", metavar="SUITE", help="A copy of the task's suite whose edits are to go live."),
        root_option,
        entry_option,
        run_option,
        probe_seconds_option,
        input_options,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def build_registration(
    file: Path,
    task: "Task",
    options: TaskOptions,
    settings: "StorageSettings",
    owner: str,
    source: str,
    policy: "PolicyChange",
    strict: bool,
    group: str | None,
) -> "Registration":
    """It draws the sample and runs the probes. Only a large sample is written, to the storage location."""
    from prismadv.evidence.task import SUITE
    from prismadv.stream.events import NO_SAMPLE, Registration
    from prismadv.suites.suite import load_suite
    from prismadv_services.storage.location import pack_sample
    from prismadv_services.tasks import registration as sending

    reading = options.stated.options()
    edited = load_suite(options.edited) if options.edited else None
    files, packed, probes = options.files(source), {}, {}
    first = next(iter(files))
    if task.language == SUITE:
        edited = options.suite_in(file)
        if files[first]:
            reading = options.stated.options(edited.input)
            _try_on(edited, read_samples({name: path for name, path in files.items() if path}, reading))
    elif task.needs_sample or options.samples or options.run:
        with TemporaryDirectory(prefix="prismadv-sample-") as folder:
            samples = _samples(settings, owner, {first: source, **options.references}, group, files, reading, folder)
            probes = probed(file, task, samples, options.run, options.probe_seconds, named=len(samples) > 1)
            packed = {one.name: pack_sample(one.path, reading, owner, settings.storage, one.file) for one in samples}
    try:
        request = Registration(
            task=task,
            source=source,
            table=first if len(packed) > 1 else None,
            sample=packed.pop(first, NO_SAMPLE),
            other_samples=packed,
            references=options.references,
            edited=edited,
            probes=probes.pop(first, None),
            other_probes=probes,
            policy=policy,
            strict=strict,
            group=group,
        )
    except ValidationError as error:
        raise sending.RegistrationError(f"invalid {first_problem(error)}") from error
    sending.check_size(request)
    return request


def submit(settings: "StorageSettings", owner: str, request: "Registration", wait: int) -> "RegistrationAnswer | None":
    """Create the task's topics and send it. None with no `wait`; otherwise the answer, which has a suite."""
    from prismadv.stream.events import Policy
    from prismadv_services.kafka.deliveries import present_delivery
    from prismadv_services.tasks import registration as sending

    cluster, topics, task = settings.cluster, settings.topics, request.task
    if files := [*(module.file for module in task.modules), *(one.file for one in task.lookups if not one.left_out)]:
        # The root may have been found, not stated, so the owner sees what leaves the machine.
        say(f"sending {task.path} with {', '.join(files)}")
    is_stated = "delivery" in request.policy
    delivery = Policy().changed(request.policy).delivery if is_stated else present_delivery(cluster, topics, task.name)
    if not sending.prepare_topics(cluster, topics, owner, task.name, request.source, delivery):
        command = sending.topics_command(task.name, request.source, delivery)
        click.echo(f"prismadv: warning: you may not create topics; ask an operator to run {command}", err=True)
    if not wait:
        sending.send_registration(cluster, topics, owner, request)
        click.echo(f"{task.name}: sent to {topics.registrations(owner)}")
        return None
    answer = sending.request_suite(cluster, topics, owner, request, wait)
    if (suite := answer.suite) is None:
        raise sending.RegistrationError(printable(f"the generator refused {task.name}: {answer.reason}"))
    if answer.status != "refused":
        state = "is published" if answer.status == "published" else "is already live"
        version = f"version {answer.number} ({suite.version})"
        click.echo(f"{task.name}: {version} {state}; constraints: {len(suite.constraints)}")
        if answer.policy:
            click.echo(describe_policy(answer.policy))
        for remark in remarks_on_tables(suite, request.references):
            click.echo(f"note: {remark}")
    return answer


def _start_at(settings: "StorageSettings", owner: str, task: str, source: str, group: str) -> dict[int, int] | None:
    """A shared task begins where its group stands, or the consumer would pass over what it has not read."""
    from prismadv_services.adoption.groups import Group
    from prismadv_services.adoption.sharing import Sharing
    from prismadv_services.kafka.logs import open_logs

    with open_logs(settings, owner) as logs:
        standing = Group(settings.cluster, group).offsets(source, logs.bounds(source))
        return Sharing(logs, settings.topics, task, source).first_offsets(standing) if standing else None


def _try_on(suite: "Suite", samples: "list[NamedSample]") -> None:
    from prismadv.validation.validator import Validator

    validator = Validator([suite.of_table()], references={other.name: other.table for other in samples[1:]})
    for result in validator.validate(samples[0].table)[0].violations:
        say(f"warning: the sample breaks the check that {result.label}: {result.detail}")


def _samples(
    settings: "StorageSettings",
    owner: str,
    topics: dict[str, str],
    group: str | None,
    files: dict[str, Path | None],
    reading: "InputOptions",
    folder: str,
) -> "list[NamedSample]":
    """`topics` has the source first, as `files` does. What is drawn is written to `folder`."""
    from prismadv.tables import read_sample
    from prismadv_services.adoption.tables import sample_table, scalars
    from prismadv_services.kafka.logs import open_logs
    from prismadv_services.storage.location import check_sample_size

    (first, source), *references = topics.items()
    own = Path(folder, f"{first if len(files) > 1 else 'sample'}.jsonl")
    paths = {name: path or Path(folder, f"{name}.jsonl") for name, path in files.items()}
    paths[first] = files[first] or _drawn(settings, owner, source, group, own)
    for path in paths.values():
        check_sample_size(path)
    if lacking := [(name, topic) for name, topic in references if files[name] is None]:
        sought = set(scalars(read_sample(paths[first], reading).records()))
        with open_logs(settings, owner) as logs:
            for name, topic in lacking:
                drawn = sample_table(logs, topic, settings, sought)
                click.echo(printable(drawn.report[0]))
                paths[name].write_bytes(drawn.content)
    return read_samples(paths, reading)


def _drawn(settings: "StorageSettings", owner: str, source: str, group: str | None, file: Path) -> Path:
    from prismadv_services.adoption.drawing import Drawer
    from prismadv_services.adoption.groups import Group
    from prismadv_services.adoption.sampling import sample_topic
    from prismadv_services.kafka.logs import open_logs
    from prismadv_services.storage.location import MAX_INLINE_BYTES

    with open_logs(settings, owner) as logs:
        # What the consumer has not got past may be the very record that breaks it.
        consumed = Group(settings.cluster, group).offsets(source, logs.bounds(source)) if group else None
        drawn = sample_topic(Drawer(logs, source, settings.schema_registry), before=consumed, packed=MAX_INLINE_BYTES)
    for line in drawn.report:
        click.echo(printable(line))
    file.write_bytes(drawn.content)
    return file


@click.command()
@click.argument("task_file", metavar="TASK", type=click.Path(path_type=Path))
@click.option("--source", required=True, metavar="TOPIC", help="The topic that the task consumes.")
@click.option("--group", help="The task's consumer group, for `status`, the sample, and where a shared task begins.")
@owner_option
@click.option("--mode", type=MODE, help="Use shadow for a first run. Default: the task's present mode, or enforce.")
@delivery_option
@audit_option
@on_failure_option
@quarantine_option
@on_drift_option
@key_wait_option
@inference_options
@broker_option
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Also save the live suite here.")
@click.option(
    "--wait",
    type=click.IntRange(0),
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the generator's answer; 0 only sends.",
)
@strict_option
@task_options
def register(
    task_file: Path,
    source: str,
    group: str | None,
    owner: str | None,
    mode: str | None,
    delivery: str | None,
    audit: float | None,
    on_failure: str | None,
    quarantine: str | None,
    on_drift: str | None,
    key_wait: int | None,
    inference: dict[str, Any],
    broker: str | None,
    output: Path | None,
    wait: int,
    strict: bool,
    **given: Any,
) -> None:
    """Send a task's code and a sample to the generator, which publishes the suite that gates it.

    TASK may also be a schema, or a suite that is to go live as it is.
    """
    from prismadv.stream.events import Policy
    from prismadv.suites.suite import save_suite
    from prismadv_services.storage.location import StorageSettings
    from prismadv_services.tasks.registration import RegistrationError

    options = TaskOptions(**given)
    if (output or strict) and not wait:
        raise click.UsageError(f"{'-o' if output else '--strict'} needs the generator's answer, so --wait cannot be 0")
    if output and output.resolve() in (file.resolve() for file in (task_file, *options.files(source).values()) if file):
        raise RegistrationError(f"-o would overwrite {output}")
    settings = StorageSettings.load(broker=broker)
    owner = acting_owner(settings, owner)
    policy = stated_policy(
        mode=mode,
        delivery=delivery,
        audit_share=audit,
        on_failure=on_failure,
        quarantine=quarantine,
        on_drift=on_drift,
        key_wait_seconds=key_wait,
        **inference,
    )
    task = options.load(task_file)
    request = build_registration(task_file, task, options, settings, owner, source, policy, strict, group)
    if delivery == "shared" and group:
        request = request.model_copy(update={"start": _start_at(settings, owner, task.name, source, group)})
    if (answer := submit(settings, owner, request, wait)) is None or (suite := answer.suite) is None:
        return
    if answer.status == "refused":
        click.echo(f"{task.name}: nothing is published or changed, because of --strict")
    if coverage := summarise(suite):
        click.echo(printable(coverage.line))
    if answer.status == "refused":
        warn_if_blind(suite)
        click.get_current_context().exit(1)
    for note in suite.notes:
        click.echo(printable(f"note: {note}"))
    click.echo(how_to_consume(settings.topics, task.name, source, answer.policy or Policy()))
    if delivery == "shared":
        click.echo(f"{settings.topics.gated(task.name)} gets only the records that are released from quarantine.")
    warn_if_blind(suite)
    if output:
        save_suite(suite, output)
