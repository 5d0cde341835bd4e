"""Judging in other threads, so that a gate reads and writes meanwhile."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from queue import LifoQueue

from prismadv_services.gate_settings import ValidatorSettings
from prismadv_services.timing import Every
from prismadv_services.validator.judging import Judge
from prismadv_services.validator.rulings import Case, Judgement


class Panel:
    """For the gate's thread, in which it also calls `keep_alive`: during an evaluation the group must see us poll."""

    def __init__(
        self,
        settings: ValidatorSettings,
        new_judge: Callable[[], Judge],
        keep_alive: Callable[[], None],
        observe: Callable[[float], None],
    ) -> None:
        self.size = settings.evaluations
        self._keep_alive = Every(settings.keep_alive_seconds, keep_alive, at_once=False)
        self._observe = observe
        self._threads = ThreadPoolExecutor(self.size, "judge")
        self._judges = LifoQueue[Judge]()
        for _ in range(self.size):
            self._judges.put(new_judge())

    def submit(self, cases: Sequence[Case]) -> Future[list[Judgement]]:
        return self._threads.submit(self._judge, cases)

    def result(self, judging: Future[list[Judgement]]) -> list[Judgement]:
        while True:
            self._keep_alive()
            if wait([judging], self._keep_alive.due - time.monotonic()).done:
                return judging.result()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _judge(self, cases: Sequence[Case]) -> list[Judgement]:
        judge, start = self._judges.get(), time.monotonic()
        try:
            return judge.judge_each(cases)
        finally:
            self._judges.put(judge)
            for _ in cases:
                self._observe((time.monotonic() - start) / len(cases))
