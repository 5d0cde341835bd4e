"""The validator's own settings."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from prismadv.documents import Name
from prismadv_services.storage.location import StorageSettings


def _half_the_cores() -> int:
    """Reading and writing take the others. Polars heeds a container's limit, which `os` does not."""
    import polars

    return min(max(polars.thread_pool_size() // 2, 1), 4)


class ValidatorSettings(StorageSettings):
    engine: Literal["spark", "embedded", "auto"] = Field("spark", description="Only `embedded` needs no Java.")
    spark_bytes: int = Field(128 * 2**20, ge=0, description="With `auto`, a batch of this size goes to Spark.")
    batch_rows: int = Field(10_000, ge=1, le=1_000_000, description="A batch ends at this many records.")
    batch_bytes: int = Field(8 * 2**20, ge=1, description="A batch ends at this size.")
    batch_seconds: float = Field(5, gt=0, le=3600, description="A batch ends at this age.")
    buffer_bytes: int = Field(64 * 2**20, ge=1, description="What all unfinished batches of a source may hold.")
    evaluation_seconds: float = Field(120, gt=0, le=3600, description="The time limit for one evaluation.")
    evaluations: int = Field(
        default_factory=_half_the_cores, ge=1, le=64, description="Run at once for a source; half the cores, up to 4."
    )
    retry_seconds: float = Field(5, gt=0, le=3600, description="The first pause before a retry.")
    keep_share: float = Field(1, ge=0, le=1, description="Of the batches on which no check fired, the share to keep.")
    summary_share: float = Field(0.03, ge=0, le=1, description="The share of the time that summaries may take.")
    mask_values: bool = Field(False, description="Keeps the records' values out of verdicts.")
    references: dict[Name, Path] = Field(default_factory=dict, description="Each reference table's file, for any task.")
    reference_bytes: int = Field(128 * 2**20, ge=1, description="The limit for what is kept of one reference topic.")
    locations: dict[str, tuple[str, ...]] = Field(
        default_factory=dict, description="For each source, the folders in which its records may name Parquet files."
    )
    group: Name = Field("validator", description="Validators of one group share the partitions.")
    instance: Name | None = Field(None, description="Unique to a replica; a stable one speeds crash recovery.")

    @property
    def keep_alive_seconds(self) -> float:
        return min(5, float(self.kafka.get("max.poll.interval.ms", 300_000)) / 4000)

    def group_of(self, source: str) -> str:
        return f"{self.topic_prefix}{self.group}.{source}"
