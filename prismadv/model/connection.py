"""Calls to one model: cached, retried, timed and counted against a budget."""

import copy
import hashlib
import os
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from typing import Any, Self

import dspy
import tenacity
from dspy.dsp.utils.settings import main_thread_config
from dspy.lm15 import AccessPolicy, Message, OpenAIChatCompat, ProviderDefinition, Request, Response, register_provider
from dspy.lm15 import Usage as Tokens
from dspy.utils import exceptions

from prismadv.model.budget import Budget, Call, OnCall, Usage
from prismadv.model.cache import ReplyCache
from prismadv.model.replies import FieldsAdapter, ObjectAdapter
from prismadv.model.settings import CallError, ModelSettings

MAX_REPLY_LENGTH = 100_000
MAX_WAIT = 60.0

_REASONS = {
    exceptions.LMRateLimitError: "the model's rate limit was reached",
    exceptions.LMTimeoutError: "the model did not answer in time",
    exceptions.LMTransportError: "the connection to the model failed or timed out",
    exceptions.LMAuthError: "the model's server refused the key",
    exceptions.LMBillingError: "the model's account has no credit",
    exceptions.ContextWindowExceededError: "the prompt is too long for the model",
    exceptions.LMUnsupportedModelError: "the server does not know the model",
    exceptions.LMNotConfiguredError: "the model's provider needs a key or an address",
    exceptions.LMConfigurationError: "the model's name or settings are not valid",
    ImportError: "DSPy does not know the model's provider: set api_base, or install litellm",
}

# The module that is asking, and the cache keys of the replies that it has been given.
_asking: ContextVar[tuple[str, list[str]]] = ContextVar("asking")


class Connection:
    """A DSPy engine around DSPy's own client, so every request of `lm` passes through `complete`."""

    def __init__(self, settings: ModelSettings, on_call: OnCall | None = None) -> None:
        # Otherwise DSPy downloads a price list on first use.
        os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        self.settings = settings
        self.budget = Budget(settings.max_calls, on_call)
        self._client = _client(settings)
        # Many servers ignore `max_completion_tokens`, while those that need it refuse `max_tokens`. So that goes first.
        self._older = [_client(settings, _older_dialect())] if settings.api_base and settings.max_tokens else []
        self._cache = ReplyCache(int(settings.cache_mb * 2**20), settings.cache_dir)
        self._slots = threading.BoundedSemaphore(settings.concurrency)
        self._not_before = 0.0

    def __deepcopy__(self, memo: object) -> Self:
        """Optimizers copy programs; the copies must draw on the same budget."""
        return self

    @property
    def usage(self) -> Usage:
        return self.budget.usage

    @property
    def lm(self) -> dspy.BaseLM:
        """For DSPy code that wants a model of its own, such as GEPA's `reflection_lm`."""
        options = self.settings.model_dump(include={"temperature", "max_tokens"})
        return dspy.BaseLM(self._client.model, engine=self, cache=False, num_retries=0, **options)

    def renewed(self) -> Self:
        """The same model and cache, with a whole budget and no usage."""
        renewed = copy.copy(self)
        renewed.budget = Budget(self.settings.max_calls, self.budget.on_call)
        return renewed

    def ask(self, module: str, predictor: dspy.Module, /, **inputs: Any) -> dspy.Prediction:
        """Run a predictor on this model, or raise CallError. `module` names it to `on_call`.

        A reply that cannot be read is asked for once more, as one JSON object.
        """
        inputs = {name: _as_data(given) if isinstance(given, str) else given for name, given in inputs.items()}
        keys: list[str] = []
        token = _asking.set((module, keys))
        # An optimizer's trace is kept; the process-wide one would hoard prompts in a service.
        trace = None if dspy.settings.trace is main_thread_config["trace"] else dspy.settings.trace
        try:
            with dspy.context(lm=self.lm, disable_history=True, trace=trace):
                with suppress(exceptions.AdapterParseError), dspy.context(adapter=FieldsAdapter()):
                    return predictor(**inputs)
                with dspy.context(adapter=ObjectAdapter()):
                    return predictor(**inputs)
        except (exceptions.LMError, exceptions.AdapterParseError) as error:
            for key in keys:
                self._cache.forget(key)
            if isinstance(error.__cause__, CallError):
                raise error.__cause__ from None
            self.budget.record(Call(module, "malformed"))
            raise CallError("the model's reply was not in the form asked for") from None
        finally:
            _asking.reset(token)

    def complete(self, request: Request) -> Response:
        module, keys = _asking.get(("other", []))
        key = hashlib.sha256(ascii((self.settings.api_base, request)).encode()).hexdigest()
        keys.append(key)
        if (reply := self._cache.get(key)) is not None:
            self.budget.record(Call(module, "cached"))
        else:
            reply = self._fetch(module, request)
            self._cache.put(key, reply)
        message = Message.assistant(reply)
        return Response(id=None, model=request.model, message=message, finish_reason="stop", usage=Tokens())

    def _fetch(self, module: str, request: Request) -> str:
        retrying = tenacity.Retrying(
            stop=tenacity.stop_after_attempt(self.settings.retries + 1),
            wait=tenacity.wait_exponential(self.settings.backoff, MAX_WAIT)
            + tenacity.wait_random(0, self.settings.backoff),
            retry=tenacity.retry_if_exception(_worth_retrying),
            reraise=True,
        )
        try:
            return retrying(self._attempt, module, request)
        except CallError:
            raise
        except Exception as error:
            raise CallError(_reason(error)) from None

    def _attempt(self, module: str, request: Request) -> str:
        for client in self._older[:1]:
            try:
                return self._attempt_with(client, module, request)
            except exceptions.LMError as error:
                if getattr(error, "status", None) not in (400, 422) or "max_tokens" not in str(error):
                    raise
                self._older.clear()
        return self._attempt_with(self._client, module, request)

    def _attempt_with(self, client: dspy.LM, module: str, request: Request) -> str:
        with self._slots:
            self.budget.take(module)
            while (pause := self._not_before - time.monotonic()) > 0:
                time.sleep(pause)
            try:
                response = self._send(client, request)
            except Exception as error:
                if _worth_retrying(error):
                    # A server that asks one column to wait means all of them.
                    self._not_before = max(self._not_before, time.monotonic() + _retry_after(error))
                self.budget.record(Call(module, "failed"))
                raise
        reply = str(response.text or "")
        usable = 0 < len(reply) <= MAX_REPLY_LENGTH and response.finish_reason != "length"
        tokens = response.usage.input_tokens or 0, response.usage.output_tokens or 0
        self.budget.record(Call(module, "answered" if usable else "failed", *tokens))
        if not usable:
            raise CallError(f"the model's reply was empty, cut off or longer than {MAX_REPLY_LENGTH:,} characters")
        return reply

    def _send(self, client: dspy.LM, request: Request) -> Response:
        """The client's time-out is for each byte, which a server that trickles would never reach."""
        answer: Future[Response] = Future()

        def send() -> None:
            try:
                with dspy.context(disable_history=True):
                    answer.set_result(client(replace(request, model=client.model)))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        try:
            return answer.result(self.settings.timeout)
        except TimeoutError:
            raise exceptions.LMTimeoutError("no whole reply in time") from None


