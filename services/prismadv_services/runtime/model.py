"""The language model of a service, if its environment names one."""

import os
from typing import TYPE_CHECKING, get_args

from prometheus_client import CollectorRegistry, Counter
from pydantic_settings import SettingsConfigDict

from prismadv.model import Call, ModelSettings
from prismadv.model.budget import CallResult

if TYPE_CHECKING:
    from prismadv.model import Connection, ModelProposer


class _ProposerSettings(ModelSettings):
    """Apart from the main model's, so that one server's key never goes to another."""

    model_config = SettingsConfigDict(env_prefix="PRISMADV_PROPOSER_")


def configured_model(registry: CollectorRegistry) -> "ModelProposer | None":
    return configured_models(registry)[0]


def configured_models(registry: CollectorRegistry) -> "tuple[ModelProposer | None, Connection | None]":
    """The model, and the one that rewrites its prompts if that is another."""
    calls = Counter("prismadv_model_calls", "Calls to the language model.", ["result"], registry=registry)
    tokens = Counter("prismadv_model_tokens", "Tokens of those calls.", ["direction"], registry=registry)
    tokens_in, tokens_out = tokens.labels("in"), tokens.labels("out")
    for result in get_args(CallResult):
        calls.labels(result)
    if not os.environ.get("PRISMADV_MODEL_NAME"):
        return None, None
    from prismadv.model import Connection, ModelProposer

    def count(call: Call) -> None:
        calls.labels(call.result).inc()
        tokens_in.inc(call.input_tokens)
        tokens_out.inc(call.output_tokens)

    settings, proposer = ModelSettings.load(), None
    if os.environ.get("PRISMADV_PROPOSER_NAME"):
        # Values that are kept from one model must not reach the other.
        proposer = Connection(_ProposerSettings.load(share_values=None if settings.share_values else False), count)
    return ModelProposer(settings, on_call=count), proposer
