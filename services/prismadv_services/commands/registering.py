"""The steps of a registration, which `register` and `adopt` share. They load Polars, so import them late."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from prismadv.cli.display import say, show
from prismadv.cli.evidence_options import probed
from prismadv.cli.options import StatedInput
from prismadv.cli.samples import read_samples, sample_files
from prismadv.errors import validation_errors
from prismadv.evidence.code import check_syntax
from prismadv.evidence.loading.other_files import is_suite
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.schemas.files import schema_language
from prismadv.evidence.task import SUITE, Task, load_task, task_name
from prismadv.stream.events import NO_SAMPLE, Policy, PolicyChange, Registration, RegistrationAnswer
from prismadv.suites.constraints.metrics import REFERENCE_NAME, Membership
from prismadv.suites.suite import InputOptions, Suite, load_suite
from prismadv.suites.wording import printable
from prismadv.tables import read_sample
from prismadv.validation.validator import Validator
from prismadv_services.adoption.drawing import Drawer
from prismadv_services.adoption.groups import Group
from prismadv_services.adoption.sampling import held_records, sample_topic
from prismadv_services.adoption.sharing import Sharing
from prismadv_services.adoption.tables import sample_table, scalars
from prismadv_services.commands.control import describe_policy
from prismadv_services.kafka.catalogue import present_delivery
from prismadv_services.kafka.logs import Logs, open_logs
from prismadv_services.storage.location import MAX_INLINE_BYTES, StorageSettings, check_sample_size, pack_sample
from prismadv_services.tasks.registration import (
    RegistrationError,
    check_size,
    prepare_topics,
    request_suite,
    send_registration,
    topics_command,
)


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
            files = {_table_of(source, self.references): given if isinstance(given, Path) else None} | files
        if (first := next(iter(files))) in self.references:
            raise click.UsageError(f"the first --sample is the source's, but {first} is a --reference")
        return files | {name: files.get(name) for name in self.references}

    def load(self, file: Path) -> Task:
        if is_suite(file) and not schema_language(file):
            if self.run or self.root or self.entries or self.edited:
                raise click.UsageError("a suite is registered as it is, with no --run, --root, --entry or --edited")
            suite = self.suite_in(file)
            return Task(name=suite.task, file=file.name, code="", language=SUITE, digest=suite.version)
        task = load_task(file, self.name, self.root, self.entries, probed=self.run is not None)
        check_syntax(task)
        return task

    def suite_in(self, file: Path) -> Suite:
        suite = load_suite(file)
        return suite.revised(task=task_name(file, self.name or suite.task))


@dataclass(frozen=True)
class Registrar:
    """Who registers a task on which topic."""

    settings: StorageSettings
    owner: str
    source: str
    group: str | None

    def build(self, file: Path, task: Task, options: TaskOptions, policy: PolicyChange, strict: bool) -> Registration:
        """It draws the sample and runs the probes. Only a large sample is written, to the storage location."""
        reading = options.stated.options()
        edited = load_suite(options.edited) if options.edited else None
        files, packed, probes = options.files(self.source), {}, {}
        first, storage = next(iter(files)), self.settings.storage
        if task.language == SUITE:
            edited = options.suite_in(file)
            if files[first]:
                reading = options.stated.options(edited.input)
                _try_on(edited, read_samples({name: path for name, path in files.items() if path}, reading))
        elif task.needs_sample or options.samples or options.run:
            with TemporaryDirectory(prefix="prismadv-sample-") as folder:
                samples = self._samples(task.name, options, reading, folder)
                probes = probed(file, task, samples, options.run, options.probe_seconds, named=len(samples) > 1)
                packed = {one.name: pack_sample(one.path, reading, self.owner, storage, one.file) for one in samples}
        with validation_errors("invalid registration", RegistrationError):
            request = Registration(
                task=task,
                source=self.source,
                table=first if len(packed) > 1 else None,
                sample=packed.pop(first, NO_SAMPLE),
                other_samples=packed,
                references=options.references,
                edited=edited,
                probes=probes.pop(first, None),
                other_probes=probes,
                policy=policy,
                strict=strict,
                group=self.group,
            )
        check_size(request)
        return request

    def start(self, task: str) -> dict[int, int] | None:
        """A shared task begins where its group stands, or the consumer would pass over what it has not read."""
        with open_logs(self.settings, self.owner) as logs:
            standing = self._consumed(logs)
            return Sharing(logs, self.settings.topics, task, self.source).first_offsets(standing) if standing else None

    def _consumed(self, logs: Logs) -> dict[int, int] | None:
        group = Group(self.settings.cluster, self.group) if self.group else None
        return group.offsets(self.source, logs.bounds(self.source)) if group else None

    def _samples(self, task: str, options: TaskOptions, reading: InputOptions, folder: str) -> list[NamedSample]:
        """What is drawn is written to `folder`."""
        files = options.files(self.source)
        paths = {name: path or Path(folder, f"{name}.jsonl") for name, path in files.items()}
        if files[first := next(iter(files))] is None:
            paths[first] = Path(folder, f"{first if len(files) > 1 else 'sample'}.jsonl")
            paths[first].write_bytes(self._drawn(task))
        for path in paths.values():
            check_sample_size(path)
        if lacking := [(name, topic) for name, topic in options.references.items() if files[name] is None]:
            sought = set(scalars(read_sample(paths[first], reading).records()))
            with open_logs(self.settings, self.owner) as logs:
                for name, topic in lacking:
                    drawn = sample_table(logs, topic, self.settings, sought)
                    show(*drawn.report)
                    paths[name].write_bytes(drawn.content)
        return read_samples(paths, reading)

    def _drawn(self, task: str) -> bytes:
        """What is held, or what the consumer has not got past, may be the very record that breaks it."""
        held, doubt = held_records(self.settings, self.owner, task, self.source)
        with open_logs(self.settings, self.owner) as logs:
            drawer = Drawer(logs, self.source, self.settings.schema_registry)
            drawn = sample_topic(drawer, before=self._consumed(logs), packed=MAX_INLINE_BYTES, held=held)
        show(*drawn.report)
        if doubt:
            say(f"warning: {doubt}")
        return drawn.content


def submit(settings: StorageSettings, owner: str, request: Registration, wait: int) -> RegistrationAnswer | None:
    """Create the task's topics and send it. None with no `wait`; otherwise the answer, which has a suite."""
    cluster, topics, task = settings.cluster, settings.topics, request.task
    if files := [*(module.file for module in task.modules), *(one.file for one in task.lookups if not one.left_out)]:
        # The root may have been found, not stated, so the owner sees what leaves the machine.
        say(f"sending {task.path} with {', '.join(files)}")
    is_stated = "delivery" in request.policy
    delivery = Policy().changed(request.policy).delivery if is_stated else present_delivery(cluster, topics, task.name)
    if not prepare_topics(cluster, topics, owner, task.name, request.source, delivery):
        command = topics_command(task.name, request.source, delivery)
        say(f"warning: you may not create topics; ask an operator to run {command}")
    if not wait:
        send_registration(cluster, topics, owner, request)
        click.echo(f"{task.name}: sent to {topics.registrations(owner)}")
        return None
    answer = request_suite(cluster, topics, owner, request, wait)
    if (suite := answer.suite) is None:
        raise RegistrationError(printable(f"the generator refused {task.name}: {answer.reason}"))
    if answer.status != "refused":
        state = "is published" if answer.status == "published" else "is already live"
        version = f"version {answer.number} ({suite.version})"
        click.echo(f"{task.name}: {version} {state}; constraints: {len(suite.constraints)}")
        if answer.policy:
            click.echo(describe_policy(answer.policy))
        for remark in _remarks_on_tables(suite, request.references):
            click.echo(f"note: {remark}")
    return answer


def _try_on(suite: Suite, samples: list[NamedSample]) -> None:
    validator = Validator([suite.of_table()], references={other.name: other.table for other in samples[1:]})
    for result in validator.validate(samples[0].table)[0].violations:
        say(f"warning: the sample breaks the check that {result.label}: {result.detail}")


def _table_of(source: str, taken: Collection[str]) -> str:
    """A name for the source's table, by which the analysis may know it in the code."""
    name = source.rpartition(".")[2]
    name = name if re.fullmatch(REFERENCE_NAME, name) else "source"
    while name.lower() in map(str.lower, taken):
        name = f"source_{name}"[:64]
    return name


def _remarks_on_tables(suite: Suite, topics: Mapping[str, str]) -> Iterator[str]:
    named = {c.metric.reference for c in suite.of_table().active if isinstance(c.metric, Membership)}
    for name in sorted(named - topics.keys()):
        yield f"no --reference gives a topic for {name}, so the validators need its file in their `references`"
    for name in sorted(topics.keys() - named):
        yield f"no check looks a key up in {name}, so the gate does not read {topics[name]}"
    if others := sorted({check.table for check in suite.active if check.table}):
        yield f"the gate judges only the source's records, so it leaves out the checks on {', '.join(others)}"
