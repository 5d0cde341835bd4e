"""Suites and verdicts for a person at a terminal."""

from collections import Counter

import click

from prismadv.suites.coverage import summarise
from prismadv.suites.suite import Suite
from prismadv.suites.verdict import Result, Verdict
from prismadv.suites.wording import describe_basis, measured, missing_tables, printable, with_table

_MAX_CODE_LINES = 3


def describe_suite(path: str, suite: Suite) -> list[str]:
    """The constraints that block, each with its basis and the line that needs it; then the coverage."""
    blocking = suite.blocking
    lines = [f"{path} for {suite.task}: {len(blocking)} checks block, {len(suite.active) - len(blocking)} warn"]
    for constraint in blocking:
        place = f"  ({line.file}:{line.line})" if (line := suite.line_of(constraint)) else ""
        lines.append(f"  {with_table(constraint, suite.first_table)}{place}  [{describe_basis(constraint)}]")
    if coverage := summarise(suite):
        lines += [coverage.tally, *(f"  {loss}" for loss in coverage.losses)]
    return [printable(line) for line in lines]


def warn_if_blind(suite: Suite) -> bool:
    coverage = summarise(suite)
    if coverage is None or not coverage.is_blind:
        return False
    warning = printable(f"prismadv: WARNING: the suite for {suite.task} is blind: {coverage.warning}.")
    click.secho(warning, err=True, fg="yellow", bold=True)
    return True


def describe_verdict(batch: str, verdict: Verdict, first_table: str | None = None) -> list[str]:
    counts = Counter(result.status for result in verdict.results)
    tally = [f"{count} {status.replace('_', ' ')}" for status, count in sorted(counts.items())]
    rows = f"{verdict.rows:,} row{'' if verdict.rows == 1 else 's'}" + f" of {first_table}" * bool(first_table)
    summary = f"{verdict.decision.upper()}  {batch} for {verdict.task}: {rows}; checks: {', '.join(tally) or 'none'}"
    missing, violations = missing_tables(verdict.violations)
    lines = [printable(summary), *(printable(f"  {line}") for line in missing)]
    for result in sorted(violations, key=lambda result: result.severity):
        lines += [f"  {line}" for line in describe_violation(result, first_table)]
    unchecked = (result for result in verdict.results if result.status == "error")
    lines += [printable(f"  could not check: {with_table(one, first_table)}: {one.detail}") for one in unchecked]
    return lines


def describe_violation(result: Result, first_table: str | None = None) -> list[str]:
    """What was expected, what was seen, the offending rows and the task's lines; safe to print."""
    value = None if result.observed is None else measured(result.observed, result.expected)
    # Beside a count of failing rows, their share would be taken for a field's value.
    is_told = not value or (result.offending_rows and result.expected == "== 1")
    observed = "" if is_told else f" (measured {value}, must be {result.expected})"
    table = f" in {name}" if (name := result.table or first_table) else ""
    lines = [f"{result.severity}{table}: expected {result.label}", f"  seen: {result.detail}{observed}"]
    for row in result.offending_rows:
        lines.append(f"  row {row.row}: {row.in_words()}" if row.values else f"  row {row.row}")
    if result.basis:
        lines.append(f"  basis: {describe_basis(result)}" + "; chance could explain this break" * result.by_chance)
    if result.assumption:
        lines.append(f"  why: {result.assumption}")
    lines += [f"  {line.file}:{line.line}: {line.code.strip()}" for line in result.lines[:_MAX_CODE_LINES]]
    return [printable(line) for line in lines]


def say(remark: str) -> None:
    click.echo(printable(f"prismadv: {remark}"), err=True)


def show(*lines: str) -> None:
    click.echo("\n".join(map(printable, lines)))
