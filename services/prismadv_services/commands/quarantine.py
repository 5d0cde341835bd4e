"""`prismadv quarantine`."""

import getpass
import json
import os
import socket
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from prismadv.cli.display import describe_violation, say, show
from prismadv.errors import os_errors
from prismadv.stream.events import Release, VerdictEvent
from prismadv.suites.diff import describe_diff, diff_suites
from prismadv.suites.suite import Suite
from prismadv.suites.wording import printable
from prismadv_services.commands.control import reading
from prismadv_services.commands.options import broker_option, wait_option
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.set_aside import SET_ASIDE
from prismadv_services.quarantine.reading import REJECTED, Held, Quarantine, QuarantineError
from prismadv_services.quarantine.teaching import advice
from prismadv_services.storage.location import StorageSettings

if TYPE_CHECKING:
    from prismadv_services.quarantine.releasing import Planned

_SHOWN_BYTES = 300
_KEPT_NAMED = 10

_dry_run_option = click.option("--dry-run", is_flag=True, help="Check and say what would happen, but write nothing.")
_by_option = click.option("--by", metavar="NAME", help="Who releases, for the audit event. Default: user@host.")


@click.group()
def quarantine() -> None:
    """List, inspect and release what the gate held back from a task, or dismiss a wrong rejection."""


@quarantine.command("list")
@click.argument("task")
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True, help="How many of the newest to list.")
@broker_option
def list_(task: str, limit: int, broker: str | None) -> None:
    """The quarantined batches, oldest first."""
    store = _quarantine(task, broker)
    batches, total = store.latest(limit)
    if not batches:
        click.echo(f"{store.topic} holds no batch")
        return
    released = store.releases([held.batch for held in batches])
    suites = _versions(task, broker)
    labels = {(version, check.id): check.label for version, suite in suites.items() for check in suite.constraints}
    width = max(len(held.batch) for held in batches)
    click.echo(f"{'BATCH':<{width}}  {'TIME':<20}  {'ROWS':>6}  {'STATE':<8}  {'REASON':<11}  FAILED CHECKS")
    waiting = None
    for held in batches:
        state, rows = "held", held.rows
        reason = ",".join(sorted(held.kinds | {SET_ASIDE} if held.has_stubs else held.kinds))
        if event := released.get(held.batch):
            state, rows = ("partly", min(len(event.held), rows)) if event.held else ("released", rows)
        if state != "released" and REJECTED in held.kinds:
            waiting = held
        checks = "; ".join(labels.get((held.suite_version, check), check) for check in held.checks) or "-"
        show(f"{held.batch:<{width}}  {_time(held.time):<20}  {rows:>6}  {state:<8}  {reason:<11}  {checks}")
    if total > len(batches):
        say(f"these are the newest {len(batches)} of {total} batches; --limit lists more")
    if waiting:
        say(advice(task, waiting.batch, suites.get(waiting.suite_version), waiting.checks, (), has_good=False))


