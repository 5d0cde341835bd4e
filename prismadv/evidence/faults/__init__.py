"""Faults put into a copy of a table's file."""

from prismadv.evidence.faults.catalogue import OPERATORS
from prismadv.evidence.faults.corruption import Change, Fault, apply_changes, change_of, corrupt
from prismadv.evidence.faults.planning import plan_faults, spread_rows
from prismadv.evidence.faults.probe_faults import FAULTS, inject
from prismadv.evidence.faults.sheets import Cell, Sheet, open_sheet

__all__ = [
    "FAULTS",
    "OPERATORS",
    "Cell",
    "Change",
    "Fault",
    "Sheet",
    "apply_changes",
    "change_of",
    "corrupt",
    "inject",
    "open_sheet",
    "plan_faults",
    "spread_rows",
]
