"""A constraint's track record: the observed batches on which it fires, and how the task fared on each."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from prismadv.suites.constraints.constraint import Constraint
from prismadv.suites.suite import MAX_CONSTRAINTS, InputTable, Suite
from prismadv.tables import Table
from prismadv.validation.validator import Validator
from sifta.observed import Observed

# A check fires where it would block if it were an error, so a suspicion fires only beyond chance.
_AS_BLOCKING = {"assumptions": (), "severity": "error"}
# Cross-validation asks about the same batches again and again. An entry goes when its table does.
_RESULTS: WeakKeyDictionary[Table, dict[Hashable, tuple[bool, float | None]]] = WeakKeyDictionary()


@dataclass(eq=False)
class TrackRecord:
    constraint: Constraint
    # For each batch that violates it, whether the task failed, and the metric's value.
    fired: dict[str, bool] = field(default_factory=dict)
    values: dict[str, float | None] = field(default_factory=dict)
    # Those of them whose outcome was inferred.
    inferred: set[str] = field(default_factory=set)
    is_proposal: bool = False

    def batches(self, failed: bool) -> list[str]:
        return [name for name, outcome in self.fired.items() if outcome == failed]


def records_of(constraints: Sequence[Constraint], observed: Sequence[Observed]) -> list[TrackRecord]:
    records = [TrackRecord(constraint) for constraint in constraints[:MAX_CONSTRAINTS]]
    keys = [(c.id, c.if_missing, c.support) for c in (record.constraint for record in records)]
    validators: dict[tuple[tuple[int, ...], tuple[InputTable, ...]], Validator] = {}
    for batch in observed:
        known = _RESULTS.setdefault(batch.table, {})
        # A batch that is the first table alone, as a stream's is, says nothing of the others.
        at_hand = {None, *(table.name for table in batch.layout)}
        wanted = (place for place, record in enumerate(records) if record.constraint.table in at_hand)
        if unknown := tuple(place for place in wanted if keys[place] not in known):
            if (unknown, batch.layout) not in validators:
                bare = tuple(records[place].constraint.model_copy(update=_AS_BLOCKING) for place in unknown)
                suite = Suite(task="calibration", tables=batch.layout, constraints=bare)
                validators[unknown, batch.layout] = Validator([suite])
            given = batch.tables if batch.layout else batch.table
            [verdict] = validators[unknown, batch.layout].validate(given, rows_named=0)
            for place, result in zip(unknown, verdict.results, strict=True):
                known[keys[place]] = ((result.status, result.severity) == ("violated", "error"), result.observed)
        for record, key in zip(records, keys, strict=True):
            violated, value = known.get(key, (False, None))
            if violated:
                record.fired[batch.name], record.values[batch.name] = batch.failed, value
                if batch.inferred:
                    record.inferred.add(batch.name)
    return records
