"""Probe every path of a consumer's records, the most telling steps first."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from pathlib import Path

from prismadv.evidence.probing.kafka.lane import ConsumerError
from prismadv.evidence.probing.kafka.runner import ConsumerRunner
from prismadv.evidence.probing.kafka.session import Stopped
from prismadv.evidence.probing.kafka.sources import Sources
from prismadv.evidence.probing.kafka.study import Context, Study
from prismadv.evidence.probing.kafka.trials import Trials
from prismadv.evidence.probing.report import MAX_FINDINGS, Among, ProbeReport, brief
from prismadv.evidence.profile import RecordTree, discriminators
from prismadv.evidence.profile.tree import last_key
from prismadv.evidence.task import Task
from prismadv.predicates.paths import FieldPath
from prismadv.tables import Table
from prismadv.tables.record_steps import Nothing

Progress = Callable[[str], None]
_STEPS = {
    "finding the fields that it reads": Study.begin,
    "trying each fault": Study.broaden,
    "finding limits": Study.measure,
    "confirming": Study.confirm,
    "trying other records": Study.sweep,
    "trying what was implied": Study.complete,
    "confirming again": Study.repeat,
}
_ESSENTIAL_STEPS = 4
_MAX_PATHS = 500
_RECORD = ""  # The name of the path with no steps.


def probe_consumer(
    task_file: Path, task: Task, sample: Table, command: str, seconds: float, schema: Path | None, progress: Progress
) -> ProbeReport:
    deadline = time.monotonic() + seconds
    runner = ConsumerRunner(command, task_file, task, sample.records(), schema, seconds)
    progress("running the unchanged sample")
    try:
        with runner:
            search = _Search(runner, task)
            search.run(deadline, progress)
    except ConsumerError as error:
        return ProbeReport(code_version=task.code_version, failure=brief(str(error)))
    known = {"format": 3, "through_kafka": True, "on_records": True, "code_version": task.code_version}
    return ProbeReport.model_validate(known | {"sample_rows": sample.rows} | search.results())


class _Search:
    def __init__(self, runner: ConsumerRunner, task: Task) -> None:
        self._runner, self._sources, self._trials, tree = runner, Sources(task), Trials(runner), runner.tree
        self._has_all_sources = not task.omitted and bool(self._sources.texts)
        self._kinds = next(iter(discriminators(tree)), None)
        self._named = {name for name, path in tree.paths.items() if self._sources.names(last_key(path))}
        self._names = sorted(tree.paths, key=lambda name: name not in self._named)
        self._studies: dict[str, list[Study]] = {}
        self._steps_done = dict.fromkeys([_RECORD, *self._names], 0)
        self._lessons: Counter[tuple[object, bool]] = Counter()
        self._remarks: list[str] = []

    def run(self, deadline: float, progress: Progress) -> None:
        """A field's next step queues behind those that are waiting, so all fields advance together."""
        pool, names = self._runner.pool, [_RECORD, *self._names[:_MAX_PATHS]]
        try:
            self._trials.time_dead_letters(self._names)
            jobs = {pool.submit(self._take_step, name): name for name in names}
            while jobs and (left := deadline - time.monotonic()) > 0:
                progress(self._status(min(map(self._steps_done.__getitem__, jobs.values())), left))
                for job in wait(jobs, min(0.5, left), FIRST_COMPLETED).done:
                    job.result()
                    if self._steps_done[name := jobs.pop(job)] < len(_STEPS):
                        jobs[pool.submit(self._take_step, name)] = name
        except ConsumerError as error:
            self._remarks.append(brief(f"Probing ended early, because on a restart {error}."))

    def results(self) -> dict[str, object]:
        studies = {name: self._studies.get(name, []) for name in self._runner.tree.paths}
        findings = [finding for own in self._studies.values() for study in own for finding in study.findings()]
        read = {name for name, own in studies.items() if any(study.is_read for study in own)}
        # With no output to compare and no source to read, a field that did no harm may be used all the same.
        may_be_read = self._named if self._runner.setup.habits.is_steady or self._has_all_sources else studies
        if not self._runner.setup.habits.commits:
            self._remarks.append("The consumer never commits its offset, so it was judged by its output alone.")
        if self._runner.setup.tally["unseen stalls"]:
            self._remarks.append(
                "The consumer hung on a record, and with no output and late commits it cannot be told on which. "
                "Faults may have been missed: have it commit each batch while it is probed."
            )
        return {
            "runs": self._runner.setup.tally["records"],
            "findings": sorted(findings, key=lambda finding: (not finding.blocks, finding.implied))[:MAX_FINDINGS],
            "influence": {n: "computed" if n in read else "unknown" for n in studies if n in read or n in may_be_read},
            "untried": [name for name in studies if self._steps_done[name] < len(_STEPS) - 1],
            "out_of_time": [name for name in studies if self._steps_done[name] < _ESSENTIAL_STEPS],
            "remarks": self._remarks,
        }

    def _status(self, step: int, left: float) -> str:
        tally, done = self._runner.setup.tally, sum(self._steps_done[name] > step for name in self._names)
        counts = f"{tally['records']:,} records, {tally['starts']} starts, at most {left:.0f} s more"
        return f"{list(_STEPS)[min(step, len(_STEPS) - 1)]}: {done} of {len(self._names)} fields; {counts}"

    def _take_step(self, name: str) -> None:
        step = list(_STEPS.values())[self._steps_done[name]]
        if name not in self._studies:
            self._studies[name] = self._studies_of(name, self._runner.tree)
        studies = self._studies[name]
        try:
            for at, study in enumerate(studies):
                step(study)
                if step is Study.begin:
                    study.twin = next(filter(study.is_like, studies[:at]), None)
        except Stopped:
            return
        self._steps_done[name] += 1

    def _studies_of(self, name: str, tree: RecordTree) -> list[Study]:
        path, kinds = tree.paths.get(name, FieldPath()), self._kinds
        tells_kind = kinds is not None and name != _RECORD and kinds.path.is_within(path)
        context = Context(tree, self._trials, self._sources, self._names, path, tells_kind, self._lessons)
        places = [place for place in tree.places(path) if place.value is not Nothing.UNREACHABLE]
        if kinds is None or tells_kind:
            return [Study(context, None, places)]
        kind_of_row = {row: kind for kind, rows in kinds.rows.items() for row in rows}
        groups = {kind: [place for place in places if kind_of_row[place.row] == kind] for kind in kinds.rows}
        return [
            Study(context, Among(field=str(kinds.path), value=kind), own)
            for kind, own in groups.items()
            if any(place.kind != "absent" for place in own)
        ]
