"""Running suites in a worker, within a time limit, so that one suite's trouble stays its own."""

import time
import weakref
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from prismadv.errors import EngineError
from prismadv.suites.suite import Suite
from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.runtime.children import ChildError, Message, OutOfTime
from prismadv_services.timing import Every
from prismadv_services.validator.findings import Finding, packed
from prismadv_services.validator.waiting import Wait
from prismadv_services.validator.workers import Job, Tables, Workers

# A suite that keeps running out of time takes a tenth of its source's time at most.
_MAX_REST = 9


@dataclass
class Evaluation:
    # For each task its finding, or why there is none.
    found: dict[str, Finding | str] = field(default_factory=dict)
    # By position among the texts; a file is at 0.
    undecodable: dict[int, str] = field(default_factory=dict)
    # The tasks that have neither, and are to be asked again.
    waits: dict[str, Wait] = field(default_factory=dict)


class _Overrun(NamedTuple):
    version: str
    times: int
    rests_until: float
    cause: str


class Evaluator:
    """For one thread."""

    def __init__(
        self, settings: ValidatorSettings, keep_alive: Callable[[], None], workers: Workers | None = None
    ) -> None:
        """`keep_alive` is called every few seconds of evaluating, be it one slow evaluation or many quick ones.

        Without `workers` it has its own, for as long as it lives.
        """
        self._settings = settings
        self._meanwhile = Every(settings.keep_alive_seconds, keep_alive, at_once=False)
        self._overruns: dict[str, _Overrun] = {}
        self._workers = workers or Workers(settings)
        if workers is None:
            weakref.finalize(self, self._workers.close)

    def evaluate(
        self,
        suites: Sequence[Suite],
        rows: Collection[bytes] | Path,
        size: int,
        splitting: Collection[str] = (),
        tables: Tables = (),
    ) -> Evaluation:
        """`rows` are JSON texts, or a Parquet file."""
        engine = self._settings.engine
        if engine == "auto":
            engine = "spark" if size >= self._settings.spark_bytes else "embedded"
        if isinstance(rows, Path):
            job = Job(engine, list(splitting), tables, file=str(rows))
        else:
            job = Job(engine, list(splitting), tables, counts=[len(rows)], body=packed(rows))
        evaluation = Evaluation()
        groups = [[suite] for suite in suites if self._overrun(suite)]
        groups.append([suite for suite in suites if not self._overrun(suite)])
        while groups:
            if not (group := groups.pop()):
                continue
            answer = self._answer(group, job)
            if "failure" not in answer:
                _note(evaluation, group, answer["batches"][0])
            elif len(group) > 1:
                groups += [[suite] for suite in group]
            else:
                evaluation.found[group[0].task] = answer["failure"]
        return evaluation

    def evaluate_each(
        self, suites: Sequence[Suite], batches: Sequence[Collection[bytes]], splitting: Collection[str]
    ) -> list[Evaluation]:
        """In one Spark job. After any trouble there are none, and `evaluate` finds out whose it is."""
        if not batches or any(map(self._overrun, suites)):
            return []
        counts, body = list(map(len, batches)), packed(list(chain.from_iterable(batches)))
        try:
            answer = self._ask(suites, Job("spark", list(splitting), counts=counts, body=body))
        except EngineError:
            return []
        if _has_errors(answer):
            return []
        evaluations = [Evaluation() for _ in batches]
        for evaluation, part in zip(evaluations, answer["batches"], strict=True):
            _note(evaluation, suites, part)
        return evaluations

    def _answer(self, suites: Sequence[Suite], job: Job) -> Message:
        before, limit = self._overrun(suites[0]), self._settings.evaluation_seconds
        if before and time.monotonic() < before.rests_until:
            return {"failure": before.cause}
        try:
            answer = self._ask(suites, job)
        except OutOfTime as error:
            cause, times = f"the evaluation {error}", before.times if before else 0
            if len(suites) == 1:
                until = time.monotonic() + min(times, _MAX_REST) * limit
                self._overruns[suites[0].task] = _Overrun(suites[0].version, times + 1, until, cause)
            return {"failure": cause}
        except EngineError as error:
            return {"failure": f"the evaluation {error}" if isinstance(error, ChildError) else str(error)}
        for suite in suites:
            self._overruns.pop(suite.task, None)
        return answer

    def _ask(self, suites: Sequence[Suite], job: Job) -> Message:
        while True:
            self._meanwhile()
            with self._workers.borrow(job.engine, self._meanwhile) as worker:
                try:
                    answer = worker.evaluate(suites, job, self._settings.evaluation_seconds, self._meanwhile)
                except ChildError:
                    if not worker.has_lost_spark:
                        raise
                # Ended because of another source's job, which is no fault of these suites.
                if worker.has_lost_spark:
                    continue
                if worker.jvm is not None and _has_errors(answer):
                    worker.jvm.check()
                return answer

    def _overrun(self, suite: Suite) -> _Overrun | None:
        overrun = self._overruns.get(suite.task)
        return overrun if overrun and overrun.version == suite.version else None


def _has_errors(answer: Message) -> bool:
    return "failure" in answer or any(isinstance(f, str) for part in answer["batches"] for f in part["findings"])


def _note(evaluation: Evaluation, suites: Sequence[Suite], answer: Message) -> None:
    evaluation.undecodable = dict(answer["undecodable"])
    # With no row to look at, every column would seem to be missing.
    findings = answer["findings"] or [{"decision": "reject"}] * len(suites)
    for suite, finding in zip(suites, findings, strict=True):
        evaluation.found[suite.task] = finding if isinstance(finding, str) else Finding.model_validate(finding)
