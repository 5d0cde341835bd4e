"""The optimizer's settings."""

from pydantic import Field

from prismadv.assessment.history import History
from prismadv_services.storage.location import StorageSettings
from sifta.prompts.settings import SiftaSettings


class OptimizerSettings(StorageSettings):
    kept_batches: int = Field(5_000, ge=1, description="Verdicts kept a task and kind; raise it for late outcomes.")
    max_tasks: int = Field(1_000, ge=1, description="Beyond it, the longest silent task is forgotten.")
    discovery_seconds: float = Field(5, gt=0, description="The pause between looks at topics and consumers.")
    calibrate_seconds: float = Field(60, gt=0, le=86_400, description="The pause between turns of learning.")
    learning_batches: int = Field(60, ge=1, description="A task's batches that one run holds in memory.")
    drift_window_seconds: int = Field(3_600, ge=0, le=7 * 86_400, description="A window's length; 0 for one batch.")
    drift_budget: float = Field(0.01, ge=1e-6, le=0.5, description="The share of ordinary windows that may be flagged.")
    learn_from_history: bool = Field(True, description="Lets history change suspicions.")
    retrain_seconds: float = Field(3_600, gt=0, description="The least pause between a source's SIFTA runs.")
    retrain_outcomes: int = Field(50, ge=1, description="New outcomes on a source that start SIFTA.")
    sifta: SiftaSettings = Field(SiftaSettings(), description="The limits of SIFTA's search.")
    prune_seconds: float = Field(600, gt=0, description="The least pause between prunings of stored batches.")
    kept_days: float = Field(14, gt=0, description="How long batches stay in the storage.")
    kept_megabytes: float = Field(10_240, gt=0, description="How much of the storage batches may take.")

    @property
    def blank_history(self) -> History:
        return History(window_seconds=self.drift_window_seconds or None, budget=self.drift_budget)
