"""The language model of a service, if its environment names one."""

import os
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter

from prismadv.model import Call, ModelSettings

if TYPE_CHECKING:
    from prismadv.model import ModelProposer


def configured_model(registry: CollectorRegistry) -> "ModelProposer | None":
    calls = Counter("prismadv_model_calls", "Calls to the language model.", ["result"], registry=registry)
    tokens = Counter("prismadv_model_tokens", "Tokens of those calls.", ["direction"], registry=registry)
    tokens_in, tokens_out = tokens.labels("in"), tokens.labels("out")
    for result in ("answered", "failed"):
        calls.labels(result)
    if not os.environ.get("PRISMADV_MODEL_NAME"):
        return None
    from prismadv.model import ModelProposer

    def count(call: Call) -> None:
        calls.labels(call.result).inc()
        tokens_in.inc(call.input_tokens)
        tokens_out.inc(call.output_tokens)

    return ModelProposer(ModelSettings.load(), on_call=count)
