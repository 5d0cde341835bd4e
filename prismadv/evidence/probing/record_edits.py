"""For a finding on records: the usual values of its field, and the edits that its probe made."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from prismadv.evidence.faults import Cell
from prismadv.evidence.faults.shapes import SHAPE_FAULTS, Reshape, edited
from prismadv.evidence.probing.report import Among, Finding
from prismadv.evidence.profile import FieldProfile, RecordTree
from prismadv.evidence.profile.tree import at_items, family
from prismadv.predicates.paths import FieldPath

# A value that another kind of record has there is nothing new.
_AGAINST_ALL_KINDS = ("unseen", "case")


def field_among(tree: RecordTree, name: str, among: Among | None) -> FieldProfile:
    """The field where it is present, in the records of one kind."""
    path = tree.path_of(name)
    field = FieldProfile(name, path, lambda: (place for place in tree.places(path) if place.kind != "absent"))
    if among is None:
        return field
    kinds = tree.places(tree.path_of(among.field))
    rows = {place.row for place in kinds if (place.value if place.kind == "text" else None) == among.value}
    return field.where(lambda place: place.row in rows)


def usual_values(tree: RecordTree, name: str, fault: str, among: Among | None) -> FieldProfile:
    """Those that a fault departs from: the field's values of its most frequent JSON kind."""
    field = field_among(tree, name, among)
    kinds = Counter(family(place.value) for place in field.places if place.value is not None)
    usual = max(kinds, key=kinds.__getitem__, default=None)
    peers = field_among(tree, name, None) if fault in _AGAINST_ALL_KINDS else field
    return peers.where(lambda place: family(place.value) == usual)


def edits_of(finding: Finding, tree: RecordTree) -> list[tuple[int, FieldPath, Cell]]:
    """Each changed row, the place in it, and its new cell."""
    path = tree.path_of(finding.column)
    if finding.fault == "drop":
        return [(row, path, Reshape("absent_key")) for row in range(len(tree.records))]
    if finding.sign is not None:
        place = at_items(path, finding.items[0] if finding.items else ())
        return [(row, place, cell) for row in finding.rows[:1] if row < len(tree.records) for cell in _written(finding)]
    if not finding.rows:
        places = usual_values(tree, finding.column, finding.fault, finding.among).places
        return [(place.row, at_items(path, place.items), value) for place in places for value in finding.values[:1]]
    cells: Sequence[Cell] = finding.values
    if finding.fault in SHAPE_FAULTS:
        cells = [Reshape(finding.fault, value if type(value) is int else 0) for value in finding.values]
    changes = zip(finding.rows, finding.items or [()] * len(finding.rows), cells, strict=False)
    return [(row, at_items(path, items), cell) for row, items, cell in changes if row < len(tree.records)]


def changed_records(finding: Finding, tree: RecordTree) -> dict[int, dict[str, Any]]:
    """By row, as the probe gave them to the task."""
    records: dict[int, dict[str, Any]] = {}
    for row, path, cell in edits_of(finding, tree):
        records[row] = edited(records.get(row, tree.records[row]), path.steps, cell)
    return records


def _written(finding: Finding) -> list[Any]:
    """Nothing if the value was too long to keep."""
    if finding.fault == "absent_key":
        return [Reshape("absent_key")]
    try:
        return [json.loads(finding.written)]
    except (ValueError, RecursionError):
        return []
