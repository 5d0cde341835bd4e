"""The checks between tables that probes bore out, or showed to be missing."""

from collections.abc import Mapping

from prismadv.evidence.probing.report import KeyFinding, ProbeReport, brief
from prismadv.evidence.task import Task
from prismadv.generation.assemble_suite import assumption_of
from prismadv.generation.candidates import Candidate
from prismadv.generation.from_probes.witnesses import OUTCOMES, line_of
from prismadv.generation.keep_edits import stamped
from prismadv.suites.constraints.constraint import Constraint, Witness
from prismadv.suites.constraints.metrics import Frequency, Membership
from prismadv.suites.suite import Suite
from prismadv.tables import Table
from prismadv.validation.validator import Validator


def with_probed_keys(
    suite: Suite, task: Task, samples: Mapping[str, Table], probes: Mapping[str, ProbeReport]
) -> Suite:
    """Reports may come from anyone, so a check is added only if it holds on the samples."""
    for name, report in probes.items():
        for finding in report.keys if name in samples and task.has_version(report.code_version) else ():
            if finding.effect != "none" and finding.reference in samples:
                suite = _with(suite, _check(suite, name, finding), finding, task, samples)
    return suite


def _check(suite: Suite, table: str, finding: KeyFinding) -> Constraint:
    columns, keys, other = finding.columns, finding.reference_columns, finding.reference
    metric: Membership | Frequency
    if finding.fault == "unmatched":
        metric = Membership(columns=columns, reference=other, reference_columns=keys * (keys != columns))
        label, change = f"{', '.join(columns)} is found in {other}", f"a key that {other} lacks"
    else:
        table, metric = other, Frequency(kind="uniqueness", columns=keys)
        label, change = f"{', '.join(keys)} is unique", f"a key that {other} has twice"
    witness = {"effect": finding.effect, "change": brief(change), "detail": brief(finding.detail)}
    return Constraint(
        label=label,
        severity="warning" if finding.effect == "warning" else "error",
        table=None if table == suite.first_table else table,
        metric=metric,
        origin="probe",
        witness=Witness.model_validate(witness),
    )


def _with(suite: Suite, check: Constraint, finding: KeyFinding, task: Task, samples: Mapping[str, Table]) -> Suite:
    alike = [other for other in suite.constraints if _subject(other) == _subject(check)]
    # The code says more exactly of which rows it needs this.
    if sure := [c for c in alike if check.severity == "warning" or (c.severity == "error" and c.support is None)]:
        witnessed = {c.id: stamped(c.revised(witness=c.witness or check.witness)) for c in sure}
        return suite.revised(constraints=tuple(witnessed.get(c.id, c) for c in suite.constraints))
    check = check.revised(where=alike[0].where, joined=alike[0].joined) if len(alike) == 1 else check
    [verdict] = Validator([suite.revised(constraints=(check,))]).validate(samples, rows_named=0)
    if verdict.results[0].status != "passed" or (witness := check.witness) is None:
        return suite
    text = f"{check.label}, because {OUTCOMES[witness.effect]} with {witness.change} ({witness.detail})."
    lines = line_of(finding, task) or [line for c in alike for a in suite.assumptions_of(c) for line in a.lines[:1]]
    lines += [f.line for f in suite.coverage or () if f.line and f.table == check.table and f.field in check.columns]
    assumption = assumption_of(Candidate(check, text, tuple(lines[:1])))
    check = stamped(check.revised(assumptions=(assumption.id,)))
    constraints = [*(other for other in suite.constraints if other not in alike), check]
    linked = {name for constraint in constraints for name in constraint.assumptions}
    assumptions = {a.id: a for a in (*suite.assumptions, assumption) if a.id in linked}
    return suite.revised(constraints=tuple(constraints), assumptions=tuple(assumptions.values()))


def _subject(check: Constraint) -> object:
    metric = check.metric
    return check.table, metric.kind, set(check.columns[: len(metric.reads)]), getattr(metric, "reference", None)
