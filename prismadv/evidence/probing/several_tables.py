"""Probe a task over several tables: first the keys between them, then one table at a time, all in one budget."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from prismadv.errors import TaskError
from prismadv.evidence.code import analyse, tell_apart
from prismadv.evidence.probing import default_seconds, probe
from prismadv.evidence.probing.inputs import NamedSample, with_copies
from prismadv.evidence.probing.kafka import is_consumer_command
from prismadv.evidence.probing.keys import KeySearch
from prismadv.evidence.probing.links import Link, possible_links
from prismadv.evidence.probing.report import ProbeReport, brief
from prismadv.evidence.probing.runner import TaskRunner
from prismadv.evidence.probing.search import probe_table
from prismadv.evidence.probing.trials import SampleError, started
from prismadv.evidence.task import Task

_SHARE_FOR_KEYS = 0.4
# Any other change to a key makes it one that is not found, and would be taken for a rule about its value.
_ON_KEYS_SOUGHT = frozenset({"drop", "null", "absent_key"})
_ON_KEYS_FOUND = frozenset({"drop"})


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
    runner = TaskRunner(command, task_file, samples[0].file, task=task, tables=samples)
    try:
        with started(runner, task, [None], lambda _: {}, deadline) as (running, _):
            running.deadline -= seconds * (1 - _SHARE_FOR_KEYS)
            keys = KeySearch(running, samples)
            keys.run(links)
    except SampleError as error:
        return {sample.name: ProbeReport(code_version=task.code_version, failure=str(error)) for sample in samples}
    links = [*keys.confirmed, *keys.untried]
    spared = _faults_on_keys(links)
    # The time that a small table leaves goes to the larger ones.
    waiting, reports = sorted(samples, key=lambda sample: -len(reads[sample.name])), {}
    while waiting:
        weights = [len(reads[sample.name]) + 2 for sample in waiting]
        name, file, path, table = waiting.pop()
        into = (link for link in links if link.target.name == name)
        looked_up = sorted({row for link in into for row in link.rows_found_by(range(link.sample.table.rows))})
        share = (deadline - time.monotonic()) * weights[-1] / sum(weights)
        runner = TaskRunner(command, task_file, file, task=task, tables=samples)
        report = probe_table(runner, task, path, table, share, reads[name], spared[name], looked_up)
        late = dict.fromkeys([*report.out_of_time, *(link.column for link in keys.untried if link.sample.name == name)])
        added = {"format": 4, "keys": tuple(keys.findings[name]), "out_of_time": tuple(late)}
        reports[name] = report.model_copy(update=added)
    return {sample.name: reports[sample.name] for sample in samples}


def reads_by_table(task: Task, samples: Sequence[NamedSample]) -> dict[str, list[str]]:
    tables = {sample.name: sample.table for sample in samples}
    if len(tables) < 2:
        return {name: list(analyse(task, table).reads) for name, table in tables.items()}
    told = tell_apart(task, tables, {sample.name: sample.file for sample in samples})
    return {name: list(analyse(task, table, told[name]).reads) for name, table in tables.items()}


def _faults_on_keys(links: Sequence[Link]) -> dict[str, dict[str, frozenset[str]]]:
    faults: dict[str, dict[str, frozenset[str]]] = defaultdict(dict)
    for link in links:
        faults[link.sample.name][link.column] = _ON_KEYS_SOUGHT
    # An inner join is a lookup both ways. The side with each key once is then the one that is looked up.
    for link in links:
        if link.is_to_one or link.key not in faults[link.target.name]:
            faults[link.target.name][link.key] = _ON_KEYS_FOUND
    return faults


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
