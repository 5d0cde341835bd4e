"""How far SIFTA searches."""

from pydantic import BaseModel, ConfigDict, Field


class SiftaSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    rounds: int = Field(default=3, ge=1, description="Each draws new evaluation units: a task and a column.")
    n_train: int = Field(default=3, ge=1, description="Training units behind each proposal.")
    n_eval: int = Field(default=20, ge=1, description="Evaluation units in each round.")
    n_fb: int = Field(default=5, ge=1, description="Constraints of each training unit that are backtraced.")
    budget: int = Field(default=15, ge=0, description="Proposals over all rounds, refused ones included.")
    max_calls: int = Field(default=3000, ge=0, description="Requests that the search may send to a model.")
    seed: int = Field(0, description="Chooses the units.")
