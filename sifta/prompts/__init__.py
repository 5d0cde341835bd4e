"""SIFTA: better prompts from the outcomes of tasks. Only `Sifta`, and calling `retrain`, need DSPy."""

from typing import TYPE_CHECKING

from sifta.prompts.cases import Case
from sifta.prompts.retraining import Retrained, retrain
from sifta.prompts.settings import SiftaSettings

if TYPE_CHECKING:
    from sifta.prompts.optimizer import Sifta

__all__ = ["Case", "Retrained", "Sifta", "SiftaSettings", "retrain"]


def __getattr__(name: str) -> object:
    if name != "Sifta":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sifta.prompts.optimizer import Sifta

    return Sifta
