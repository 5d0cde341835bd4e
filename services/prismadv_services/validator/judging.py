"""Deciding where a batch's records go. Nothing here touches Kafka."""

import time
import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace

import structlog

from prismadv.stream.events import VerdictEvent
from prismadv.suites.suite import Suite
from prismadv.suites.verdict import Result
from prismadv.tables.grouping import grouped
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.kafka.batching import SourceBatch
from prismadv_services.storage.kept_batches import keep_batch
from prismadv_services.storage.location import StorageError
from prismadv_services.validator.contents import Contents, Opener
from prismadv_services.validator.evaluation import Evaluation, Evaluator
from prismadv_services.validator.findings import Finding, blocking_in
from prismadv_services.validator.reference_topics import NotYetRead, ReferenceTopics, Unavailable, lookups_of
from prismadv_services.validator.rulings import Case, GatedTask, Judgement, Ruling
from prismadv_services.validator.waiting import wait_for_keys, wait_for_table

log = structlog.get_logger(__name__)

_LATE_KEY_NOTE = "The key may still arrive: in enforce mode the batch would wait for it."


class Judge:
    """Evaluates all the tasks of a batch in one scan."""

    def __init__(
        self, settings: ValidatorSettings, evaluator: Evaluator, references: ReferenceTopics | None = None
    ) -> None:
        self._references = references
        self._settings = settings
        self._evaluator = evaluator
        self._opener = Opener(settings)

    def judge(self, batch: SourceBatch, tasks: Sequence[GatedTask]) -> Judgement:
        return self.judge_each([Case(batch, tasks)])[0]

    def judge_each(self, cases: Sequence[Case]) -> list[Judgement]:
        """A task whose evaluation fails is not tried on the later batches."""
        judgements: list[Judgement] = []
        troubles: dict[str, str] = {}
        for (batch, tasks), evaluated in zip(cases, self._evaluated_together(cases), strict=True):
            if troubles:
                tasks = [replace(task, trouble=troubles.get(task.name, task.trouble)) for task in tasks]
            contents, evaluation = evaluated or self._evaluated(batch, tasks)
            judgements.append(self._judgement(batch, tasks, contents, evaluation))
            troubles |= judgements[-1].failures
        return judgements

    def _evaluated_together(self, cases: Sequence[Case]) -> Sequence[tuple[Contents, Evaluation] | None]:
        """A Spark job costs much the same whatever it holds. None stands for a batch that is to be evaluated alone."""
        tasks, evaluated = cases[0].tasks, list[tuple[Contents, Evaluation] | None]([None] * len(cases))
        alike = [at for at, case in enumerate(cases) if case.tasks == tasks and not case.batch.is_reference]
        if (
            self._settings.engine == "spark"
            and len(alike) > 1
            and not any(task.needs for task in tasks)
            and (suites := _suites(tasks))
        ):
            opened = {at: contents for at in alike if (contents := self._opener.records(cases[at].batch)).texts}
            texts = [contents.texts.values() for contents in opened.values()]
            evaluations = self._evaluator.evaluate_each(suites, texts, [task.name for task in tasks if task.is_split])
            for (at, contents), evaluation in zip(opened.items(), evaluations, strict=False):
                evaluated[at] = contents, evaluation
        return evaluated

    def _evaluated(self, batch: SourceBatch, tasks: Sequence[GatedTask]) -> tuple[Contents, Evaluation]:
        if not (suites := _suites(tasks)):
            return Contents(), Evaluation()
        with self._opener.open(batch) as contents:
            if contents.file is not None or contents.texts:
                # Two tasks may have one name for different topics, and neither may look into the other's.
                groups = grouped((task.needs, task) for task in tasks if _is_judged(task))
                evaluation = Evaluation()
                for group in groups.values():
                    part = self._looked_up(batch, contents, group)
                    evaluation.found |= part.found
                    evaluation.undecodable |= part.undecodable
                    evaluation.waits |= part.waits
                return contents, evaluation
        finding = contents.failure or Finding(decision="reject" if contents.unreadable else "pass")
        return contents, Evaluation(dict.fromkeys((suite.task for suite in suites), finding))

    def _looked_up(self, batch: SourceBatch, contents: Contents, tasks: Sequence[GatedTask]) -> Evaluation:
        """Each task has a suite, and all need the same reference topics, if any. A missing key may only be late."""
        asked, suites, references = time.time(), _suites(tasks), self._references
        try:
            tables = [(name, references.current(need)) for name, need in tasks[0].needs] if references else []
        except Unavailable as error:
            return Evaluation({task.name: str(error) for task in tasks})
        except NotYetRead:
            return Evaluation(waits={task.name: wait_for_table() for task in tasks})
        serials = [(rows, rows.serial) for _, rows in tables]
        if contents.file is not None:
            evaluation = self._evaluator.evaluate(suites, contents.file, contents.file.stat().st_size, (), tables)
        else:
            splitting = [task.name for task in tasks if task.is_split and not batch.is_reference]
            evaluation = self._evaluator.evaluate(suites, contents.texts.values(), batch.size, splitting, tables)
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

    def _judgement(
        self, batch: SourceBatch, tasks: Sequence[GatedTask], contents: Contents, evaluation: Evaluation
    ) -> Judgement:
        positions, found = [0] if contents.file is not None else list(contents.texts), evaluation.found
        causes = {positions[at]: cause for at, cause in evaluation.undecodable.items()}
        judged = [at for at in positions if at not in causes] if causes else positions
        judgement = Judgement(batch, judged, {**contents.unreadable, **causes})
        judgement.failures = {name: cause for name, cause in found.items() if isinstance(cause, str)}
        kept = self._keep(judgement, contents, [verdict for verdict in found.values() if isinstance(verdict, Finding)])
        for task in tasks:
            wait = evaluation.waits.get(task.name)
            lack = "a reference topic is not read to its end yet" if wait else "the task has no suite"
            verdict = found.get(task.name, task.trouble or lack)
            if isinstance(verdict, Finding):
                judgement.rulings.append(self._rule(task, verdict, judgement, kept))
            elif wait and task.policy.mode == "enforce":
                judgement.parked.append(task.name)
                judgement.waits[task.name] = wait
            elif task.waits_for_a_verdict:
                judgement.parked.append(task.name)
            else:
                unvalidated = None if task.policy.mode == "off" else verdict[:200]
                judgement.rulings.append(Ruling(_event(task, batch, unvalidated=unvalidated), {}))
        return judgement

    def _rule(self, task: GatedTask, verdict: Finding, judgement: Judgement, kept: str | None) -> Ruling:
        batch, enforced = judgement.batch, task.policy.mode == "enforce"
        rejected = judgement.judged if verdict.decision == "reject" and enforced else []
        if verdict.held is not None:
            rejected = [judgement.judged[row] for row in verdict.held]
        reasons = dict.fromkeys(rejected, "rejected")
        if enforced:
            reasons |= {at: f"undecodable: {cause[:400]}" for at, cause in judgement.undecodable.items()}
        is_partial = 0 < len(rejected) < len(judgement.judged)
        event = _event(
            task,
            batch,
            rows=verdict.rows,
            undecodable=len(judgement.undecodable),
            decision=verdict.decision,
            checks=verdict.checks,
            results=tuple(map(_masked, verdict.results)) if self._settings.mask_values else verdict.results,
            partial=is_partial,
            audited=bool(rejected) and not is_partial and is_drawn(f"{task.name} {batch.id}", task.policy.audit_share),
            kept=kept,
            summary=verdict.summary,
        )
        return Ruling(event, reasons)

    def _keep(self, judgement: Judgement, contents: Contents, verdicts: Sequence[Finding]) -> str | None:
        """Learning is worth less than the stream, so a batch that cannot be kept flows all the same."""
        batch, storage = judgement.batch, self._settings.storage
        if storage is None or not verdicts or not contents.texts or not judgement.judged:
            return None
        has_fired = any(result.status == "violated" for verdict in verdicts for result in verdict.results)
        if not has_fired and not is_drawn(batch.id, self._settings.keep_share):
            return None
        records = [contents.texts[at] for at in judgement.judged]
        try:
            return keep_batch(storage, batch.source, batch.partition, (batch.first_offset, batch.last_offset), records)
        except StorageError as error:
            log.warning("batch not kept", batch=batch.id, cause=str(error))
            return None


