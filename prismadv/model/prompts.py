"""The modules' instructions, as versioned data. What each module takes and gives is code, in `signatures`."""

import tomllib
from functools import cache
from importlib.resources import files
from os import PathLike
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, StringConstraints, model_validator

from prismadv.documents import Document, content_hash, load_document, save_document
from prismadv.errors import validation_errors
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
    "review",
    "handlers",
]
ALL_MODULES: tuple[ModuleName, ...] = get_args(ModuleName)
MODULES = ALL_MODULES[:8]  # The paper's. All prompts hold these, and the others only once they are rewritten.
MAX_INSTRUCTION_LENGTH = 20_000
_MAX_FILE_BYTES = 2**20

Instruction = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_INSTRUCTION_LENGTH)]


class Prompts(Document):
    """The instruction of each module of the model's pipeline."""

    format: Literal[1, 2] = Field(1, description="Format 2 adds `review` and `handlers`.")
    instructions: dict[ModuleName, Instruction]

    @property
    def version(self) -> str:
        return content_hash(self.model_dump(mode="json"))

    @property
    def suit_only_full_sequence(self) -> bool:
        """Whether they were tuned in modules that the short path would not ask."""
        tuned = {name for name in MODULES if self.instructions[name] != default_prompts().instructions[name]}
        return bool(tuned - {"repair"}) and "review" not in self.instructions

    def instruction(self, module: ModuleName) -> str:
        return self.instructions.get(module) or _built_in("short_prompts.toml")[module]

    def revised(self, **instructions: str) -> Self:
        """A copy with other instructions for the modules named."""
        merged, unwritten = {**self.model_dump()["instructions"], **instructions}, _built_in("short_prompts.toml")
        kept = {name: text for name, text in merged.items() if name not in unwritten or text != unwritten[name]}
        with validation_errors("invalid prompts", ModelError):
            return self.model_validate({"format": 2 if kept.keys() & unwritten else 1, "instructions": kept})

    @classmethod
    def of(cls, program: Any) -> "Prompts":
        """The instructions that a DSPy program carries now, such as one that an optimizer has compiled."""
        carried = {name: predictor.signature.instructions for name, predictor in program.named_predictors()}
        return default_prompts().revised(**carried)

    @model_validator(mode="after")
    def _require_every_module(self) -> Self:
        if missing := [name for name in MODULES if name not in self.instructions]:
            raise ValueError(f"there is no instruction for {', '.join(missing)}")
        if self.format == 1 and len(self.instructions) > len(MODULES):
            raise ValueError("format 1 has no instruction for review or handlers: set the format to 2")
        return self


@cache
def default_prompts() -> Prompts:
    return Prompts.model_validate(_built_in("prompts.toml"))


@cache
def _built_in(file: str) -> dict[str, Any]:
    return tomllib.loads((files("prismadv.model") / file).read_text("utf-8"))


def load_prompts(path: str | PathLike[str]) -> Prompts:
    return load_document(Prompts, path, "set of prompts", _MAX_FILE_BYTES, ModelError)


def save_prompts(prompts: Prompts, path: str | PathLike[str]) -> None:
    save_document(prompts, path, ModelError)
