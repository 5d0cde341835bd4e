"""Faults put into a copy of a table's file."""

from prismadv.faults.operators import FAULTS, inject, spread_rows
from prismadv.faults.sheets import Cell, Sheet, open_sheet

__all__ = ["FAULTS", "Cell", "Sheet", "inject", "open_sheet", "spread_rows"]
