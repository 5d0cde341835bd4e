"""A suite in another tool's terms. What a target cannot express is left out and named, never approximated."""

from collections.abc import Callable

from prismadv.interchange.export.gx import export_gx
from prismadv.interchange.export.json_schema import export_json_schema
from prismadv.interchange.export.odcs import export_odcs
from prismadv.interchange.export.pydeequ import export_pydeequ
from prismadv.interchange.export.result import Export
from prismadv.suites.suite import Suite

TARGETS: dict[str, Callable[[Suite], Export]] = {
    "pydeequ": export_pydeequ,
    "gx": export_gx,
    "odcs": export_odcs,
    "jsonschema": export_json_schema,
}

__all__ = ["TARGETS", "Export"]
