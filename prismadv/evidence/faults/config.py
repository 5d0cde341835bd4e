"""Faults as a user writes them, in YAML."""

from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field

from prismadv.documents import Document
from prismadv.errors import InputError, os_errors, validation_errors
from prismadv.evidence.faults.corruption import Fault


class FaultConfig(Document):
    format: Literal[1] = 1
    seed: int = Field(0, ge=0, lt=2**63)
    faults: tuple[Fault, ...] = Field(min_length=1)


def load_config(file: Path) -> FaultConfig:
    try:
        with os_errors(f"cannot read {file}"):
            content = yaml.safe_load(file.read_bytes())
    except (yaml.YAMLError, RecursionError, ValueError) as error:  # The last, for a date that does not exist.
        raise InputError(f"{file} is not valid YAML: {' '.join(str(error).split())[:300]}") from error
    if not isinstance(content, dict):
        raise InputError(f"{file} must hold `faults:` and, under it, a list")
    with validation_errors(f"{file} is not a valid list of faults"):
        return FaultConfig.model_validate(content)
