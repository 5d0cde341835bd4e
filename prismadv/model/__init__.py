"""The paper's pipeline, on a language model. Only `ModelProposer` and `Connection` need DSPy."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from prismadv.model.budget import Call, Usage
from prismadv.model.prompts import MODULES, Prompts, default_prompts, load_prompts, save_prompts
from prismadv.model.settings import CallError, ModelError, ModelSettings

if TYPE_CHECKING:
    from prismadv.model.connection import Connection
    from prismadv.model.proposer import ModelProposer

__all__ = [
    "MODULES",
    "Call",
    "CallError",
    "Connection",
    "ModelError",
    "ModelProposer",
    "ModelSettings",
    "Prompts",
    "Usage",
    "default_prompts",
    "load_prompts",
    "save_prompts",
]

_NEED_DSPY = {"Connection": "connection", "ModelProposer": "proposer"}


def __getattr__(name: str) -> object:
    if name not in _NEED_DSPY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if find_spec("dspy") is None:
        raise ModelError("using a model needs DSPy: install it with `pip install 'prismadv[model]'`")
    return getattr(import_module(f"{__name__}.{_NEED_DSPY[name]}"), name)
