"""Propose constraints from the code, the sample and the probes, with no model."""

from collections.abc import Collection
from typing import Literal

from prismadv.generation.check_on_sample import as_suspicions, holding_on, notes_on_dropped
from prismadv.generation.evidence import Evidence, Proposal
from prismadv.generation.from_code.columns import propose_from_code
from prismadv.generation.from_code.joins import vouched_for, where_used
from prismadv.generation.from_code.lookups import propose_for_lookups
from prismadv.generation.from_probes.weigh_candidates import weigh
from prismadv.generation.from_sample import propose_for_regularities
from prismadv.suites.constraints.metrics import Membership

Source = Literal["dataflow", "profile"]


def by_rules(evidence: Evidence, without: Collection[Source] = ()) -> Proposal:
    proposed = [] if "dataflow" in without else propose_from_code(evidence)
    proposed += [] if "profile" in without else propose_for_regularities(evidence)
    proposed = [where_used(candidate, evidence) for candidate in proposed]
    tables = evidence.tables.samples if evidence.tables else None
    between = [candidate for candidate in proposed if isinstance(candidate.constraint.metric, Membership)]
    proposed = [candidate for candidate in proposed if not isinstance(candidate.constraint.metric, Membership)]
    candidates = holding_on(evidence.sample, as_suspicions(proposed, evidence.sample), tables)
    kept = {candidate.constraint.id for candidate in candidates}
    dropped = [c for c in proposed if c.constraint.id not in kept and c.lines]
    notes = [*evidence.flow.notes, *notes_on_dropped(evidence.sample, dropped)]
    if evidence.probes is not None:
        weighed = weigh(candidates, evidence)
        candidates = holding_on(evidence.sample, (where_used(c, evidence) for c in weighed.candidates), tables)
        notes += weighed.notes
    candidates += vouched_for(between, evidence)
    if "dataflow" not in without:
        looked_up = propose_for_lookups(evidence)
        candidates += looked_up.candidates
        notes += looked_up.notes
    return Proposal(candidates, notes)
