"""A proposer whose claims are each put to a probe."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from prismadv.evidence.probing import SECONDS_ON_FILES
from prismadv.evidence.probing.claims import Tried, try_examples
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Evidence, Proposal, Proposer


def probing_claims(
    model: Proposer,
    task_file: Path,
    samples: Sequence[NamedSample],
    command: str,
    seconds: float | None = None,
    around: Callable[[], AbstractContextManager[object]] = nullcontext,
) -> Proposer:
    """This runs the task's code, inside `around`, if the evidence shows that the command works on files."""

    def propose(evidence: Evidence, rules: Sequence[Candidate]) -> Proposal:
        proposal, report = model(evidence, rules), evidence.probes
        if report is None or report.failure or report.through_kafka:
            return proposal
        claims = {(c.constraint.id, c.claim.example): c for c in proposal.candidates if c.claim.example}
        if not claims:
            return proposal
        examples = [(c.constraint, dict(c.claim.example)) for c in claims.values()]
        own = next(sample for sample in samples if sample.table is evidence.sample)
        how = (task_file, evidence.task, own, samples if len(samples) > 1 else (), command, seconds or SECONDS_ON_FILES)
        with around():
            tried = dict(zip(claims, try_examples(examples, *how), strict=True))
        untried = sum(result is None for result in tried.values())
        notes = [f"{untried} of the model's {len(tried)} examples could not be put to a probe."] * bool(untried)
        candidates = [_with(c, tried.get((c.constraint.id, c.claim.example))) for c in proposal.candidates]
        return Proposal(candidates, [*proposal.notes, *notes])

    return propose


def _with(candidate: Candidate, tried: Tried | None) -> Candidate:
    if tried is None:
        return candidate
    if tried.witness is not None:
        return replace(candidate.revised(witness=tried.witness), claim=replace(candidate.claim, probed="harmful"))
    return replace(candidate, claim=replace(candidate.claim, probed="harmless" if tried.is_harmless else "unclear"))
