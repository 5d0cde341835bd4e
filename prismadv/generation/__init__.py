"""From a task's code and a sample to its suite."""

from collections.abc import Collection, Mapping
from typing import Any

from prismadv.errors import InputError
from prismadv.evidence.code import tell_apart
from prismadv.evidence.probing.report import ProbeReport
from prismadv.evidence.task import Task
from prismadv.generation.assemble_suite import assemble
from prismadv.generation.candidates import Candidate
from prismadv.generation.check_on_sample import holding_on
from prismadv.generation.coverage import coverage_of
from prismadv.generation.evidence import Evidence, Proposer, gather
from prismadv.generation.fit_to_sample import as_the_task_reads
from prismadv.generation.from_code.joins import where_used, with_needs_of_joins
from prismadv.generation.from_model.consult import consult
from prismadv.generation.from_probes.keys import with_probed_keys
from prismadv.generation.from_probes.weigh_candidates import weigh
from prismadv.generation.from_schema.checks import checks_of_schema
from prismadv.generation.keep_edits import stamped
from prismadv.generation.rules import Source as Source
from prismadv.generation.rules import by_rules
from prismadv.generation.several_tables import combined, file_names
from prismadv.suites.suite import InputOptions, Suite
from prismadv.tables import Table

_NOTHING_READ = "The code names none of the sample's columns, so nothing is checked."
_NOT_READ = "The code does not seem to read this table, or names none of its columns, so it has no checks of its own."


def generate_suite(
    task: Task,
    sample: Table | Mapping[str, Table] | None,
    probes: ProbeReport | Mapping[str, ProbeReport] | None = None,
    model: Proposer | None = None,
    without: Collection[Source] = (),
    files: Mapping[str, str] | None = None,
) -> Suite:
    """`without` turns sources of evidence off, to measure what each adds. Only a schema can do without a sample.

    For a task over several tables, the samples, the probes and the names of the samples' `files` go by table.
    """
    if isinstance(sample, Mapping):
        reports = probes if isinstance(probes, Mapping) else dict(zip(sample, [probes] if probes else [], strict=False))
        if len(sample) > 1:
            files = file_names(task, sample, files or {})
            suites = {
                name: _from_evidence(gather(task, sample[name], reports.get(name), tables), model, without)
                for name, tables in tell_apart(task, sample, files).items()
            }
            return with_probed_keys(combined(suites, files), task, sample, reports)
        sample, probes = next(iter(sample.values()), None), next(iter(reports.values()), None)
    if isinstance(probes, Mapping):
        raise InputError("probes go by table only where the samples do")
    if task.is_schema:
        return _from_schema(task, sample, probes)
    if sample is None:
        raise InputError(f"{task.file} needs a sample: give it with --sample")
    return _from_evidence(gather(task, sample, probes), model, without)


def _from_evidence(evidence: Evidence, model: Proposer | None, without: Collection[Source]) -> Suite:
    evidence = with_needs_of_joins(evidence)
    task, sample = evidence.task, evidence.sample
    evidence, proposal = (evidence, by_rules(evidence, without)) if model is None else consult(model, evidence, without)
    candidates, notes = [where_used(c, evidence) for c in proposal.candidates], list(proposal.notes)
    if not (evidence.flow.reads or task.language):
        notes.append(_NOTHING_READ if evidence.tables is None else _NOT_READ)
    options, coverage = as_the_task_reads(sample, evidence.flow.nulls), coverage_of(evidence, candidates)
    return _suite(task, candidates, sample.frame.columns, input=options, notes=notes, coverage=coverage)


def _from_schema(task: Task, sample: Table | None, probes: ProbeReport | None) -> Suite:
    """The schema says all that its reader needs, so only probes add to it."""
    candidates, coverage, notes = checks_of_schema(task, sample)
    if sample is not None and probes is not None:
        weighed = weigh([], gather(task, sample, probes))
        candidates += holding_on(sample, weighed.candidates)
        notes += weighed.notes
    in_order = list(dict.fromkeys(name for candidate in candidates for name in candidate.constraint.columns[:1]))
    options = InputOptions() if sample is None else sample.options
    return _suite(task, candidates, in_order, input=options, notes=notes, coverage=coverage)


def _suite(task: Task, candidates: list[Candidate], column_order: list[str], **fields: Any) -> Suite:
    constraints, assumptions = assemble(candidates, column_order)
    checks = tuple(map(stamped, constraints))
    return Suite(task=task.name, code_version=task.code_version, constraints=checks, assumptions=assumptions, **fields)