@quarantine.command("show")
@click.argument("task")
@click.argument("batch")
@click.option("--rows", type=click.IntRange(0), default=5, show_default=True, help="How many records to show.")
@click.option("--raw", is_flag=True, help="Print all records as JSON Lines instead.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Save all records here as JSON Lines instead.")
@broker_option
def show_(task: str, batch: str, rows: int, raw: bool, output: Path | None, broker: str | None) -> None:
    """A batch's verdict and first records."""
    store = _quarantine(task, broker)
    (held,) = store.load([batch])
    if raw or output:
        with os_errors(f"cannot write {output or 'the records'}"), click.open_file(output or "-", "w") as file:
            file.writelines(json.dumps(line) + "\n" for line in held.as_lines())
        for offset, original in held.originals.items():
            if original.flaw:
                say(printable(f"warning: offset {offset} is incomplete: {original.flaw}"))
        return
    expired = f" ({held.size - held.rows} more have expired)" if held.rows < held.size else ""
    lines = [f"{batch} for {task}: {held.rows} quarantined{expired}; suite {held.suite_version}"]
    if earlier := store.releases([batch]).get(batch):
        when = _time(earlier.time.timestamp())
        lines.append(f"{'partly ' * bool(earlier.held)}released by {earlier.by} at {when}, {_how(earlier)}")
    if verdict := store.verdicts([held]).get(batch):
        part = "; the other rows were delivered" * verdict.partial
        lines.append(f"verdict: {verdict.decision}, on {verdict.rows} rows{part}")
        lines += [f"  {line}" for result in verdict.results for line in describe_violation(result)]
        lines += _rows_as_offsets(held, verdict)
    else:
        lines.append(f"its verdict is no longer kept; failed checks: {', '.join(held.checks) or 'none'}")
    held = held.only(earlier.held) if earlier and earlier.held else held
    for (value, key, _, _, offset), reason in zip(held.records[:rows], held.reasons, strict=False):
        lines.append(f"offset {offset} ({reason}){'' if key is None else f' key {_text(key)}'}: {_text(value or b'')}")
        if stub := held.stubs.get(offset):
            found = held.originals[offset]
            copy = f"the storage has a copy, {stub.stored}" if stub.stored else "only the source has it"
            lines.append(f"  set aside by reference: {stub.cause}; {found.flaw if found.is_gone else copy}")
    if held.rows > rows:
        lines.append(f"and {held.rows - rows} more; --raw prints all")
    show(*lines)
    if REJECTED in held.reasons and (earlier is None or earlier.held):
        suite, results = _versions(task, broker).get(held.suite_version), verdict.results if verdict else ()
        say(advice(task, batch, suite, held.checks, results, bool(verdict and not earlier and _spares_rows(verdict))))


@quarantine.command()
@click.argument("task")
@click.argument("batches", metavar="BATCH...", nargs=-1, required=True)
@click.option("--force", is_flag=True, help="Release without validating again.")
@click.option("--passing", is_flag=True, help="Release the records that pass, and keep the others.")
@_dry_run_option
@_by_option
@broker_option
def release(
    task: str, batches: tuple[str, ...], force: bool, passing: bool, dry_run: bool, by: str | None, broker: str | None
) -> None:
    """Deliver quarantined batches to this task, if all pass its live suite now."""
    from prismadv_services.quarantine.releasing import Releaser

    if force and passing:
        raise click.UsageError("--passing validates and --force does not: give one of them")
    _quarantine(task, broker)
    with reading(Catalogue, broker) as catalogue:
        suite, references = catalogue.live_suite(task), catalogue.references(task)
    releaser = Releaser(ValidatorSettings.load(broker=broker), task, references)
    plan = releaser.plan(batches, suite, by or _operator(), force, passing)
    if not dry_run:
        plan = releaser.release(plan)
    for batch in sorted(set(batches).difference(planned.event.batch for planned in plan)):
        click.echo(f"kept {batch}: none of its held records can pass")
    _report(plan, dry_run)


@quarantine.command()
@click.argument("task")
@click.argument("batch")
@click.option("--override-demands", is_flag=True, help="Also change checks that the task's code or a probe demands.")
@_dry_run_option
@_by_option
@wait_option
@broker_option
def dismiss(
    task: str, batch: str, override_demands: bool, dry_run: bool, by: str | None, wait: int, broker: str | None
) -> None:
    """Answer a wrong rejection: relax the checks that blocked the batch, and release it."""
    from prismadv_services.quarantine.dismissing import Dismisser

    _quarantine(task, broker)
    with reading(Catalogue, broker) as catalogue:
        dismisser = Dismisser(ValidatorSettings.load(broker=broker), catalogue, task)
        dismissal = dismisser.plan(batch, by or _operator(), override_demands)
        if dismissal.after == dismissal.before:
            click.echo(f"{task}: the live suite does not block {batch}, so it stays as it is")
        elif dry_run:
            click.echo(f"{task}: would change the suite")
        else:
            live = f"version {dismisser.publish(dismissal, wait)} ({dismissal.after.version}) is live"
            click.echo(f"{task}: {live}; `prismadv suites rollback {task} {dismissal.live.number}` undoes it")
    for line in describe_diff(diff_suites(dismissal.before, dismissal.after)):
        show(f"  {line}")
    if not dismissal.releases:
        click.echo(f"{batch} was already released")
        return
    _report(dismissal.releases if dry_run else dismisser.releaser.release(dismissal.releases), dry_run)


