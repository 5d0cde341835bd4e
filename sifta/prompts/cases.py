"""Tasks with their outcomes, and how they are divided between training, evaluation and the final check."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from prismadv.documents import content_hash
from prismadv.generation.evidence import Evidence
from prismadv.tables.grouping import grouped
from sifta.observed import Observed


@dataclass(frozen=True, eq=False)
class Case:
    """One task, and how it fared on some batches. Tasks that saw the same batch give it the same name."""

    evidence: Evidence
    observed: Sequence[Observed]

    def on(self, names: Collection[str]) -> "Case":
        return Case(self.evidence, [batch for batch in self.observed if batch.name in names])


class Split(NamedTuple):
    training: list[Case]
    evaluation: list[Case]
    held_out: list[Case]


def split(cases: Sequence[Case]) -> Split | None:
    """None unless each part can have a failure and a success. A held-out batch is held out from every task."""
    first, second, held = _thirds(cases)
    tasks = sorted(cases, key=lambda case: (-sum(batch.failed for batch in case.observed), case.evidence.task.name))
    by_task = Split(_on(tasks[::2], first | second), _on(tasks[1::2], first | second), _on(tasks, held))
    by_batch = Split(_on(tasks, first), _on(tasks, second), by_task.held_out)
    return next((parts for parts in (by_task, by_batch) if all(map(_has_both_outcomes, parts))), None)


def _thirds(cases: Sequence[Case]) -> list[set[str]]:
    """Batches are dealt from the most harmful down, so that each third gets its share of the failures."""
    failures = grouped((batch.name, batch.failed) for case in cases for batch in case.observed)
    names = sorted(failures, key=lambda name: (-fmean(failures[name]), content_hash(ascii(name))))
    return [set(names[start::3]) for start in range(3)]


def _on(cases: Sequence[Case], names: Collection[str]) -> list[Case]:
    return [part for case in cases if (part := case.on(names)).observed]


def _has_both_outcomes(cases: Sequence[Case]) -> bool:
    return len({batch.failed for case in cases for batch in case.observed}) == 2
