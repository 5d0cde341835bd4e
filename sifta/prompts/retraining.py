"""Search for better prompts, and accept them only if they hold up on outcomes that the search never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from prismadv.assessment.scores import Counts
from prismadv.model import Prompts
from sifta.calibration import backtest
from sifta.prompts.cases import Case, split
from sifta.prompts.settings import SiftaSettings

if TYPE_CHECKING:
    from prismadv.model import Connection, ModelProposer

_DEFAULTS = SiftaSettings()


@dataclass(frozen=True)
class Retrained:
    prompts: Prompts
    """The given prompts, unless `improved`."""
    improved: bool
    summary: str


def retrain(
    cases: Sequence[Case],
    model: "ModelProposer",
    proposer: "Connection | None" = None,
    settings: SiftaSettings = _DEFAULTS,
    progress: Callable[[str], None] = lambda _: None,
) -> Retrained:
    """`model` keeps its prompts, and counts the calls made. A failed call raises CallError."""
    from sifta.prompts.metering import whole_suite
    from sifta.prompts.optimizer import Sifta

    def macro_f1(cases: Sequence[Case], version: "ModelProposer") -> float:
        return sum((backtest(whole_suite(c.evidence, version), c.observed) for c in cases), Counts()).macro_f1

    def unchanged(reason: str) -> Retrained:
        return Retrained(model.prompts, False, f"prompts unchanged: {reason}")

    if (parts := split(cases)) is None:
        failed = [batch.failed for case in cases for batch in case.observed]
        return unchanged(
            f"too few outcomes ({sum(failed)} failed, {len(failed) - sum(failed)} succeeded); "
            "training, evaluation and the held-out check each need a failure and a success on batches of their own"
        )
    sifta = Sifta(settings, proposer, progress)
    tuned = sifta.compile(model, trainset=parts.training, valset=parts.evaluation)
    searched = f"proposals: {len(sifta.attempts)}" + (f"; {sifta.stopped}" if sifta.stopped else "")
    if tuned.prompts == model.prompts:
        return unchanged(f"nothing did better in evaluation ({searched})")
    before, after = macro_f1(parts.held_out, model), macro_f1(parts.held_out, tuned)
    count = sum(len(case.observed) for case in parts.held_out)
    change = f"from {before:.1f} to {after:.1f} on {count} held-out outcomes ({searched})"
    if after < before:
        return unchanged(f"macro-F1 would fall {change}")
    return Retrained(tuned.prompts, True, f"new prompts {tuned.prompts.version}: macro-F1 went {change}")
