"""What library operations do and need. Importing this package fills the tables in `registry`."""

from prismadv.analysis.operations import (
    aggregates,
    columns,
    containers,
    conversions,
    files,
    formulas,
    frames,
    headers,
    keys,
    limits,
    models,
    numbers,
    pydantic,
    records,
    stdlib,
    text,
)

__all__ = [
    "aggregates",
    "columns",
    "containers",
    "conversions",
    "files",
    "formulas",
    "frames",
    "headers",
    "keys",
    "limits",
    "models",
    "numbers",
    "pydantic",
    "records",
    "stdlib",
    "text",
]
