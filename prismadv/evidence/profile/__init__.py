"""What a sample shows: each field's values, the relations between columns, and the kinds of record."""

from prismadv.evidence.profile.columns import ColumnProfile, FieldProfile, profile_columns
from prismadv.evidence.profile.discriminators import Discriminator, discriminators
from prismadv.evidence.profile.tree import RecordTree

__all__ = [
    "ColumnProfile",
    "Discriminator",
    "FieldProfile",
    "RecordTree",
    "discriminators",
    "profile_columns",
]