def _as_data(text: str) -> str:
    """Text that cannot open another field of the prompt, and that any server can decode."""
    return text.replace("[[ ##", "[ [ ##").encode(errors="replace").decode()


@cache
def _older_dialect() -> str:
    """The name of a provider that is sent the limit on a reply as `max_tokens`."""
    access = AccessPolicy(provider="prismadv-chat", base_url="http://localhost/v1")
    register_provider(ProviderDefinition.chat(access, compat=OpenAIChatCompat(max_tokens_field="max_tokens")))
    return str(access.provider)


def _client(settings: ModelSettings, dialect: str = "openai") -> dspy.LM:
    name, key = settings.name, settings.read_key()
    options: dict[str, Any] = {"api_key": key} if key else {}
    if settings.api_base is not None:
        name = f"{dialect}/" + name.removeprefix("openai/")
        # With no key at all, the client would send OPENAI_API_KEY to this other server.
        options = {"api_base": settings.api_base, "api_key": key or "none", "model_type": "chat"}
    # The client's own time-out only frees the socket of a request that `_send` has given up on.
    return dspy.LM(name, cache=False, num_retries=0, timeout=settings.timeout + 1, **options)


def _retry_after(error: BaseException) -> float:
    return float(getattr(error, "retry_after", None) or 0)


def _worth_retrying(error: BaseException) -> bool:
    return bool(exceptions.is_retryable_lm_error(error)) and _retry_after(error) <= MAX_WAIT


def _reason(error: Exception) -> str:
    known = (reason for kind, reason in _REASONS.items() if isinstance(error, kind))
    status = getattr(error, "status", None)
    return next(known, "the model's server gave no usable answer") + (f" (HTTP {status})" if status else "")
