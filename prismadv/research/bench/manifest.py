"""How a synthesized benchmark came to be."""

from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue, ValidationError

from prismadv.documents import Document, Name
from prismadv.errors import InputError, first_problem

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
    try:
        return Manifest.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except ValidationError as error:
        raise InputError(f"{file} is not a benchmark's manifest: {first_problem(error)}") from error
