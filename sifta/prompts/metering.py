"""A model's connection for the length of one job."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dspy
from dspy.lm15 import Request, Response

from prismadv.generation import generate_suite
from prismadv.generation.evidence import Evidence
from prismadv.model import CallError, Connection, ModelProposer
from prismadv.model.budget import Budget
from prismadv.suites.suite import Suite


class Metered(Connection):
    """Has a limit of its own, adds its usage to the original's, and remembers failures that its callers swallow."""

    def __init__(self, original: Connection, max_calls: int) -> None:
        vars(self).update(vars(original))
        self.budget = Budget(max_calls, original.budget.record)
        self.failures: list[CallError] = []

    @property
    def spent(self) -> bool:
        return self.usage.refused > 0

    def ask(self, module: str, predictor: dspy.Module, /, **inputs: Any) -> dspy.Prediction:
        with self._noting_failure():
            return super().ask(module, predictor, **inputs)

    def complete(self, request: Request) -> Response:
        with self._noting_failure():
            return super().complete(request)

    def raise_failure(self) -> None:
        if self.failures:
            raise self.failures[0]

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except CallError as error:
            self.failures.append(error)
            raise


def whole_suite(evidence: Evidence, model: ModelProposer) -> Suite:
    """Generation makes do when a call fails. A score must not, so this raises CallError."""
    connection = Metered(model.connection, model.connection.settings.max_calls)
    suite = generate_suite(evidence.task, evidence.sample, evidence.probes, model.with_connection(connection))
    connection.raise_failure()
    return suite
