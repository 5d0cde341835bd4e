"""Evaluating suites that look keys up in reference topics, where a missing key may only be late."""

import time
from collections.abc import Collection, Sequence

from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.validator.contents import Contents
from prismadv_services.validator.evaluation import Evaluation, Evaluator
from prismadv_services.validator.findings import Finding, blocking_in
from prismadv_services.validator.reference_topics import NotYetRead, ReferenceTopics, Unavailable, lookups_of
from prismadv_services.validator.rulings import GatedTask
from prismadv_services.validator.waiting import wait_for_keys, wait_for_table

_NOTE = "The key may still arrive: in enforce mode the batch would wait for it."


def evaluate_with_lookups(
    evaluator: Evaluator,
    references: ReferenceTopics | None,
    batch: SourceBatch,
    contents: Contents,
    tasks: Sequence[GatedTask],
) -> Evaluation:
    """Each task has a suite, and all need the same tables, which may be none."""
    asked, suites = time.time(), [task.suite for task in tasks if task.suite]
    try:
        tables = [(name, references.current(need)) for name, need in tasks[0].needs] if references else []
    except Unavailable as error:
        return Evaluation({task.name: str(error) for task in tasks})
    except NotYetRead:
        return Evaluation(waits={task.name: wait_for_table() for task in tasks})
    serials = [(rows, rows.serial) for _, rows in tables]
    if contents.file is not None:
        evaluation = evaluator.evaluate(suites, contents.file, contents.file.stat().st_size, (), tables)
    else:
        splitting = [task.name for task in tasks if task.is_split and not batch.is_reference]
        evaluation = evaluator.evaluate(suites, contents.texts.values(), batch.size, splitting, tables)
    for task, suite in zip(tasks, suites, strict=True) if tables else ():
        finding, lookups = evaluation.found[task.name], lookups_of(suite, task.references)
        if not isinstance(finding, Finding) or not _may_pass_later(finding, lookups, task.is_split):
            continue
        if (wait := wait_for_keys(batch, task.policy.key_wait_seconds, serials, asked)) is None:
            continue
        if task.policy.mode == "enforce":
            del evaluation.found[task.name]
            evaluation.waits[task.name] = wait
        else:
            evaluation.found[task.name] = _given_the_doubt(finding, lookups)
    return evaluation


def _may_pass_later(finding: Finding, lookups: Collection[str], is_split: bool) -> bool:
    """Whether a key that comes would spare some record."""
    blocking = [result.id in lookups for result in blocking_in(finding.results)]
    return any(blocking) and (is_split or all(blocking))


def _given_the_doubt(finding: Finding, lookups: Collection[str]) -> Finding:
    """For shadow mode, which delays nothing and so cannot tell a late key from one that never comes."""
    results = tuple(
        result.model_copy(update={"severity": "warning", "detail": f"{result.detail}. {_NOTE}"})
        if result.id in lookups and result.status == "violated"
        else result
        for result in finding.results
    )
    return finding.model_copy(update={"decision": "pass", "results": results})
