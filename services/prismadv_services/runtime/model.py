"""The language model of a service, if its environment names one."""

import os
from typing import TYPE_CHECKING, NamedTuple, get_args

from prometheus_client import CollectorRegistry
from pydantic_settings import SettingsConfigDict

from prismadv.model import Call, ModelSettings, Prompts
from prismadv.model.budget import CallResult
from prismadv_services.runtime.process import counter

if TYPE_CHECKING:
    from prismadv.model import Connection, ModelProposer


class _ProposerSettings(ModelSettings):
    """Apart from the main model's, so that one server's key never goes to another."""

    model_config = SettingsConfigDict(env_prefix="PRISMADV_PROPOSER_")


class Models(NamedTuple):
    main: "ModelProposer"
    proposer: "Connection | None"
    """The one that rewrites the main model's prompts, if that is another."""

    def for_run(self, prompts: Prompts) -> "ModelProposer":
        """The main model with a fresh budget."""
        return self.main.renewed().with_prompts(prompts)


def configured_models(registry: CollectorRegistry) -> Models | None:
    calls = counter(registry, "prismadv_model_calls", "Calls to the language model.", result=get_args(CallResult))
    tokens = counter(registry, "prismadv_model_tokens", "Tokens of those calls.", direction=("in", "out"))
    if not os.environ.get("PRISMADV_MODEL_NAME"):
        return None
    from prismadv.model import Connection, ModelProposer

    def count(call: Call) -> None:
        calls.labels(call.result).inc()
        tokens.labels("in").inc(call.input_tokens)
        tokens.labels("out").inc(call.output_tokens)

    settings, proposer = ModelSettings.load(), None
    if os.environ.get("PRISMADV_PROPOSER_NAME"):
        # Values that are kept from one model must not reach the other.
        proposer = Connection(_ProposerSettings.load(share_values=None if settings.share_values else False), count)
    return Models(ModelProposer(settings, on_call=count), proposer)
