"""The metrics that Deequ lacks, restated as rows on which its analyzers give them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from prismadv.validation.engines.base import Lookup

_BROADCAST_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Frequencies:
    """What Deequ's grouping analyzers aggregate, but for each batch apart."""

    COUNT: ClassVar = "com_amazon_deequ_dq_metrics_count"

    columns: tuple[str, ...]
    where: str | None

    def __call__(self, data: Any, _folder: Path) -> Any:
        rows = data.filter(self.where or "true").dropna(how="all", subset=self.columns)
        return rows.groupBy("batch", *self.columns).count().withColumnRenamed("count", self.COUNT)


def is_broadcast(lookup: Lookup) -> bool:
    # A row of Spark's hash table takes some 32 bytes beside its values.
    return lookup.keys.estimated_size() + 32 * lookup.keys.height <= _BROADCAST_BYTES


def judged_groups(keys: list[str], aggregates: list[str], holds: str, scope: str, data: Any, _folder: Path) -> Any:
    """For each group, its rows and whether the condition on its aggregates holds."""
    from pyspark.sql.functions import expr

    rows = data.filter(scope).groupBy("batch", *dict.fromkeys(keys))
    groups = rows.agg(expr("count(*) AS members"), *map(expr, aggregates))
    return groups.selectExpr("batch", "members", f"coalesce({holds}, false) AS holds")


def joined_with_keys(lookup: Lookup, operands: list[str], scope: str, data: Any, folder: Path) -> Any:
    """Each measured row beside its key in the reference table, or beside nulls."""
    from pyspark.sql.functions import expr

    file = folder / f"reference-{id(lookup)}.parquet"
    lookup.keys.write_parquet(file)
    keys = data.sparkSession.read.parquet(f"file:{file}")
    equal = " AND ".join(f"{operand} = {key}" for operand, key in zip(operands, lookup.keys.columns, strict=True))
    return data.filter(scope).join(keys.hint("broadcast") if is_broadcast(lookup) else keys, expr(equal), "left")
