"""Faults as a user writes them, in YAML."""

from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field, ValidationError

from prismadv.documents import Document
from prismadv.errors import InputError, first_problem
from prismadv.evidence.faults.corruption import Fault


class FaultConfig(Document):
    format: Literal[1] = 1
    seed: int = Field(0, ge=0, lt=2**63)
    faults: tuple[Fault, ...] = Field(min_length=1)


def load_config(file: Path) -> FaultConfig:
    try:
        content = yaml.safe_load(file.read_bytes())
        if not isinstance(content, dict):
            raise InputError(f"{file} must hold `faults:` and, under it, a list")
        return FaultConfig.model_validate(content)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file} is not valid YAML: {' '.join(str(error).split())[:300]}") from error
    except ValidationError as error:
        raise InputError(f"{file} is not a valid list of faults: {first_problem(error)}") from error
    except ValueError as error:  # YAML's own, for a date that does not exist.
        raise InputError(f"{file} is not valid YAML: {error}") from error
