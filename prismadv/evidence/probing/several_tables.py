"""Probe a task over several tables: first the keys between them, then one table at a time, all in one budget."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from prismadv.errors import InputError, TaskError
from prismadv.evidence.code import analyse, tell_apart
from prismadv.evidence.faults import Sheet, open_sheet
from prismadv.evidence.probing import default_seconds, probe, start
from prismadv.evidence.probing.inputs import NamedSample, with_copies
from prismadv.evidence.probing.kafka import is_consumer_command
from prismadv.evidence.probing.keys import Confirmed, KeySearch, by_key
from prismadv.evidence.probing.links import Link, possible_links
from prismadv.evidence.probing.report import MAX_KEYS, KeyFinding, ProbeReport, brief
from prismadv.evidence.probing.runner import TaskRunner
from prismadv.evidence.probing.trials import OutOfTimeError
from prismadv.evidence.task import Task

_SHARE_FOR_KEYS = 0.4
# Any other change to a key makes it one that is not found, and would be taken for a rule about its value.
_ON_KEYS_SOUGHT = frozenset({"drop", "null", "absent_key"})
_ON_KEYS_FOUND = frozenset({"drop"})


class _Keys(NamedTuple):
    findings: Sequence[tuple[str, KeyFinding]]
    links: Sequence[Link]
    untried: Sequence[Link]


def probe_tables(
    task_file: Path,
    task: Task,
    samples: Sequence[NamedSample],
    command: str,
    seconds: float | None = None,
    *,
    schema: Path | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> dict[str, ProbeReport]:
    """This runs the task's code. Of a Kafka consumer only the first table is changed, which its topic carries."""
    seconds = default_seconds(command) if seconds is None else seconds
    reads = reads_by_table(task, samples)
    links = possible_links(samples, reads)
    if is_consumer_command(command):
        first = samples[0]
        with with_copies(command, samples[1:]) as filled:
            report = probe(task_file, task, first.path, first.table, filled, seconds, schema=schema, progress=progress)
        return {first.name: _without_keys(report, [link for link in links if link.sample is first and link.is_to_one])}
    if schema is not None:
        raise TaskError("--schema is for a command with {broker}, {topic} and {registry}")
    deadline = time.monotonic() + seconds
    sheets = {sample.name: sheet for sample in samples if (sheet := _sheet(sample))}
    runner = TaskRunner(command, task_file, samples[0].file, task=task, tables=samples)
    try:
        with start.started(runner, task, [None], lambda _: {}, deadline) as (running, _):
            running.deadline -= seconds * (1 - _SHARE_FOR_KEYS)
            keys = _search(KeySearch(running, sheets), [link for link in links if _can_edit(link, sheets)][:MAX_KEYS])
    except start.SampleError as error:
        return {sample.name: ProbeReport(code_version=task.code_version, failure=str(error)) for sample in samples}
    spared = _faults_on_keys([*keys.links, *keys.untried])
    # The time that a small table leaves goes to the larger ones.
    waiting, reports = sorted(samples, key=lambda sample: -len(reads[sample.name])), {}
    while waiting:
        weights = [len(reads[sample.name]) + 2 for sample in waiting]
        name, _, path, table = waiting.pop()
        into = (link for link in (*keys.links, *keys.untried) if link.target.name == name)
        looked_up = sorted({row for link in into for row in link.rows_found_by(range(link.sample.table.rows))})
        among = start.AmongTables(name, samples, reads[name], spared[name], looked_up)
        share = (deadline - time.monotonic()) * weights[-1] / sum(weights)
        reports[name] = start.probe(task_file, task, path, table, command, share, among)
    return {sample.name: _with_keys(reports[sample.name], sample.name, keys) for sample in samples}


def reads_by_table(task: Task, samples: Sequence[NamedSample]) -> dict[str, list[str]]:
    tables = {sample.name: sample.table for sample in samples}
    if len(tables) < 2:
        return {name: list(analyse(task, table).reads) for name, table in tables.items()}
    told = tell_apart(task, tables, {sample.name: sample.file for sample in samples})
    return {name: list(analyse(task, table, told[name]).reads) for name, table in tables.items()}


def _search(search: KeySearch, links: Sequence[Link]) -> _Keys:
    confirmed: list[Confirmed] = []
    untried, findings = [], []
    for pair in dict.fromkeys((link.sample.name, link.target.name) for link in links):
        own: list[Confirmed] = []
        for link in links:
            if (link.sample.name, link.target.name) == pair and all(link.column != one.link.column for one in own):
                try:
                    own += filter(None, [search.confirm(link)])
                except OutOfTimeError:
                    untried.append(link)
        findings += [(pair[0], finding) for group in by_key(own) for finding in search.findings(group)]
        confirmed += own
    return _Keys(findings, [one.link for one in confirmed], untried)


def _sheet(sample: NamedSample) -> Sheet | None:
    try:
        return open_sheet(sample.path, sample.table)
    except InputError:
        return None  # The table's own report says why.


def _can_edit(link: Link, sheets: Mapping[str, Sheet]) -> bool:
    ends = ((link.sample.name, link.column), (link.target.name, link.key))
    return all(name in sheets and sheets[name].can_edit(column) for name, column in ends)


def _faults_on_keys(links: Sequence[Link]) -> dict[str, dict[str, frozenset[str]]]:
    faults: dict[str, dict[str, frozenset[str]]] = defaultdict(dict)
    for link in links:
        faults[link.sample.name][link.column] = _ON_KEYS_SOUGHT
    # An inner join is a lookup both ways. The side with each key once is then the one that is looked up.
    for link in links:
        if link.is_to_one or link.key not in faults[link.target.name]:
            faults[link.target.name][link.key] = _ON_KEYS_FOUND
    return faults


def _with_keys(report: ProbeReport, name: str, keys: _Keys) -> ProbeReport:
    found = tuple(finding for table, finding in keys.findings if table == name)
    late = [link.column for link in keys.untried if link.sample.name == name]
    cut_short = tuple(dict.fromkeys([*report.out_of_time, *late]))
    return report.model_copy(update={"format": 4, "keys": found, "out_of_time": cut_short})


def _without_keys(report: ProbeReport, links: Sequence[Link]) -> ProbeReport:
    """A consumer's other tables cannot be changed, so nothing tells a key that is not found from a bad value."""
    columns = {link.column for link in links}
    doubtful = [f for f in report.findings if f.column in columns and f.fault not in _ON_KEYS_SOUGHT]
    if not doubtful:
        return report
    names = ", ".join(dict.fromkeys(finding.column for finding in doubtful))
    remark = brief(f"Other values of {names} did harm, perhaps as keys that another table lacks; no check rests on it.")
    findings = tuple(finding for finding in report.findings if finding not in doubtful)
    return report.model_copy(update={"findings": findings, "remarks": (*report.remarks[:9], remark)})
