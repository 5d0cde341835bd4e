"""Which faults a backtest tries."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from prismadv.evidence.faults import Change, Fault, Sheet, change_of, plan_faults
from prismadv.evidence.probing.inputs import NamedSample
from prismadv.evidence.probing.links import Link, possible_links
from prismadv.evidence.profile import RecordTree, profile_columns
from prismadv.tables import Table

_UNREAD_PART = 5
_KEYS_PART = 4


class Corruption(NamedTuple):
    """A change to one table, beside which the others stand as they are."""

    sample: NamedSample
    change: Change
    link: Link | None = None  # The lookup that it aims at.

    @property
    def description(self) -> str:
        if (link := self.link) is None:
            return self.change.description
        rows = f", {len(self.change.rows):,} row{'s' * (len(self.change.rows) > 1)}"
        if self.sample is link.sample:
            return f"values of {link.column} that {link.key} of {link.target.name} lacks{rows}"
        return f"values of {link.key} repeated{rows}"


def choose_corruptions(
    samples: Sequence[NamedSample],
    sheets: Mapping[str, Sheet],
    reads: Mapping[str, Collection[str]],
    count: int,
    seed: int,
) -> list[Corruption]:
    """Of the tables that have `sheets`. Some go to keys; the rest are shared by how much the code reads of each."""
    chosen = list(islice(_on_keys(possible_links(samples, reads), sheets), count // _KEYS_PART))
    waiting = sorted((sample for sample in samples if sample.name in sheets), key=lambda s: len(reads[s.name]))
    for place, sample in enumerate(waiting):
        weights = [len(reads[other.name]) + 1 for other in waiting[place:]]
        if share := (count - len(chosen)) * weights[0] // sum(weights):
            faults = choose_faults(sample.table, sheets[sample.name], reads[sample.name], share, seed)
            chosen += [Corruption(sample, change_of(sample.table, fault, seed)) for fault in faults]
    return chosen


def configured(fault: Fault, samples: Sequence[NamedSample], seed: int) -> Corruption:
    """Among several tables, `customers.id` is a column of that one, and any other is the first table's."""
    for sample in samples if len(samples) > 1 else ():
        prefix = f"{sample.name}."
        if fault.columns and all(column.startswith(prefix) for column in fault.columns):
            own = fault.model_copy(update={"columns": tuple(name.removeprefix(prefix) for name in fault.columns)})
            return Corruption(sample, change_of(sample.table, own, seed))
    return Corruption(samples[0], change_of(samples[0].table, fault, seed))


def _on_keys(links: Sequence[Link], sheets: Mapping[str, Sheet]) -> Iterator[Corruption]:
    """For each two tables the likeliest link, since the others are mostly chance."""
    likeliest = {frozenset((link.sample.name, link.target.name)): link for link in reversed(links)}
    for link in (link for link in links if any(link is best for best in likeliest.values())):
        if link.sample.name in sheets and sheets[link.sample.name].can_edit(link.column):
            new = link.unmatched()
            fault = Fault(operator="foreign_keys", columns=(link.column,))
            yield Corruption(link.sample, Change(fault, {link.column: dict(new)}), link)
            if link.is_to_one and link.target.name in sheets:
                copies = dict.fromkeys(link.rows_found_by(new), 1)
                yield Corruption(link.target, Change(Fault(operator="repeat_rows"), copies=copies), link)


def choose_faults(sample: Table, sheet: Sheet, reads: Collection[str], count: int, seed: int) -> list[Fault]:
    """Most go where the code reads. One in five goes elsewhere, to show needless checks and reads that were missed."""
    editable = [name for name in profile_columns(sample) if sheet.can_edit(name)]
    if sample.format == "jsonl":
        tree = RecordTree(sample.records())
        on_the_way = tree.leading_to(reads)
        reads = [name for name in editable if tree.path_of(name) in on_the_way]
    read = [name for name in editable if name in reads]
    if not read or read == editable:
        return plan_faults(sample, count, seed, editable)
    others = plan_faults(sample, count, seed, [name for name in editable if name not in reads])
    others = [fault for fault in others if fault.columns][: count // _UNREAD_PART]
    return plan_faults(sample, count - len(others), seed, read) + others
