"""How a window departs from those before it."""

from typing import Literal, get_args

from pydantic import Field

from prismadv.documents import Document

DriftKind = Literal[
    "volume", "gaps", "vanished_field", "distribution", "unit", "new_category", "vanished_category", "freshness"
]
DRIFT_KINDS: tuple[DriftKind, ...] = get_args(DriftKind)


class Drift(Document):
    kind: DriftKind
    field: str = Field("", description="It is empty for the volume.")
    observed: float
    low: float | None = Field(None, description="The least value that was expected.")
    high: float | None = Field(None, description="The greatest value that was expected.")
    text: str = Field(description="One sentence. It may quote a short value from the data.")
