"""What a sample shows: each field's values, the relations between columns, and the kinds of record."""

from prismadv.evidence.profile.columns import ColumnProfile, FieldProfile, profile_columns
from prismadv.evidence.profile.discriminators import Discriminator, discriminators
from prismadv.evidence.profile.tree import RecordTree
from prismadv.tables.column_kinds import column_kinds

__all__ = [
    "ColumnProfile",
    "Discriminator",
    "FieldProfile",
    "RecordTree",
    "column_kinds",
    "discriminators",
    "profile_columns",
]
