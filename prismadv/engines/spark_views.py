"""The metrics that Deequ lacks, restated as rows on which its analyzers give them."""

from pathlib import Path
from typing import Any

from prismadv.engines.base import Lookup


def determinant_groups(determinant: list[str], dependent: str, where: str | None, data: Any, _folder: Path) -> Any:
    """For each combination of the determinant, its rows and how many dependent values they have."""
    from pyspark.sql.functions import expr

    rows = data.filter(where or "true").dropna(how="all", subset=determinant)
    variants = f"count(DISTINCT {dependent}) + max(if({dependent} IS NULL, 1, 0)) AS variants"
    return rows.groupBy(*determinant).agg(expr("count(*) AS members"), expr(variants))


def joined_with_keys(lookup: Lookup, operands: list[str], scope: str, data: Any, folder: Path) -> Any:
    """Each measured row beside its key in the reference table, or beside nulls."""
    from pyspark.sql.functions import expr

    file = folder / f"reference-{id(lookup)}.parquet"
    lookup.keys.write_parquet(file)
    keys = data.sparkSession.read.parquet(f"file:{file}")
    equal = " AND ".join(f"{operand} = {key}" for operand, key in zip(operands, lookup.keys.columns, strict=True))
    return data.filter(scope).join(keys, expr(equal), "left")
