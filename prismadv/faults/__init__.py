"""Faults put into a copy of a table's file."""

from prismadv.faults.catalogue import OPERATORS
from prismadv.faults.corruption import Change, Fault, apply_changes, change_of, corrupt
from prismadv.faults.operators import FAULTS, inject, spread_rows
from prismadv.faults.planning import plan_faults
from prismadv.faults.sheets import Cell, Sheet, open_sheet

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
