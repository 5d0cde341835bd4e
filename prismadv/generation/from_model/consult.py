"""Ask a model, and decide what of its answer stands. It may add checks, regrade the rules', and name handlers."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from prismadv.errors import TaskError, raises
from prismadv.evidence.code.dataflow import Flow
from prismadv.evidence.loading.entries import check_entry
from prismadv.evidence.task import MAX_ENTRIES, Task
from prismadv.generation.candidates import Candidate
from prismadv.generation.check_on_sample import holding_on
from prismadv.generation.evidence import Evidence, Proposal, Proposer, gather
from prismadv.generation.from_code.joins import with_needs_of_joins
from prismadv.generation.from_model.weigh_suggestions import review
from prismadv.generation.from_probes.weigh_candidates import weigh
from prismadv.generation.rules import Source, by_rules


def consult(model: Proposer, evidence: Evidence, without: Collection[Source]) -> tuple[Evidence, Proposal]:
    """The rules propose first, and again if the model names handlers through which the analysis sees more."""
    rules = by_rules(evidence, without)

    def revisit(entries: Sequence[str]) -> tuple[Evidence, Sequence[Candidate]]:
        nonlocal evidence, rules
        task, before = evidence.task, evidence.flow
        named = [entry for entry in dict.fromkeys(entries) if entry not in task.entries and _is_defined(entry, task)]
        if named := named[: MAX_ENTRIES - len(task.entries)]:
            entered = Task.model_validate(task.model_dump() | {"entries": (*task.entries, *named)})
            flow = with_needs_of_joins(gather(entered, evidence.sample, None, evidence.tables)).flow
            if flow.reads.keys() >= before.reads.keys() and _extent(flow) > _extent(before):
                options = " ".join(f"--entry {entry}" for entry in named)
                flow.notes.append(f"The model found where the record is handled, as if given {options}.")
                evidence = replace(evidence, flow=flow)
                rules = by_rules(evidence, without)
        return evidence, rules.candidates

    proposal = model(replace(evidence, revisit=revisit), rules.candidates)
    candidates, notes = settle(rules.candidates, proposal.candidates, evidence)
    # Where the analysis reads nothing, as in another language, coverage rests on the lines that the model cites.
    own = (c for c in candidates if c.constraint.origin == "model" and c.lines)
    cited = {name: c.lines[0] for c in own for name in c.constraint.columns if name not in evidence.flow.reads}
    flow = replace(evidence.flow, reads=evidence.flow.reads | cited)
    return replace(evidence, flow=flow), Proposal(candidates, [*rules.notes, *proposal.notes, *notes])


def settle(rules: Sequence[Candidate], proposed: Iterable[Candidate], evidence: Evidence) -> Proposal:
    """The rules' candidates as the model regraded them, and then its own. What a probe showed outranks its word."""
    proposed = list(proposed)
    added = holding_on(evidence.sample, review((c for c in proposed if not c.claim.is_ruling), evidence))
    standing, notes = list(rules), []
    for ruling in (c for c in proposed if c.claim.is_ruling):
        if not (ruled := [rule for rule in standing if rule.constraint.id == ruling.constraint.id]):
            continue
        is_raised = ruling.constraint.severity == "error"
        regraded = _raised(ruling, evidence) if is_raised else _lowered(ruling, ruled)
        if regraded is None:
            shown = "deals with it" if is_raised else "suffers"
            notes.append(
                f"The model would have {ruling.constraint.label!r} {'block' if is_raised else 'only warn'}, "
                f"but a probe showed that the task {shown}. Its reason: {ruling.assumption}"
            )
            continue
        kept = (replace(rule, constraint=regraded.constraint) for rule in ruled)
        standing = [*(rule for rule in standing if rule.constraint.id != ruling.constraint.id), regraded, *kept]
    return Proposal([*standing, *map(_as_probed, _weighed(added, evidence))], notes)


def _raised(ruling: Candidate, evidence: Evidence) -> Candidate | None:
    if ruling.claim.probed != "harmful":
        [weighed] = _weighed([ruling], evidence)
        if weighed.constraint.severity != "error" or _as_probed(weighed).constraint.severity != "error":
            return None
    # What the sample itself breaks now and then cannot be demanded of every record.
    support = ruling.constraint.support
    kept = support if support and support.exceptions else None
    return ruling.revised(f"The model made this block: {ruling.assumption}", support=kept)


def _lowered(ruling: Candidate, ruled: Sequence[Candidate]) -> Candidate | None:
    witnesses = (rule.constraint.witness for rule in ruled)
    if ruling.claim.probed == "harmful" or any(seen and seen.effect != "warning" for seen in witnesses):
        return None
    return replace(ruling, assumption=f"The model disputes this, so it only warns: {ruling.assumption}")


def _weighed(candidates: Sequence[Candidate], evidence: Evidence) -> list[Candidate]:
    """Against the general probes, unless a candidate's own showed harm."""
    weighed = weigh(candidates, evidence).candidates if candidates else ()
    return [old if old.claim.probed == "harmful" else new for old, new in zip(candidates, weighed, strict=False)]


def _as_probed(candidate: Candidate) -> Candidate:
    constraint, probed = candidate.constraint, candidate.claim.probed
    if probed == "harmful":
        return candidate.revised(severity="error")
    if constraint.severity != "error" or constraint.witness or probed is None:
        return candidate
    if probed == "unclear":
        return replace(candidate, assumption=f"{candidate.assumption} A probe could neither show nor refute that.")
    sentence = f"{candidate.assumption} It only warns, because a probe that broke it left the output unchanged."
    return candidate.revised(sentence, severity="warning")


def _is_defined(entry: str, task: Task) -> bool:
    file, _, name = entry.rpartition(":")
    return not raises(TaskError, check_entry, file, name, task.sources)


def _extent(flow: Flow) -> tuple[int, int, int]:
    return len(flow.reads), -len(flow.doubtful), len({(need.line, need.reason) for need in flow.needs})
