"""Whole suites under given prompts."""

from collections.abc import Iterable

from prismadv.assessment.scores import Counts
from prismadv.generation import generate_suite
from prismadv.generation.evidence import Evidence
from prismadv.model import ModelProposer
from prismadv.suites.suite import Suite
from sifta.prompts.cases import Case, decisions
from sifta.prompts.metering import Metered, connected


def whole_suite(evidence: Evidence, model: ModelProposer) -> Suite:
    """Generation makes do when a call fails. A score must not, so this raises CallError."""
    connection = Metered(model.connection, model.connection.settings.max_calls)
    suite = generate_suite(evidence.task, evidence.sample, evidence.probes, connected(model, connection))
    connection.raise_failure()
    return suite


def macro_f1(cases: Iterable[Case], model: ModelProposer) -> float:
    return sum((decisions(whole_suite(case.evidence, model), case.observed) for case in cases), Counts()).macro_f1