def _report(plan: "list[Planned]", dry_run: bool) -> None:
    for planned in plan:
        event, verb = planned.event, "would release" if dry_run else "released"
        for offset, cause in sorted(planned.kept.items())[:_KEPT_NAMED]:
            show(f"kept offset {offset} of {event.batch}, which cannot be delivered: {cause}")
        if len(planned.kept) > _KEPT_NAMED:
            click.echo(f"kept {len(planned.kept) - _KEPT_NAMED} more of {event.batch} that cannot be delivered")
        if not planned.held.records:
            continue
        if bare := len(planned.held.lacking(force=False)):
            say(f"warning: in {event.batch}, headers that could not be read are left off {bare} of the records")
        renamed = f" as {event.delivered_as}" * (event.delivered_as != event.batch)
        click.echo(f"{verb} {event.batch}{renamed}: {event.records} record{'s' * (event.records != 1)}, {_how(event)}")
        if planned.is_redated:
            say(f"warning: {event.batch} gets the time of the release, as with its own it could expire unread")
    say("warning: released records arrive after newer ones, also after later updates and deletions of their keys")


def _quarantine(task: str, broker: str | None) -> Quarantine:
    settings = StorageSettings.load(broker=broker)
    store = Quarantine(settings.cluster, settings.topics, task, settings.storage)
    if store.topic not in settings.cluster.partition_counts():
        raise QuarantineError(printable(f"the topic {store.topic} does not exist: is the task {task} registered?"))
    return store


def _versions(task: str, broker: str | None) -> dict[str, Suite]:
    with reading(Catalogue, broker) as catalogue:
        return {version: suite for (name, version), suite in catalogue.versions.items() if name == task}


def _rows_as_offsets(held: Held, verdict: VerdictEvent) -> list[str]:
    """A verdict counts only the records that it judged, so gaps among the offsets can hide the link."""
    every = range(1, verdict.rows + 1)
    named = sorted({row.row for result in verdict.results for row in result.offending_rows})
    blamed = sorted({row.row for r in verdict.results if r.severity == "error" for row in r.offending_rows})
    for rows, offsets in ((every, held.span), (every, held.rejected), (blamed, held.rejected)):
        if named and len(rows) == len(offsets):
            return [", ".join(f"row {row} is offset {offsets[rows.index(row)]}" for row in named if row in rows)]
    return []


def _spares_rows(verdict: VerdictEvent) -> bool:
    """Whether records are held that no check blames."""
    failed = [result for result in verdict.results if (result.status, result.severity) == ("violated", "error")]
    blamed = {row.row for result in failed for row in result.offending_rows}
    # A result names only its first rows, but a share of 0 says that all offend.
    return not verdict.partial and len(blamed) < verdict.rows and all(r.offending_rows and r.observed for r in failed)


def _how(event: Release) -> str:
    how = "forced" if event.forced else f"passing the suite {event.suite_version}"
    return how + f"; {len(event.held)} still held" * bool(event.held)


def _time(seconds: float) -> str:
    try:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
    except (ValueError, OverflowError, OSError):
        # A producer may state any timestamp.
        return "-"


def _text(content: bytes) -> str:
    return content[:_SHOWN_BYTES].decode(errors="backslashreplace") + "..." * (len(content) > _SHOWN_BYTES)


def _operator() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        user = f"uid {os.getuid()}"
    return f"{user}@{socket.gethostname()}"
