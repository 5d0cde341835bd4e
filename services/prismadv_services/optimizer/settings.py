"""The optimizer's settings."""

from pydantic import Field

from prismadv.assessment.history import History
from prismadv_services.storage.location import StorageSettings
from sifta.prompts.settings import SiftaSettings


class OptimizerSettings(StorageSettings):
    kept_batches: int = Field(5_000, ge=1)
    max_tasks: int = Field(1_000, ge=1)
    discovery_seconds: float = Field(5, gt=0)
    calibrate_seconds: float = Field(60, gt=0, le=86_400)
    learning_batches: int = Field(60, ge=1)
    drift_window_seconds: int = Field(3_600, ge=0, le=7 * 86_400, description="With 0, each batch is a window.")
    drift_budget: float = Field(0.01, ge=1e-6, le=0.5, description="The share of ordinary windows that may be flagged.")
    learn_from_history: bool = True
    retrain_seconds: float = Field(3_600, gt=0)
    retrain_outcomes: int = Field(50, ge=1)
    sifta: SiftaSettings = SiftaSettings()
    prune_seconds: float = Field(600, gt=0)
    kept_days: float = Field(14, gt=0)
    kept_megabytes: float = Field(10_240, gt=0)

    @property
    def blank_history(self) -> History:
        return History(window_seconds=self.drift_window_seconds or None, budget=self.drift_budget)
