"""A model's recorded constraints, fed in as if it had just proposed them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prismadv.generation.candidates import Candidate
from prismadv.generation.evidence import Evidence, Proposal, Proposer
from prismadv.interchange.pydeequ_import import UnsupportedCall, import_line


def replay(recorded: Mapping[str, Any]) -> Proposer:
    def propose(evidence: Evidence, _: Sequence[Candidate]) -> Proposal:
        return Proposal(list(_candidates(recorded, evidence)))

    return propose


def _candidates(recorded: Mapping[str, Any], evidence: Evidence) -> Iterator[Candidate]:
    for entry in (entry for column in recorded.values() for entry in column["code"] if entry["validity"]):
        try:
            constraint = import_line(" ".join(entry["suggestion"].splitlines()))
        except UnsupportedCall:
            continue
        severity = "error" if entry["level"] == "error" else "warning"
        lines = tuple(evidence.flow.reads[name] for name in constraint.columns if name in evidence.flow.reads)
        yield Candidate(constraint.revised(severity=severity, origin="model"), "A recorded model proposed it.", lines)
