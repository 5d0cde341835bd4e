"""DSPy's GEPA on SIFTA's units and objective, for comparison. Its feedback is the score, with no backtrace."""

import random
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import cycle
from typing import Any

import dspy

from prismadv.generation.evidence import Proposal
from prismadv.model import Connection, ModelProposer, Prompts
from sifta.prompts.cases import Case
from sifta.prompts.metering import Metered
from sifta.prompts.rewriting import tuned_modules
from sifta.prompts.settings import SiftaSettings
from sifta.prompts.units import Unit, try_out, units_of


def tune_with_gepa(
    model: ModelProposer,
    proposer: Connection | None,
    training: Sequence[Case],
    evaluation: Sequence[Case],
    settings: SiftaSettings,
) -> ModelProposer:
    """It gets as many proposals and calls as SIFTA."""
    trainset, valset = ([_example(unit) for unit in units_of(cases)] for cases in (training, evaluation))
    if not (trainset and valset and settings.budget):
        return model
    generating = Metered(model.connection, settings.max_calls)
    reflecting = generating if proposer is None else Metered(proposer, settings.max_calls)
    # A unit is one column, so the joint modules leave no trace to reflect on.
    modules = cycle(name for name in tuned_modules(model.is_short) if not name.startswith("joint"))

    def finished(state: Any) -> bool:
        return bool(generating.failures or reflecting.failures or state.i + 1 >= settings.budget)

    def precision(example: dspy.Example, proposal: Proposal, *_: Any) -> float:
        return try_out(example.unit, proposal.candidates, model.is_short).precision

    gepa = dspy.GEPA(
        precision,
        max_metric_calls=settings.n_eval + settings.budget * (2 * settings.n_train + settings.n_eval),
        reflection_minibatch_size=settings.n_train,
        reflection_lm=reflecting.lm,
        component_selector=lambda *_: [next(modules)],
        use_merge=False,
        num_threads=model.connection.settings.concurrency,
        seed=settings.seed,
        gepa_kwargs={"stop_callbacks": finished},
    )
    valset = random.Random(settings.seed).sample(valset, min(settings.n_eval, len(valset)))
    try:
        with redirect_stdout(sys.stderr):  # Its progress bars.
            compiled = gepa.compile(model.with_connection(generating), trainset=trainset, valset=valset)
    finally:
        # GEPA would take an outage for a score of 0.
        if not (generating.spent or reflecting.spent):
            generating.raise_failure()
            reflecting.raise_failure()
    return model.with_prompts(Prompts.of(compiled))


def _example(unit: Unit) -> dspy.Example:
    inputs = {"evidence": unit.case.evidence, "rules": unit.rules, "column": unit.column}
    return dspy.Example(unit=unit, **inputs).with_inputs(*inputs)
