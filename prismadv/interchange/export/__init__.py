"""A suite in another tool's terms. What a target cannot express is left out and named, never approximated."""

from collections.abc import Callable

from prismadv.interchange.export.gx import export_gx
from prismadv.interchange.export.json_schema import json_schema_of
from prismadv.interchange.export.odcs import export_odcs
from prismadv.interchange.export.pydeequ import export_pydeequ
from prismadv.interchange.export.result import Export
from prismadv.suites.suite import Suite

TARGETS: dict[str, Callable[[Suite], Export]] = {
    "pydeequ": export_pydeequ,
    "gx": export_gx,
    "odcs": export_odcs,
    "jsonschema": lambda suite: json_schema_of(suite.constraints, suite.task),
}

__all__ = ["TARGETS", "Export"]
