"""The modules' instructions, as versioned data. What each module takes and gives is code, in `signatures`."""

import tomllib
from functools import cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import StringConstraints, ValidationError, model_validator

from prismadv.documents import Document, content_hash
from prismadv.errors import first_problem
from prismadv.model.settings import ModelError

ModuleName = Literal[
    "column_access",
    "joint_access",
    "column_dataflow",
    "joint_dataflow",
    "assumptions",
    "column_constraints",
    "joint_constraints",
    "repair",
]
MODULES: tuple[ModuleName, ...] = get_args(ModuleName)
MAX_INSTRUCTION_LENGTH = 20_000
_MAX_FILE_BYTES = 2**20

Instruction = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_INSTRUCTION_LENGTH)]


class Prompts(Document):
    """The instruction of each module of the model's pipeline."""

    format: Literal[1] = 1
    instructions: dict[ModuleName, Instruction]

    @property
    def version(self) -> str:
        return content_hash(self.model_dump(mode="json"))

    def revised(self, **instructions: str) -> Self:
        """A copy with other instructions for the modules named."""
        try:
            return self.model_validate({"instructions": {**self.model_dump()["instructions"], **instructions}})
        except ValidationError as error:
            raise ModelError(f"invalid prompts: {first_problem(error)}") from None

    @classmethod
    def of(cls, program: Any) -> "Prompts":
        """The instructions that a DSPy program carries now, such as one that an optimizer has compiled."""
        carried = {name: predictor.signature.instructions for name, predictor in program.named_predictors()}
        return default_prompts().revised(**carried)

    @model_validator(mode="after")
    def _require_every_module(self) -> Self:
        if missing := [name for name in MODULES if name not in self.instructions]:
            raise ValueError(f"there is no instruction for {', '.join(missing)}")
        return self


@cache
def default_prompts() -> Prompts:
    return Prompts.model_validate(tomllib.loads((files("prismadv.model") / "prompts.toml").read_text("utf-8")))


def load_prompts(path: str | PathLike[str]) -> Prompts:
    file = Path(path)
    try:
        if file.stat().st_size > _MAX_FILE_BYTES:
            raise ModelError(f"{file} is larger than the limit of 1 MiB for prompts")
        return Prompts.model_validate_json(file.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise ModelError(f"cannot read {file}: {error.strerror}") from error
    except ValidationError as error:
        raise ModelError(f"{file} does not hold valid prompts: {first_problem(error)}") from error


def save_prompts(prompts: Prompts, path: str | PathLike[str]) -> None:
    try:
        Path(path).write_text(prompts.model_dump_json(indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise ModelError(f"cannot write {path}: {error.strerror}") from error
