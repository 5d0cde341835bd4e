"""`prismadv adopt`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from prismadv.cli.display import describe_suite
from prismadv.suites.coverage import summarise
from prismadv.suites.wording import printable
from prismadv_services.commands.control import (
    acting_owner,
    change_options,
    delivery_option,
    describe_policy,
    how_to_consume,
    reading,
    stated_policy,
)
from prismadv_services.commands.mode import inference_options
from prismadv_services.commands.register import TaskOptions, build_registration, submit, task_options

if TYPE_CHECKING:
    from prismadv.evidence.task import Task
    from prismadv.stream.events import LiveSuite, PolicyChange
    from prismadv.suites.suite import Suite
    from prismadv_services.adoption.moving import Reset, Route
    from prismadv_services.gate_settings import ValidatorSettings

# Seen with librdkafka 2.16. Every gated topic has transaction markers, whether or not its source does.
_CLOSING = (
    "A librdkafka consumer, such as confluent-kafka's, needs enable.auto.commit=false or "
    "enable.auto.offset.store=false: with the defaults it can skip unread records when it closes "
    "on a topic that is written in transactions."
)


@click.command()
@click.argument("task")
@click.option("--source", metavar="TOPIC", help="The topic that the task consumes.")
@click.option("--group", help="The task's consumer group.")
@delivery_option
@click.option("--back", is_flag=True, help="Move the group back to the source. TASK is then the task's name.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option(
    "--uncommitted",
    type=click.Choice(["earliest", "latest"]),
    help="The consumer's auto.offset.reset, for a partition on which the group has committed nothing.",
)
@click.option("--force", is_flag=True, help="Move the group even if records would be lost or repeated.")
@click.option(
    "--move-wait",
    type=click.IntRange(0),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for the gate to catch up and for the group to stop.",
)
@inference_options
@change_options
@task_options
def adopt(
    task: str,
    source: str | None,
    group: str | None,
    delivery: str | None,
    back: bool,
    dry_run: bool,
    uncommitted: "Reset | None",
    force: bool,
    move_wait: int,
    inference: dict[str, Any],
    owner: str | None,
    broker: str | None,
    wait: int,
    **given: Any,
) -> None:
    """Put a running consumer behind the gate, with no record lost or repeated. It is safe to run again."""
    from prismadv_services.adoption.groups import AdoptionError, Group
    from prismadv_services.adoption.moving import Route
    from prismadv_services.gate_settings import ValidatorSettings
    from prismadv_services.kafka.logs import open_logs

    if not back and not (source and group):
        raise click.UsageError("give the consumer's topic with --source, and its group with --group")
    options, settings = TaskOptions(**given), ValidatorSettings.load(broker=broker)
    owner, stated = acting_owner(settings, owner), stated_policy(delivery=delivery, **inference)
    if back and stated:
        raise click.UsageError("--back changes no policy: use `prismadv mode`")
    # No task's name has a dot, so on the way back this is the file that was adopted.
    code = options.load(Path(task)) if not back or "." in task else None
    name = code.name if code else options.name or task
    live, suite = _live(name, broker)
    if live and source not in (None, live.source):
        raise AdoptionError(f"the task {name} is registered on {live.source}: choose another name with --name")
    if back and live is None:
        raise AdoptionError(f"no task is named {name}")
    if live:
        source, group = live.source, group or live.group
    if not (source and group):
        raise AdoptionError(f"the task {name} was registered without a group: give it with --group")
    if live and delivery not in (None, live.policy.delivery):
        raise AdoptionError(f"the task {name} has another delivery: move it with `prismadv mode {name} --delivery`")
    gated, is_shared = settings.topics.gated(name), (live.policy.delivery if live else delivery) == "shared"
    with open_logs(settings, owner) as logs:
        logs.bounds(gated if back else source)
        ends = (gated, source) if back else (source, gated)
        route = Route(logs, Group(settings.cluster, group), *ends, uncommitted, force)
        if not is_shared and route.is_done():
            _echo(f"The group {group} is on {route.destination} already.")
            if live and live.policy.changed(stated) != live.policy:
                _echo("Its policy stays as it is: change it with `prismadv mode`.")
            return
        adoption = _Adoption(settings, route, owner, dry_run, stated, is_shared)
        if code and not back:
            # A task that is a suite has that suite's version for its own.
            is_live = suite is not None and code.code_version in (suite.code_version, suite.version)
            is_live = is_live and live is not None and options.references in ({}, live.references)
            if live and suite and is_live and (live.group, live.policy.changed(stated)) == (group, live.policy):
                _echo(f"{name}: version {live.number} ({live.version}) is already live", describe_policy(live.policy))
                _vet(suite)
            else:
                adoption.register(Path(task), code, options, live, suite, wait)
                live = _live(name, broker)[0]
        if not is_shared and (not back or route.group.members()):
            _echo(_CLOSING)
        if live and is_shared:
            (adoption.leave if back else adoption.stay)(live)
        elif live:
            adoption.move(live, move_wait)
        if dry_run:
            _echo("Nothing was changed.")


@dataclass(frozen=True)
class _Adoption:
    settings: "ValidatorSettings"
    route: "Route"
    owner: str
    dry_run: bool
    stated: "PolicyChange"
    is_shared: bool

    def register(
        self, file: Path, task: "Task", options: TaskOptions, live: "LiveSuite | None", old: "Suite | None", wait: int
    ) -> None:
        from prismadv_services.adoption.drawing import Drawer
        from prismadv_services.adoption.groups import AdoptionError
        from prismadv_services.adoption.moving import first_offsets
        from prismadv_services.adoption.replay import replay
        from prismadv_services.adoption.sharing import Sharing
        from prismadv_services.adoption.tables import read_topic_table
        from prismadv_services.generator.generating import generate
        from prismadv_services.storage.location import pack_sample

        settings, route, owner, source = self.settings, self.route, self.owner, self.route.origin
        standing = route.standing(route.committed(source))
        # A task that is live keeps its policy: another consumer may rely on it.
        policy = self.stated if live else {"mode": "shadow", "quarantine": "rows", **self.stated}
        with TemporaryDirectory(prefix="prismadv-") as scratch:
            # Nothing is stored until the suite has been seen.
            local = settings.model_copy(update={"storage": scratch})
            request = build_registration(file, task, options, local, owner, source, policy, True, route.group.name)
            suite = generate(owner, request, request.edited or old, None, scratch)
        _echo(*describe_suite("the suite", suite), *(f"note: {note}" for note in suite.notes))
        _vet(suite)
        by_rows = live is None or live.policy.quarantine == "rows"
        tables = {
            name: read_topic_table(route.logs, topic, settings).values() for name, topic in request.references.items()
        }
        _echo(*replay(Drawer(route.logs, source, settings.schema_registry), suite, settings, by_rows, tables))
        if self.is_shared:
            start = Sharing(route.logs, settings.topics, task.name, source).first_offsets(standing)
        else:
            start = first_offsets(route.logs, settings, task.name, source, standing)
        if self.dry_run:
            how = "again" if live else f"in shadow mode with row quarantine, from {_offsets(start)} of {source}"
            _echo(f"{task.name} would be registered {how}.")
            return
        files = options.files(source).values()
        for path, sample in zip(files, [request.sample, *request.other_samples.values()], strict=False):
            if path and sample.content is None:
                pack_sample(path, sample.input, owner, settings.storage)
        answer = submit(settings, owner, request.model_copy(update={"start": start}), wait)
        if answer and answer.status == "refused":
            raise AdoptionError(printable(f"the generator refused {task.name}: {answer.reason}"))

    def stay(self, live: "LiveSuite") -> None:
        """With shared delivery the group keeps its topic and its offsets, and may keep running."""
        from prismadv_services.adoption.groups import LEFT, Group
        from prismadv_services.adoption.sharing import Sharing

        settings, route = self.settings, self.route
        committed = route.committed(live.source)
        # A group that came by way of the gated topic gets the records before its first decision from there.
        if LEFT not in {at.mark for at in committed.values()} or not route.committed(route.destination):
            standing = route.standing(committed)
            gate = Group(settings.cluster, settings.group_of(live.source)).offsets(live.source, standing)
            sharing = Sharing(route.logs, settings.topics, live.task, live.source)
            self._refuse("would miss records", sharing.passed_over(live, standing, gate))
        _echo(
            f"The group {route.group.name} stays on {live.source}, and need not stop.",
            how_to_consume(settings.topics, live.task, live.source, live.policy),
        )

    def leave(self, live: "LiveSuite") -> None:
        from prismadv_services.adoption.sharing import Sharing

        route, topics = self.route, self.settings.topics
        standing = {number: at.offset for number, at in route.committed(live.source).items()}
        harms = Sharing(route.logs, topics, live.task, live.source).left_in_gated(route.group, standing)
        self._refuse("cannot leave yet", (f"{harm}. Let it follow the decisions for longer" for harm in harms))
        _echo(
            f"The group {route.group.name} is on {live.source} already: a plain consumer goes on from its offsets.",
            f"What was withheld before those stays behind in {topics.quarantine(live.task)}.",
        )

    def _refuse(self, what: str, harms: Iterable[str]) -> None:
        from prismadv_services.adoption.groups import AdoptionError

        for harm in harms:
            if not self.route.force:
                raise AdoptionError(f"the group {self.route.group.name} {what}: {harm}; --force accepts that")
            _echo(f"forced: {harm}")

    def move(self, live: "LiveSuite", seconds: int) -> None:
        from prismadv_services.adoption.groups import NotYet
        from prismadv_services.adoption.moving import Mover

        route, group = self.route, self.route.group.name
        mover = Mover(self.settings, live, route, _echo)
        try:
            positions = (
                mover.plan(route.standing(route.committed(route.origin))) if self.dry_run else mover.move(seconds)
            )
        except NotYet as reason:
            _echo(f"The group is not moved yet: {reason}.", "Run this command again to move it.")
            click.get_current_context().exit(1)
        if positions is None:
            _echo(f"The group {group} is on {route.destination} already.")
            return
        offsets = _offsets({number: at.offset for number, at in positions.items()})
        _echo(f"The group {group} {'would be' if self.dry_run else 'is'} moved to {offsets} of {route.destination}.")
        _echo(*(f"forced: {harm}" for at in positions.values() for harm in at.harms))
        is_back = route.destination == live.source
        if not self.dry_run:
            _echo(
                f"Start the consumer on {route.destination}{'' if is_back else ' with isolation.level=read_committed'}."
            )
        if is_back:
            held, parked = mover.left_behind(positions)
            _echo(
                f"{held:,} quarantined records stay behind in {self.settings.topics.quarantine(live.task)}. "
                f"{parked:,} parked records stay too, but the group gets those from the source."
            )
        elif again := sum(at.into_batch for at in positions.values()):
            _echo(
                f"Switch to GatedConsumer only later: it begins at a batch's start, and would repeat {again:,} records."
            )


def _live(name: str, broker: str | None) -> "tuple[LiveSuite | None, Suite | None]":
    from prismadv_services.kafka.catalogue import Catalogue

    with reading(Catalogue, broker) as catalogue:
        return catalogue.live.get(name), catalogue.live_suite(name)


def _vet(suite: "Suite") -> None:
    from prismadv_services.adoption.groups import AdoptionError

    coverage = summarise(suite)
    if flaw := (coverage and coverage.warning) or (not suite.active and "it has no checks"):
        raise AdoptionError(printable(f"nothing was changed, because the suite for {suite.task} is blind: {flaw}"))


def _offsets(offsets: dict[int, int]) -> str:
    return "the offsets " + " ".join(f"{number}:{offset}" for number, offset in sorted(offsets.items()))


def _echo(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line))
