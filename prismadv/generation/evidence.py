"""All that is known of a task before any constraint is proposed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from prismadv.evidence.code import analyse
from prismadv.evidence.code.dataflow import Flow
from prismadv.evidence.code.several_tables import Tables
from prismadv.evidence.probing.report import ProbeReport
from prismadv.evidence.profile import ColumnProfile, profile_columns
from prismadv.evidence.task import Task
from prismadv.generation.candidates import Candidate
from prismadv.tables import Table


@dataclass(frozen=True)
class Evidence:
    task: Task
    sample: Table
    profile: dict[str, ColumnProfile]
    flow: Flow
    probes: ProbeReport | None = None
    tables: Tables | None = None  # For a task over several: all their samples, and which of them `sample` is.
    # Set while a model is asked: analyses the task again from these entries, and gives the rules' new candidates too.
    revisit: "Callable[[Sequence[str]], tuple[Evidence, Sequence[Candidate]]] | None" = None


class Proposal(NamedTuple):
    candidates: Sequence[Candidate]
    notes: Sequence[str] = ()


# Takes the evidence and the candidates that the rules made of it, and adds its own.
Proposer = Callable[[Evidence, Sequence[Candidate]], Proposal]


def gather(task: Task, sample: Table, probes: ProbeReport | None = None, tables: Tables | None = None) -> Evidence:
    return Evidence(task, sample, profile_columns(sample), analyse(task, sample, tables), probes, tables)
