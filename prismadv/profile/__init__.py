"""What a sample shows: each column's values, and the relations between columns."""

from prismadv.profile.columns import ColumnProfile, column_kinds, profile_columns

__all__ = ["ColumnProfile", "column_kinds", "profile_columns"]
