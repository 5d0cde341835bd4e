"""`prismadv status`."""

import click

from prismadv.errors import PrismaDVError
from prismadv.suites.wording import printable
from prismadv_services.commands.control import describe_policy, reading
from prismadv_services.commands.options import broker_option
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.catalogue import Catalogue
from prismadv_services.kafka.groups import Lag
from prismadv_services.tasks.inferring import Inference
from prismadv_services.tasks.status import Drifts, TaskStatus, statuses


@click.command()
@click.argument("task", required=False)
@click.option(
    "--window",
    type=click.IntRange(1, 525_600),
    default=15,
    show_default=True,
    metavar="MINUTES",
    help="How far back the rates look.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a task.")
@broker_option
def status(task: str | None, window: int, as_json: bool, broker: str | None) -> None:
    """Each task's policy, suite, coverage, rates, lag and drift."""
    with reading(Catalogue, broker) as catalogue:
        tasks = [live for name, live in sorted(catalogue.live.items()) if task in (None, name)]
    if task is not None and not tasks:
        raise PrismaDVError(printable(f"no task {task} is registered"))
    if not tasks and not as_json:
        click.echo("no task is registered")
    for found in statuses(ValidatorSettings.load(broker=broker), catalogue, tasks, 60 * window):
        click.echo(found.model_dump_json() if as_json else "\n".join(map(printable, _describe(found, window))))


def _describe(found: TaskStatus, window: int) -> list[str]:
    rates, suite = found.rates, "none yet"
    if found.suite_age_seconds is not None:
        age = _duration(found.suite_age_seconds)
        suite = f"version {found.suite_number} ({found.suite_version}), live for {age}{', pinned' * found.pinned}"
    share = "" if rates.rejected_share is None else f" ({rates.rejected_share:.1%})"
    # A shared task has no pending topic, unless it was once copied.
    queues = {"copy": ("parked", found.parked), "shared": ("waiting", found.waiting)}
    held = [
        f"{name} {_lag(lag)}"
        for delivery, (name, lag) in queues.items()
        if delivery == found.policy.delivery or (lag and lag.records)
    ]
    return [
        f"{found.task} on {found.source}, owned by {found.owner}",
        f"  policy   {describe_policy(found.policy)}",
        *(
            f"  table    {name} from {topic}; a key may be {found.policy.key_wait_seconds:,} s late"
            for name, topic in found.references.items()
        ),
        f"  suite    {suite}",
        *([f"           {found.coverage.summary}"] if found.coverage else []),
        *([f"  BLIND    {found.coverage.blind}."] if found.coverage and found.coverage.blind else []),
        f"  batches  {rates.batches:,} in {window} min ({rates.batches_per_minute:,.2f} a minute), "
        f"{rates.rows:,} rows; {rates.rejected:,} rejected{share}, {rates.unvalidated:,} unvalidated",
        f"  lag      validator {_lag(found.validator_lag)}, {', '.join(held)}, consumer {_lag(found.consumer_lag)}",
        *(f"  group    {c.group}: lag {_lag(c.lag)}, {'reading' if c.active else 'stopped'}" for c in found.consumers),
        *(f"  note     {remark}" for remark in found.remarks),
        *_inferred(found.inferred),
        *_drift(found.drift),
    ]


def _inferred(found: Inference | str | None) -> list[str]:
    if found is None or isinstance(found, str):
        return [f"  inferred unknown: {found}"] if found else []
    state = "nothing can be inferred" if found.state == "failing" else f"the group {found.group} is {found.state}"
    untraced = f"           {found.untraced_letters:,} dead letters matched no record, and left batches unknown"
    return [
        f"  inferred {found.succeeded:,} succeeded, {found.failed:,} failed, as of {found.time:%Y-%m-%d %H:%M} UTC",
        f"           {state}{': ' * bool(found.detail)}{found.detail}",
        *([untraced] if found.untraced_letters else []),
    ]


def _drift(drift: Drifts) -> list[str]:
    if drift.at is None:
        return [f"  drift    unknown: {drift.unknown}"]
    window = f"in the window of {drift.at:%Y-%m-%d %H:%M} UTC, the latest of {drift.windows:,}"
    if not drift.found:
        return [f"  drift    none {window}"]
    return [f"  DRIFT    {window}", *(f"           {found.kind}: {found.text}" for found in drift.found)]


def _lag(lag: Lag | None) -> str:
    return "unknown" if lag is None else f"{'' if lag.exact else 'up to '}{lag.records:,}"


def _duration(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
