"""How a synthesized benchmark came to be."""

from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue

from prismadv.documents import Document, Name, load_document

MANIFEST_FILE = "manifest.json"


class TaskEntry(Document):
    file: str
    status: Literal["verified", "repaired", "discarded"]
    description: str = ""
    assumptions: tuple[str, ...] = ()
    repairs: int = Field(0, description="The rounds in which the model edited the code.")
    failures: tuple[str, ...] = Field((), description="What was wrong with each version that failed, in order.")


class BatchEntry(Document):
    number: int
    operator: str
    columns: tuple[str, ...]
    share: float
    options: dict[str, JsonValue]
    seed: int
    harms: tuple[str, ...] = Field(description="The files of the tasks that failed on it.")


class Manifest(Document):
    format: Literal[1] = 1
    dataset: Name
    authorship: Literal["model-written", "user-written"] = Field(description="Of the tasks and their assertions.")
    model: str | None = None
    command: str = Field(description="What ran the tasks for their labels. A record: nothing runs it from here.")
    seed: int
    sample_rows: int
    batch_rows: int
    tasks: tuple[TaskEntry, ...]
    batches: tuple[BatchEntry, ...]


def read_manifest(root: Path) -> Manifest | None:
    """The paper's benchmark has none."""
    file = root / MANIFEST_FILE
    return load_document(Manifest, file, "manifest of a benchmark") if file.exists() else None