def _suites(tasks: Sequence[GatedTask]) -> list[Suite]:
    return [task.suite for task in tasks if task.suite and _is_judged(task)]


def _is_judged(task: GatedTask) -> bool:
    return task.suite is not None and task.policy.mode != "off" and not task.trouble


def is_drawn(name: str, share: float) -> bool:
    """By the name's hash, so that a batch which is judged twice is drawn alike."""
    return zlib.crc32(name.encode()) < share * 2**32


def _event(task: GatedTask, batch: SourceBatch, **findings: object) -> VerdictEvent:
    return VerdictEvent.model_validate(
        {"task": task.name, "mode": task.policy.mode, "batch": batch.id, "source": batch.source}
        | {"partition": batch.partition, "first_offset": batch.first_offset, "last_offset": batch.last_offset}
        | {"suite_version": task.suite and task.suite.version, "code_version": task.suite and task.suite.code_version}
        | {"rows": len(batch.records), "decision": "pass", "checks": 0, "results": ()}
        | findings
    )


def _masked(result: Result) -> Result:
    """A minimum is one record's value, and the words repeat it."""
    rows = tuple(row.model_copy(update={"values": {}}) for row in result.offending_rows)
    return result.model_copy(update={"observed": None, "detail": None, "offending_rows": rows})


def _may_pass_later(finding: Finding, lookups: Collection[str], is_split: bool) -> bool:
    """Whether a key that comes would spare some record."""
    blocking = [result.id in lookups for result in blocking_in(finding.results)]
    return any(blocking) and (is_split or all(blocking))


def _given_the_doubt(finding: Finding, lookups: Collection[str]) -> Finding:
    """For shadow mode, which delays nothing and so cannot tell a late key from one that never comes."""
    results = tuple(
        result.model_copy(update={"severity": "warning", "detail": f"{result.detail}. {_LATE_KEY_NOTE}"})
        if result.id in lookups and result.status == "violated"
        else result
        for result in finding.results
    )
    return finding.model_copy(update={"decision": "pass", "results": results})
