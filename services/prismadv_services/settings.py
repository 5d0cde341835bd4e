"""The settings that all services have. Each service adds its own in a subclass."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from prismadv.documents import Name
from prismadv.errors import PrismaDVError, first_problem
from prismadv.kafka import DEFAULT_BROKER, Cluster
from prismadv.topics import Topics


class ConfigError(PrismaDVError):
    """A service's settings cannot be read or used."""


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PRISMADV_", extra="forbid", frozen=True)

    broker: str = Field(DEFAULT_BROKER, min_length=1)
    topic_prefix: str = Field("", pattern=r"^[A-Za-z0-9._-]{0,100}$")
    kafka: dict[str, str | bool | int | float] = Field(default_factory=dict, repr=False)
    http_host: str = "127.0.0.1"
    http_port: int = Field(9464, ge=0, le=65535)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "console"] = "json"
    owners: dict[Name, tuple[str, ...]] = Field(default_factory=dict)

    @property
    def cluster(self) -> Cluster:
        return Cluster(self.broker, self.kafka)

    @property
    def topics(self) -> Topics:
        return Topics(self.topic_prefix)

    def may_name(self, owner: str, source: str) -> bool:
        return source in self.owners.get(owner, ())

    @classmethod
    def load(cls, config: Path | None = None, **overrides: object) -> Self:
        """`overrides` other than None come first, then the environment, then the file."""
        from_file = _read(config) if config else {}
        try:
            given = {name: value for name, value in overrides.items() if value is not None}
            return cls(**{**from_file, **EnvSettingsSource(cls)(), **given})
        except ValidationError as error:
            raise ConfigError(f"invalid setting {first_problem(error)}") from error
        except SettingsError as error:
            raise ConfigError(f"invalid setting: {error}; it must be JSON") from error


def _read(file: Path) -> dict[str, Any]:
    if file.suffix.lower() not in (".toml", ".yaml", ".yml"):
        raise ConfigError(f"{file} must be a .toml, .yaml or .yml file")
    try:
        text = file.read_text(encoding="utf-8-sig")
        content = tomllib.loads(text) if file.suffix.lower() == ".toml" else yaml.safe_load(text) or {}
    except OSError as error:
        raise ConfigError(f"cannot read {file}: {error.strerror}") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise ConfigError(f"cannot read {file}: {error}") from error
    except yaml.YAMLError as error:
        # PyYAML's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        raise ConfigError(f"{file} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    if not isinstance(content, dict):
        raise ConfigError(f"{file} must map the names of settings to their values")
    return {str(name): value for name, value in content.items()}
