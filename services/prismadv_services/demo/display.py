"""What the demo prints."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

import click

from prismadv.stream.events import LiveSuite, Outcome, VerdictEvent
from prismadv.suites.coverage import summarise
from prismadv.suites.suite import Suite
from prismadv.suites.wording import printable
from prismadv_services.demo.processes import ServiceProcess

_CELL = 16
_DECISIONS = {"pass": ("delivered", "green"), "reject": ("HELD BACK", "red")}

ByBatch = Mapping[str, Outcome]


def opening(broker: str | None, engine: str) -> None:
    click.secho(
        "PrismaDV: three consumers of bike rides with different needs, and an application on nested events", bold=True
    )
    click.echo(f"Starting the generator, validator ({engine}) and optimizer on {broker or 'an in-process broker'} ...")


def suites(published: Sequence[Suite]) -> None:
    _heading("1. The generator reads each consumer's code and derives its suite: the constraints that this code needs")
    for suite in published:
        columns = sorted({column for constraint in suite.constraints for column in constraint.columns})
        grades = Counter(constraint.severity for constraint in suite.constraints)
        _row(suite.task, [f"errors: {grades['error']}, warnings: {grades['warning']}, on {', '.join(columns)}"])


def decisions(verdicts: Sequence[VerdictEvent]) -> None:
    """`verdicts` are in the order of batch, then task."""
    _heading(
        "2. The validator checks each batch of rides against each suite, and holds it back only where it would do harm"
    )
    _tasks(verdicts)
    for name, batch in groupby(verdicts, _name):
        _row(name, [_decision(verdict) for verdict in batch])
    for verdict in verdicts:
        if verdict.decision == "reject":
            click.secho(f"\n   {_name(verdict).capitalize()} were held back from {verdict.task}", fg="red")
            _explain(verdict)


def feedback(verdicts: Sequence[VerdictEvent], outcomes: Mapping[str, ByBatch], optimizer: ServiceProcess) -> None:
    _heading("3. Was the gate right? Held batches are run from the audit topics, and the optimizer gets all outcomes")
    click.echo("   A constraint's failure precision is how often the consumer really failed when it was violated.\n")
    for task, by_batch in outcomes.items():
        judged = [verdict for verdict in verdicts if verdict.task == task]
        delivered = Counter(by_batch[verdict.batch].outcome for verdict in judged if verdict.decision == "pass")
        _row(task, [f"delivered batches: {delivered['succeeded']} succeeded, {delivered['failed']} failed"])
        for verdict in judged:
            if verdict.decision == "reject":
                _detail(f"held {_name(verdict)}: {_ending(by_batch[verdict.batch])}")
        blocking = {r.id: r.label for verdict in judged for r in verdict.results if r.severity == "error"}
        for name, label in blocking.items():
            for precision in optimizer.metric("prismadv_failure_precision", task=task, constraint=name):
                _detail(f"failure precision {precision:.0%}: {label}")


def misses(verdicts: Sequence[VerdictEvent], by_batch: ByBatch) -> None:
    _heading("4. The gate learns. Refunds appear, and billing fails on them for a reason that its code does not show")
    for verdict in verdicts:
        _row(_name(verdict), [_decision(verdict), printable(_ending(by_batch[verdict.batch]))])


def lesson(live: LiveSuite, changes: Sequence[str]) -> None:
    click.echo(
        f"\n   The optimizer calibrated {live.task}'s suite, and version {live.number} went live with no restart"
    )
    for change in changes:
        click.echo(printable(f"     {change}"))


def next_refund(verdicts: Sequence[VerdictEvent]) -> None:
    click.echo("\n   The next batch with a refund")
    _tasks(verdicts)
    _row(_name(verdicts[0]), [_decision(verdict) for verdict in verdicts])


def application(suite: Suite, types: Sequence[str], verdicts: Sequence[VerdictEvent], by_batch: ByBatch) -> None:
    """`types` has the type of each event on the topic."""
    _heading("5. An application: a package with a base class and a handler for each of three types of nested event")
    if coverage := summarise(suite):
        _row(suite.task, [coverage.line])
    for verdict in verdicts:
        present = ", ".join(sorted(set(types[verdict.first_offset : verdict.last_offset + 1])))
        _row(_name(verdict, "event"), [_decision(verdict), f"types: {present}"])
        _explain(verdict, "event")
        _part("run", _ending(by_batch[verdict.batch]))


def closing(examples: Path) -> None:
    click.echo(f"\nThe consumers' code and the data are in {examples}")
    click.echo("Next, your own: prismadv generate task.py --sample sample.csv -o suite.json")


def _explain(verdict: VerdictEvent, record: str = "ride") -> None:
    """Records are numbered as in the table, not by their place in the batch."""
    for result in verdict.results:
        if result.status == "violated" and result.severity == "error":
            seen = [f"{record} {verdict.first_offset + row.row}: {row.in_words()}" for row in result.offending_rows]
            _part("needs", result.assumption or result.label)
            _part("seen", "; ".join(seen) or result.detail)
            _part("code", "; ".join(f"{line.file}:{line.line}: {line.code.strip()}" for line in result.lines))


def _part(name: str, text: str | None) -> None:
    if text:
        click.echo(printable(f"     {name + ':':<7}{text}"))


def _ending(outcome: Outcome) -> str:
    return outcome.outcome + (f", {outcome.detail}" if outcome.detail else "")


def _tasks(verdicts: Sequence[VerdictEvent]) -> None:
    _row("", [f"{task:<{_CELL}}" for task in sorted({verdict.task for verdict in verdicts})])


def _decision(verdict: VerdictEvent) -> str:
    word, colour = _DECISIONS[verdict.decision]
    return click.style(word, fg=colour) + " " * (_CELL - len(word))


def _name(verdict: VerdictEvent, record: str = "ride") -> str:
    return f"{record}s {verdict.first_offset + 1}-{verdict.last_offset + 1}"


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _row(name: str, cells: Sequence[str]) -> None:
    click.echo(f"   {name:<{_CELL}}{''.join(cells)}".rstrip())


def _detail(text: str) -> None:
    click.echo(f"   {'':<{_CELL}}{printable(text)}")
