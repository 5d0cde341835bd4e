"""Probe a task on files. Each result depends on its probe alone, so the clock decides only which are missing."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from random import Random

from prismadv.errors import InputError
from prismadv.evidence.code import analyse
from prismadv.evidence.faults import open_sheet
from prismadv.evidence.probing.confirmation import Confirmation, without_implied_zeros
from prismadv.evidence.probing.handled_faults import Handling, Trace
from prismadv.evidence.probing.literals import Literals
from prismadv.evidence.probing.mutations import ColumnMutations, Probe
from prismadv.evidence.probing.record_mutations import RecordMutations
from prismadv.evidence.probing.report import BOUNDS, MAX_FINDINGS, MAX_ROWS, Finding, Influence, ProbeReport, brief
from prismadv.evidence.probing.runner import TaskRunner
from prismadv.evidence.probing.trials import OutOfTimeError, SampleError, Trials, started
from prismadv.evidence.profile import Discriminator, RecordTree, discriminators, profile_columns
from prismadv.evidence.task import Task
from prismadv.tables import Table

_SUBSET_ROWS = 600
_FIRST_SHARE = 0.5  # Of the time; then what did harm so far is confirmed, since only that can block.
_MORE_PATIENCE = 3
_INFLUENCES: tuple[Influence, ...] = ("none", "copied", "unknown", "computed")


def probe_table(
    runner: TaskRunner,
    task: Task,
    file: Path,
    sample: Table,
    seconds: float,
    reads: Sequence[str] | None = None,
    only: Mapping[str, Collection[str]] | None = None,
    looked_up: Sequence[int] = (),
) -> ProbeReport:
    """Among several tables, `only` has the faults to try in the columns that do not get all.

    `looked_up` are the rows that other tables find in this one. A part needs them all, and the rest show nothing.
    """
    deadline = time.monotonic() + seconds
    try:
        whole = open_sheet(file, sample)
    except InputError as error:
        return ProbeReport(code_version=task.code_version, failure=brief(str(error)))
    reads = list(analyse(task, sample).reads) if reads is None else reads
    tree = RecordTree(sample.records()) if sample.format == "jsonl" else None
    kinds = next(iter(discriminators(tree)), None) if tree else None
    sources = task.sources.values()
    parts = list(_parts(sample, reads, _examples(tree, kinds) if tree else (), looked_up))
    starting = started(runner, task, parts, lambda rows: whole.take(rows).to_bytes(), deadline, trace=True)
    try:
        with starting as (running, rows):
            mutations = (
                RecordMutations(whole, tree, rows, kinds, reads, "\n".join(sources))
                if tree
                else ColumnMutations(whole, sample, rows, reads)
            )
            results = _Search(Trials(running, mutations), Literals(sources), only or {}).results()
    except SampleError as error:
        return ProbeReport(code_version=task.code_version, failure=str(error))
    traced = running.clean[0]
    results |= {"code_version": task.code_version, "sample_rows": sample.rows, "reached": sorted(traced.reached)}
    if tree:
        results |= {"on_records": True, "reached_in": {name: sorted(at) for name, at in traced.reached_in.items()}}
    report = ProbeReport.model_validate(results)
    is_new = report.on_records or report.out_of_time or any(finding.needs_format_2 for finding in report.findings)
    return report.model_copy(update={"format": 2}) if is_new else report


def _examples(tree: RecordTree, kinds: Discriminator | None) -> Iterator[int]:
    """Rows that show each kind of record, and each path in each kind."""
    groups = list(kinds.rows.values()) if kinds else []
    group_of = {row: number for number, rows in enumerate(groups) for row in rows}
    yield from (row for rows in groups for row in rows[:MAX_ROWS])
    for path in tree.paths.values():
        yield from {(group_of.get(p.row), p.kind): p.row for p in tree.places(path) if p.kind != "absent"}.values()


def _parts(sample: Table, reads: Sequence[str], examples: Iterable[int], needed: Sequence[int]) -> Iterator[list[int]]:
    """Of a large sample, first a part that has the examples, and every category which the task reads."""
    if needed:
        yield from [list(needed)] * (len(needed) < sample.rows)
    elif sample.rows > _SUBSET_ROWS:
        rows = set(Random(0).sample(range(sample.rows), _SUBSET_ROWS * 3 // 4)).union(examples)
        for name, column in profile_columns(sample).items():
            if name in reads and column.is_column and column.categories:
                rows.update(column.values.arg_unique())
        yield sorted(rows)
    yield list(range(sample.rows))


class _Search:
    def __init__(self, trials: Trials, literals: Literals, only: Mapping[str, Collection[str]]) -> None:
        self._trials, self._literals, self._only = trials, literals, only
        self._pool, self._mutations = trials.task.runner.pool, trials.mutations
        self._handling = Handling(trials)
        self._influences: dict[str, list[Influence]] = {name: [] for name in self._mutations.names}
        self._drafts: dict[Probe, Finding | None] = {}
        self._tried: dict[Probe, tuple[Finding, Influence, Trace]] = {}
        self._settled: dict[Probe, list[Finding]] = {}
        self._late: set[str] = set()
        self._put_off: set[Probe] = set()

    def results(self) -> dict[str, object]:
        """Fields of a `ProbeReport`."""
        mutations, deadline = self._mutations, self._trials.task.deadline
        pause = deadline - (1 - _FIRST_SHARE) * (deadline - time.monotonic())
        others = [name for group in mutations.unread_groups() for name in self._that_matter(group)]
        plan = mutations.plan(mutations.read + others)
        plan = [probe for probe in plan if probe.fault in self._only.get(probe.column, [probe.fault])]
        self._sweep(plan, pause)
        self._sweep(plan, deadline)
        self._each(self._settle, self._tried)
        # What was too slow gets a second chance, once it can no longer take the others' time.
        self._put_off.clear()
        self._trials.task.patience *= _MORE_PATIENCE
        self._sweep(plan, deadline)
        self._each(self._settle, self._tried)

        is_full = sum(map(bool, self._drafts.values())) >= MAX_FINDINGS
        beyond = {probe for probe in plan if probe not in self._drafts} if is_full else set()
        waiting = [probe for probe in plan if self._drafts.get(probe, True) and probe not in self._settled]
        late = self._late | {probe.column for probe in waiting if probe not in beyond}
        findings = without_implied_zeros([finding for probe in plan for finding in self._findings(probe)])
        untried = {probe.column for probe in waiting if probe not in self._tried}
        untried |= {finding.column for finding in findings[MAX_FINDINGS:]} | {*mutations.names} - {*mutations.editable}
        return {
            "runs": len(self._trials.task.clean) + len(self._trials.task.seconds),
            "findings": tuple(findings[:MAX_FINDINGS]),
            "influence": {
                name: max(seen + ["unknown"] * (name in untried), key=_INFLUENCES.index, default="unknown")
                for name, seen in self._influences.items()
            },
            "untried": tuple(name for name in mutations.names if name in untried),
            "out_of_time": tuple(name for name in mutations.names if name in late),
        }

    def _sweep(self, plan: list[Probe], until: float) -> None:
        """Try what is still untried, and confirm what did harm, the searches for a boundary last."""
        self._each(self._try, self._drafted(plan, until), until)
        harmful = [probe for probe in plan if probe in self._tried and self._tried[probe][0].is_harmful]
        self._each(self._settle, sorted(harmful, key=lambda probe: probe.fault in BOUNDS))

    def _drafted(self, plan: list[Probe], until: float) -> Iterable[Probe]:
        """In one thread and in order, so that the limit always falls on the same probe."""
        room = MAX_FINDINGS
        for probe in plan:
            if not room or time.monotonic() >= until:
                return
            if probe not in self._drafts:
                self._drafts[probe] = self._mutations.draft(probe)
            if self._drafts[probe] is not None:
                room -= 1
                yield probe

    def _each(self, step: Callable[[Probe], None], probes: Iterable[Probe], until: float = float("inf")) -> None:
        def attempt(probe: Probe) -> None:
            if probe not in self._settled and probe not in self._put_off and time.monotonic() < until:
                try:
                    step(probe)
                except OutOfTimeError:
                    self._put_off.add(probe)

        list(self._pool.map(attempt, probes))

    def _try(self, probe: Probe) -> None:
        if probe in self._tried or (draft := self._drafts[probe]) is None:
            return
        finding, influence, run = self._trials.attempt(draft)
        # To be required is not yet to have influence.
        if draft.fault not in ("drop", "absent_key") or finding.effect != "crash":
            self._influences[draft.column].append(influence)
        self._tried[probe] = finding, influence, self._handling.trace(run, draft)

    def _settle(self, probe: Probe) -> None:
        finding, influence, trace = self._tried[probe]
        if finding.is_harmful:
            self._settled[probe] = Confirmation(self._trials, finding, self._literals).findings()
        else:
            handled = self._handling.of(finding, influence, trace)
            self._settled[probe] = [finding.model_copy(update={"handled": handled})]

    def _findings(self, probe: Probe) -> list[Finding]:
        if probe in self._settled or probe not in self._tried:
            return self._settled.get(probe, [])
        finding = self._tried[probe][0]
        return [finding.doubted("time ran out before it was confirmed") if finding.is_harmful else finding]

    def _that_matter(self, group: list[str]) -> list[str]:
        """Group testing: columns that can be dropped and emptied all at once are cleared in two runs."""
        if not group:
            return []
        trials, blanked = self._trials, self._mutations.blanked(group)
        try:
            runs = self._pool.map(lambda blank: (trials.run(blank[0]), blank[1]), blanked)
            influences = [trials.baseline.compare(run, group, rows).influence for run, rows in runs]
        except OutOfTimeError:
            self._late.update(group)
            return group
        if "computed" not in influences:
            for name in group:
                self._influences[name] += influences
            return []
        half = len(group) // 2
        return self._that_matter(group[:half]) + self._that_matter(group[half:]) if half else group
