"""The steps of `prismadv adopt`, each with what it tells the user. They load Polars, so import them late."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from prismadv.cli.display import describe_suite, show
from prismadv.evidence.task import Task
from prismadv.stream.events import LiveSuite, PolicyChange
from prismadv.suites.coverage import summarise
from prismadv.suites.suite import Suite
from prismadv.suites.wording import printable
from prismadv_services.adoption.drawing import Drawer
from prismadv_services.adoption.groups import LEFT, AdoptionError, Group, NotYet
from prismadv_services.adoption.moving import Mover, Route, first_offsets
from prismadv_services.adoption.replay import replay
from prismadv_services.adoption.sharing import Sharing
from prismadv_services.adoption.tables import read_topic_table
from prismadv_services.commands.control import how_to_consume
from prismadv_services.commands.registering import Registrar, TaskOptions, submit
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.generator.generating import generate
from prismadv_services.storage.location import pack_sample


@dataclass(frozen=True)
class Adoption:
    settings: ValidatorSettings
    route: Route
    owner: str
    dry_run: bool
    stated: PolicyChange
    is_shared: bool

    def register(
        self, file: Path, task: Task, options: TaskOptions, live: LiveSuite | None, old: Suite | None, wait: int
    ) -> None:
        settings, route, owner, source = self.settings, self.route, self.owner, self.route.origin
        standing = route.standing()
        # A task that is live keeps its policy: another consumer may rely on it.
        policy = self.stated if live else {"mode": "shadow", "quarantine": "rows", **self.stated}
        with TemporaryDirectory(prefix="prismadv-") as scratch:
            # Nothing is stored until the suite has been seen.
            local = settings.model_copy(update={"storage": scratch})
            request = Registrar(local, owner, source, route.group.name).build(file, task, options, policy, strict=True)
            suite = generate(owner, request, request.edited or old, None, scratch)
        show(*describe_suite("the suite", suite), *(f"note: {note}" for note in suite.notes))
        refuse_if_blind(suite)
        by_rows = live is None or live.policy.quarantine == "rows"
        tables = {
            name: read_topic_table(route.logs, topic, settings).values() for name, topic in request.references.items()
        }
        show(*replay(Drawer(route.logs, source, settings.schema_registry), suite, settings, by_rows, tables))
        if self.is_shared:
            start = Sharing(route.logs, settings.topics, task.name, source).first_offsets(standing)
        else:
            start = first_offsets(route.logs, settings, task.name, source, standing)
        if self.dry_run:
            how = "again" if live else f"in shadow mode with row quarantine, from {_offsets(start)} of {source}"
            show(f"{task.name} would be registered {how}.")
            return
        files = options.files(source).values()
        for path, sample in zip(files, [request.sample, *request.other_samples.values()], strict=False):
            if path and sample.content is None:
                pack_sample(path, sample.input, owner, settings.storage)
        answer = submit(settings, owner, request.model_copy(update={"start": start}), wait)
        if answer and answer.status == "refused":
            raise AdoptionError(printable(f"the generator refused {task.name}: {answer.reason}"))

    def stay(self, live: LiveSuite) -> None:
        """With shared delivery the group keeps its topic and its offsets, and may keep running."""
        settings, route = self.settings, self.route
        committed = route.committed(live.source)
        # A group that came by way of the gated topic gets the records before its first decision from there.
        if LEFT not in {at.mark for at in committed.values()} or not route.committed(route.destination):
            standing = route.standing(committed)
            gate = Group(settings.cluster, settings.group_of(live.source)).offsets(live.source, standing)
            sharing = Sharing(route.logs, settings.topics, live.task, live.source)
            self._refuse("would miss records", sharing.passed_over(live, standing, gate))
        show(
            f"The group {route.group.name} stays on {live.source}, and need not stop.",
            how_to_consume(settings.topics, live.task, live.source, live.policy),
        )

    def leave(self, live: LiveSuite) -> None:
        route, topics = self.route, self.settings.topics
        standing = {number: at.offset for number, at in route.committed(live.source).items()}
        harms = Sharing(route.logs, topics, live.task, live.source).left_in_gated(route.group, standing)
        self._refuse("cannot leave yet", (f"{harm}. Let it follow the decisions for longer" for harm in harms))
        show(
            f"The group {route.group.name} is on {live.source} already: a plain consumer goes on from its offsets.",
            f"What was withheld before those stays behind in {topics.quarantine(live.task)}.",
        )

    def _refuse(self, what: str, harms: Iterable[str]) -> None:
        for harm in harms:
            if not self.route.force:
                raise AdoptionError(f"the group {self.route.group.name} {what}: {harm}; --force accepts that")
            show(f"forced: {harm}")

    def move(self, live: LiveSuite, seconds: int) -> None:
        route, group = self.route, self.route.group.name
        mover = Mover(self.settings, live, route, show)
        try:
            positions = mover.plan(route.standing()) if self.dry_run else mover.move(seconds)
        except NotYet as reason:
            show(f"The group is not moved yet: {reason}.", "Run this command again to move it.")
            click.get_current_context().exit(1)
        if positions is None:
            show(f"The group {group} is on {route.destination} already.")
            return
        offsets = _offsets({number: at.offset for number, at in positions.items()})
        moved = f"The group {group} {'would be' if self.dry_run else 'is'} moved to {offsets} of {route.destination}."
        show(moved, *(f"forced: {harm}" for at in positions.values() for harm in at.harms))
        is_back = route.destination == live.source
        if not self.dry_run:
            setting = "" if is_back else " with isolation.level=read_committed"
            show(f"Start the consumer on {route.destination}{setting}.")
        if is_back:
            held, parked = mover.left_behind(positions)
            show(
                f"{held:,} quarantined records stay behind in {self.settings.topics.quarantine(live.task)}. "
                f"{parked:,} parked records stay too, but the group gets those from the source."
            )
        elif again := sum(at.into_batch for at in positions.values()):
            show(
                f"Switch to GatedConsumer only later: it begins at a batch's start, and would repeat {again:,} records."
            )


def refuse_if_blind(suite: Suite) -> None:
    coverage = summarise(suite)
    if flaw := (coverage and coverage.warning) or (not suite.active and "it has no checks"):
        raise AdoptionError(printable(f"nothing was changed, because the suite for {suite.task} is blind: {flaw}"))


def _offsets(offsets: dict[int, int]) -> str:
    return "the offsets " + " ".join(f"{number}:{offset}" for number, offset in sorted(offsets.items()))
