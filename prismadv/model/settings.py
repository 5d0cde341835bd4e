"""Which model to ask, and how much."""

from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from prismadv.errors import PrismaDVError, first_problem, os_errors


class ModelError(PrismaDVError):
    """A model, its settings or its prompts cannot be used."""


class CallError(ModelError):
    """A call gave no usable answer. The message never quotes the server, which may echo a key or a prompt."""


class ModelSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PRISMADV_MODEL_", env_ignore_empty=True, extra="forbid", frozen=True, hide_input_in_errors=True
    )

    name: str = Field(pattern=r"^\S*[^\s/]$", description="PROVIDER/MODEL, or a model of the server at api_base.")
    api_base: str | None = Field(None, description="The address of an OpenAI-compatible chat server.")
    api_key: SecretStr | None = Field(None, description="Else the provider's variable, unless api_base is set.")
    api_key_file: Path | None = Field(None, description="A file that holds the key.")
    pipeline: Literal["auto", "short", "full"] = Field(
        "auto", description="One review, or the paper's modules. `auto` is short unless only those were tuned."
    )
    max_calls: int = Field(200, ge=0, description="Requests for one task, retries included.")
    concurrency: int = Field(8, ge=1, le=64, description="Requests in flight.")
    timeout: float = Field(120.0, gt=0, le=3600, description="Seconds for one request, from start to end.")
    retries: int = Field(3, ge=0, le=10, description="After a 429, a server error or a timeout.")
    backoff: float = Field(1.0, ge=0, le=60, description="Seconds before the first retry; it doubles each time.")
    temperature: float | None = Field(None, ge=0, le=2, description="Else the server's own.")
    max_tokens: int | None = Field(None, ge=1, description="The longest reply to ask for.")
    share_values: bool = Field(True, description="False keeps the sample's values out of prompts.")
    cache_mb: float = Field(32.0, ge=0, le=4096, description="The cache's size; 0 turns it off.")
    cache_dir: Path | None = Field(None, description="Keeps replies; whoever writes there answers for the model.")

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """`overrides` other than None come first, then the environment."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})
        except ValidationError as error:
            raise ModelError(f"invalid model setting {first_problem(error)}") from None

    def read_key(self) -> str | None:
        if self.api_key_file is not None:
            with os_errors(f"cannot read the model's key from {self.api_key_file}", ModelError):
                key = self.api_key_file.read_text(encoding="utf-8-sig", errors="replace").strip()
        elif self.api_key is not None:
            key = self.api_key.get_secret_value().strip()
        else:
            return None
        if not (key and key.isascii() and key.isprintable()):
            raise ModelError("the model's key must be one line of ASCII text")
        return key

    @field_validator("api_base")
    @classmethod
    def _refuse_other_addresses(cls, address: str | None) -> str | None:
        if address is not None:
            parts = urlsplit(address)
            if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
                raise ValueError("it must be an http:// or https:// address with no password in it")
        return address

    @model_validator(mode="after")
    def _refuse_two_keys(self) -> Self:
        if self.api_key is not None and self.api_key_file is not None:
            raise ValueError("api_key: give it or api_key_file, not both")
        return self
