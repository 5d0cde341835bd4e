"""What the demo prints."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

import click

from prismadv.cli.display import printable
from prismadv.events import Outcome, VerdictEvent
from prismadv.suite import Suite
from prismadv.verdict import Result
from prismadv_services.demo.processes import ServiceProcess

_CELL = 16
_DECISIONS = {"pass": ("delivered", "green"), "reject": ("HELD BACK", "red")}


def opening(broker: str | None, engine: str) -> None:
    click.secho("PrismaDV: one stream of bike rides, three consumers with different needs", bold=True)
    click.echo(f"Starting the generator, validator ({engine}) and optimizer on {broker or 'an in-process broker'} ...")


def suites(published: Sequence[Suite]) -> None:
    _heading("1. The generator reads each consumer's code and derives its suite: the constraints that this code needs")
    for suite in published:
        columns = sorted({column for constraint in suite.constraints for column in constraint.columns})
        click.echo(f"   {suite.task:<{_CELL}}{len(suite.constraints):>2} constraints on {', '.join(columns)}")


def decisions(verdicts: Sequence[VerdictEvent]) -> None:
    """`verdicts` are in the order of batch, then task."""
    _heading(
        "2. The validator checks each batch of rides against each suite, and holds it back only where it would do harm"
    )
    _row("", [f"{task:<{_CELL}}" for task in sorted({verdict.task for verdict in verdicts})])
    for name, batch in groupby(verdicts, _name):
        cells = (_DECISIONS[verdict.decision] for verdict in batch)
        _row(name, [click.style(word, fg=colour) + " " * (_CELL - len(word)) for word, colour in cells])
    for verdict in verdicts:
        if verdict.decision == "reject":
            click.secho(f"\n   {_name(verdict).capitalize()} were held back from {verdict.task}", fg="red")
            for result in verdict.results:
                if result.status == "violated" and result.severity == "error":
                    _explain(result, verdict)


def feedback(
    verdicts: Sequence[VerdictEvent], outcomes: Mapping[str, Sequence[Outcome]], optimizer: ServiceProcess
) -> None:
    _heading("3. Was the gate right? The demo also runs the held batches, and the optimizer collects every outcome")
    click.echo("   A constraint's failure precision is how often the consumer really failed when it was violated.\n")
    for task, reported in outcomes.items():
        by_batch = {outcome.batch: outcome for outcome in reported}
        judged = [verdict for verdict in verdicts if verdict.task == task]
        delivered = Counter(by_batch[verdict.batch].outcome for verdict in judged if verdict.decision == "pass")
        _row(task, [f"delivered batches: {delivered['succeeded']} succeeded, {delivered['failed']} failed"])
        for verdict in judged:
            if verdict.decision == "reject":
                outcome = by_batch[verdict.batch]
                _detail(f"held {_name(verdict)}: {outcome.outcome}" + (f", {outcome.detail}" if outcome.detail else ""))
        for name, label in {result.id: result.label for verdict in judged for result in verdict.results}.items():
            for precision in optimizer.metric("prismadv_failure_precision", task=task, constraint=name):
                _detail(f"failure precision {precision:.0%}: {label}")


def closing(examples: Path) -> None:
    click.echo(f"\nThe consumers' code and the data are in {examples}")
    click.echo("Next, your own: prismadv generate task.py --sample sample.csv -o suite.json")


def _explain(result: Result, verdict: VerdictEvent) -> None:
    """Rides are numbered as in the table, not by their place in the batch."""
    seen = [
        f"ride {verdict.first_offset + row.row} has "
        + ", ".join(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in row.values.items())
        for row in result.offending_rows
    ]
    parts = {
        "needs": result.assumption or result.label,
        "seen": "; ".join(seen) or result.detail,
        "code": "; ".join(f"{line.file}:{line.line}: {line.code.strip()}" for line in result.lines),
    }
    for name, text in parts.items():
        if text:
            click.echo(printable(f"     {name + ':':<7}{text}"))


def _name(verdict: VerdictEvent) -> str:
    return f"rides {verdict.first_offset + 1}-{verdict.last_offset + 1}"


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def _row(name: str, cells: Sequence[str]) -> None:
    click.echo(f"   {name:<{_CELL}}{''.join(cells)}".rstrip())


def _detail(text: str) -> None:
    click.echo(f"   {'':<{_CELL}}{printable(text)}")
