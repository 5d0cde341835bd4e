"""Choose the probes, run them within the time given, and shrink those that did harm."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from prismadv.faults import FAULTS, Cell, Sheet, inject, spread_rows
from prismadv.probing.boundary import find_boundary
from prismadv.probing.damage import EFFECTS, Baseline, Observation
from prismadv.probing.report import MAX_FINDINGS, MAX_ROWS, MAX_TEXT, Finding, Influence, ProbeReport, brief
from prismadv.probing.runner import Run, TaskRunner
from prismadv.profile import profile_columns
from prismadv.tables import Table
from prismadv.task import Task

_FIRST_SHARE = 0.7  # Of the time; the rest is kept for shrinking.
_INFLUENCES: tuple[Influence, ...] = ("none", "copied", "unknown", "computed")


class Search:
    """Rows count within the part of the sample that is used, until the report is written."""

    def __init__(
        self,
        runner: TaskRunner,
        pool: ThreadPoolExecutor,
        sheet: Sheet,
        sample: Table,
        rows: list[int],
        baseline: tuple[Run, Run],
        deadline: float,
    ) -> None:
        self._runner, self._pool, self._sheet, self._rows, self._deadline = runner, pool, sheet, rows, deadline
        self._sample = sample
        self._profile = profile_columns(sample)
        self._part = profile_columns(Table(sample.frame[rows]))
        self._baseline = Baseline(*baseline, sample.frame[rows])
        self._reached = baseline[0].reached
        self._patience = max(5, 10 * baseline[1].seconds)
        self._spread: list[int] = []
        self._runs: list[float] = [run.seconds for run in baseline]
        self._influences: dict[str, list[Influence]] = {name: [] for name in self._profile}

    def report(self, task: Task, reads: Sequence[str]) -> ProbeReport:
        editable = [name for name in self._profile if self._sheet.can_edit(name)]
        read = [name for name in reads if name in editable]
        count = max(1, min(MAX_ROWS, len(self._rows) // 5))
        among = range(0, len(self._rows), len(self._rows) // 2000 + 1)
        self._spread = spread_rows([self._part[name] for name in read or editable], among, count)
        pause = self._deadline - (1 - _FIRST_SHARE) * (self._deadline - time.monotonic())
        columns = read + self._that_matter([name for name in editable if name not in read])
        plan = [(name, fault) for fault in [*FAULTS, "drop"] for name in columns]
        # A column that the analysis missed is not even known to be required.
        plan.sort(key=lambda step: step[1] != "drop" or step[0] in read)
        done: dict[tuple[str, str], Finding | None] = {}

        def attempt(step: tuple[str, str], until: float) -> None:
            if step not in done and time.monotonic() < until and len(done) < MAX_FINDINGS - self._runner.width:
                name, fault = step
                cells = {} if fault == "drop" else self._cells(name, fault)
                if not cells and fault != "drop":
                    done[step] = None
                elif (finding := self._try(name, fault, cells)) is not None:
                    done[step] = finding

        list(self._pool.map(lambda step: attempt(step, pause), plan))
        for shrink in (self._mildest, self._fewest_rows):
            harmful = {step: f for step in plan if (f := done.get(step)) and f.effect in ("crash", "damage")}
            done.update(zip(harmful, list(self._pool.map(shrink, harmful.values())), strict=True))
            list(self._pool.map(lambda step: attempt(step, self._deadline), plan))
        untried = {step[0] for step in plan if step not in done} | (self._profile.keys() - editable)
        findings = [finding for step in plan if (finding := done.get(step))]
        return ProbeReport(
            code_version=task.code_version,
            sample_rows=self._sample.rows,
            runs=len(self._runs),
            findings=tuple(f.model_copy(update={"rows": tuple(self._rows[row] for row in f.rows)}) for f in findings),
            influence={
                name: max(seen + ["unknown"] * (name in untried), key=_INFLUENCES.index, default="unknown")
                for name, seen in self._influences.items()
            },
            reached=tuple(sorted(self._reached)),
            untried=tuple(name for name in self._profile if name in untried),
        )

    def _that_matter(self, group: list[str]) -> list[str]:
        """Group testing: columns that can be dropped and emptied all at once are cleared in two runs."""
        if not group:
            return []
        emptied = self._sheet
        for name in group:
            emptied = emptied.with_cells(name, dict.fromkeys(self._spread))
        trials = ((self._sheet.without(group), len(self._rows)), (emptied, len(self._spread)))
        seen = list(self._pool.map(lambda trial: self._observe(trial[0], group, trial[1]), trials))
        influences = [observation.influence for observation in seen if observation is not None]
        if len(influences) < len(trials):
            return group
        if "computed" not in influences:
            for name in group:
                self._influences[name] += influences
            return []
        half = len(group) // 2
        return self._that_matter(group[:half]) + self._that_matter(group[half:]) if half else group

    def _cells(self, name: str, fault: str) -> dict[int, Cell]:
        """Faults are made against the whole sample, so that an unseen value is not merely outside the part."""
        cells = inject(fault, self._profile[name], [self._rows[row] for row in self._spread])
        fitting = {place: cells[row] for place, row in enumerate(self._rows) if row in cells}
        if fault == "duplicate" and fitting:
            fitting = inject(fault, self._part[name], self._spread)
        return {row: cell for row, cell in fitting.items() if len(str(cell)) <= MAX_TEXT}

    def _try(self, name: str, fault: str, cells: dict[int, Cell]) -> Finding | None:
        sheet = self._sheet.without([name]) if fault == "drop" else self._sheet.with_cells(name, cells)
        if (seen := self._observe(sheet, [name], len(cells) or len(self._rows))) is None:
            return None
        # To be required is not yet to have influence.
        if fault != "drop" or seen.effect != "crash":
            self._influences[name].append(seen.influence)
        rows, values = ((), tuple(cells.values())[:1]) if fault == "constant" else (tuple(cells), tuple(cells.values()))
        detail = brief(seen.detail)
        return Finding(
            column=name,
            fault=fault,
            rows=rows,
            values=values,
            effect=seen.effect,
            noticed=seen.influence == "computed",
            detail=detail,
            line=seen.line,
        )

    def _observe(self, sheet: Sheet, columns: Sequence[str], changed_rows: int) -> Observation | None:
        """None once time is up."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            return None
        run = self._runner.run(sheet.to_bytes(), min(left, self._patience))
        self._runs.append(run.seconds)
        if run.status == "timed_out" and left < self._patience:
            return None
        return self._baseline.compare(run, columns, changed_rows)

    def _mildest(self, finding: Finding) -> Finding:
        column = self._profile[finding.column]
        if finding.fault not in ("negative", "huge") or column.ends is None:
            return finding
        mildest = finding

        def harms(value: float) -> bool | None:
            nonlocal mildest
            trial = self._try(finding.column, finding.fault, dict.fromkeys(finding.rows, value))
            if trial is not None and trial.effect in ("crash", "damage"):
                mildest = trial
            return None if trial is None else trial is mildest

        start = finding.values[0]
        assert isinstance(start, int | float)
        safe, _ = find_boundary(column.ends[finding.fault == "huge"], start, column.is_whole, harms)
        return mildest.model_copy(update={"safe": safe})

    def _fewest_rows(self, finding: Finding) -> Finding:
        """Mostly any one row will do; if not, halve. Harm that cannot be repeated is only a doubt."""
        original = finding
        cells = list(zip(finding.rows, finding.values, strict=False))
        while len(cells) > 1:
            half = len(cells) // 2
            for part in [cells[:1], cells[half:], *([cells[:half]] if half > 1 else [])]:
                trial = self._try(finding.column, finding.fault, dict(part))
                if trial is not None and EFFECTS.index(trial.effect) >= EFFECTS.index(finding.effect):
                    finding, cells = trial.model_copy(update={"safe": finding.safe}), part
                    break
            else:
                break
        if finding is original and cells:
            again = self._try(finding.column, finding.fault, dict(cells))
            if again is not None and again.effect in ("none", "warning"):
                return finding.model_copy(update={"effect": "warning"})
        return finding
