"""JSON Schemas of the suite and the events. `python -m prismadv.schemas` rewrites the folder `schemas`."""

from pathlib import Path
from typing import Any

import orjson

from prismadv.assessment.backtest import Backtest
from prismadv.assessment.history import BatchSummary, History
from prismadv.assessment.impact.result import Impact
from prismadv.assessment.usage.result import Usage
from prismadv.documents import Document
from prismadv.evidence.faults.config import FaultConfig
from prismadv.evidence.probing.report import ProbeReport
from prismadv.model import Prompts
from prismadv.research.bench.manifest import Manifest
from prismadv.stream import events
from prismadv.stream.decisions import BatchDecision
from prismadv.stream.parts import EventPart
from prismadv.suites.suite import Suite

MODELS: dict[str, type[Document]] = {
    "suite": Suite,
    "probes": ProbeReport,
    "prompts": Prompts,
    "batch-summary": BatchSummary,
    "history": History,
    "backtest": Backtest,
    "impact": Impact,
    "usage": Usage,
    "benchmark": Manifest,
    "faults": FaultConfig,
    "registration": events.Registration,
    "registration-answer": events.RegistrationAnswer,
    "task-record": events.TaskRecord,
    "removal": events.Removal,
    "suite-version": events.SuiteVersion,
    "live-suite": events.LiveSuite,
    "prompts-version": events.PromptsVersion,
    "live-prompts": events.LivePrompts,
    "suite-candidate": events.SuiteCandidate,
    "suite-draft": events.SuiteDraft,
    "prompts-candidate": events.PromptsCandidate,
    "change-request": events.ChangeRequest,
    "change-answer": events.ChangeAnswer,
    "verdict": events.VerdictEvent,
    "decision": BatchDecision,
    "outcome": events.Outcome,
    "release": events.Release,
    "event-part": EventPart,
}


def schema_of(model: type[Document]) -> dict[str, Any]:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}
    if constraint := schema.get("$defs", {}).get("Constraint"):
        # Files carry the id although the model derives it.
        constraint["properties"]["id"] = {"type": "string", "description": "For reference; derived anew when read."}
    return schema


def write_schemas(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, model in MODELS.items():
        text = orjson.dumps(schema_of(model), option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
        (folder / f"{name}.schema.json").write_bytes(text)


if __name__ == "__main__":
    write_schemas(Path("schemas"))
