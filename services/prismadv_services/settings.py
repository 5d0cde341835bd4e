"""The settings that all services have. Each service adds its own in a subclass."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, PrivateAttr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from prismadv.documents import Name
from prismadv.errors import PrismaDVError, first_problem, os_errors
from prismadv.stream.kafka import DEFAULT_BROKER, REACH_SECONDS, Cluster
from prismadv.stream.topics import Topics

Properties = dict[str, str | bool | int | float]

_MAX_SECRET_BYTES = 2**20


class ConfigError(PrismaDVError):
    """A service's settings cannot be read or used."""


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PRISMADV_", extra="forbid", frozen=True, hide_input_in_errors=True)

    broker: str = Field(DEFAULT_BROKER, min_length=1, description="Kafka's bootstrap addresses.")
    topic_prefix: str = Field("", pattern=r"^[A-Za-z0-9._-]{0,100}$", description="Put before our topics and groups.")
    replication_factor: int | None = Field(None, ge=1, le=32767, description="Of new topics; else the broker's own.")
    reach_seconds: float = Field(REACH_SECONDS, gt=0, le=60, description="How long Kafka may take to answer a probe.")
    # Each mapping of files comes before the properties into which it is merged.
    kafka_files: dict[str, Path] = Field(
        default_factory=dict, repr=False, description="For a librdkafka property, the file that holds its value."
    )
    kafka: Properties = Field(default_factory=dict, repr=False, description="librdkafka properties.")
    schema_registry_files: dict[str, Path] = Field(default_factory=dict, repr=False, description="Like `kafka_files`.")
    schema_registry: Properties = Field(
        default_factory=dict, repr=False, description="The properties of the registry's client, such as `url`."
    )
    http_host: str = Field("127.0.0.1", description="The address for health and metrics.")
    http_port: int = Field(9464, ge=0, le=65535, description="Their port; 0 takes a free one.")
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least level.")
    log_format: Literal["json", "console"] = Field("json", description="The form of log lines.")
    owners: dict[Name, tuple[str, ...]] = Field(default_factory=dict, description="The topics each team may name.")
    _cluster: Cluster = PrivateAttr()

    @field_validator("kafka", "kafka_files", "schema_registry", "schema_registry_files", mode="before")
    @classmethod
    def _check_names(cls, given: object) -> object:
        # YAML reads `{sasl.password=secret}` as one name, which any later message would quote.
        if isinstance(given, dict) and not all(re.fullmatch(r"[\w.-]+", str(name)) for name in given):
            raise ValueError("a property's name may hold only letters, digits, '.', '_' and '-'")
        return given

    @field_validator("kafka", "schema_registry")
    @classmethod
    def _merge_files(cls, properties: Properties, info: ValidationInfo) -> Properties:
        setting = f"{info.field_name}_files"
        return properties | {name: _secret(setting, name, file) for name, file in info.data.get(setting, {}).items()}

    def model_post_init(self, _context: object, /) -> None:
        self._cluster = self._new_cluster()

    @property
    def cluster(self) -> Cluster:
        """Always the same one, since it keeps a connection, unless this is a copy with other settings."""
        if (current := self._new_cluster()) != self._cluster:
            self._cluster = current
        return self._cluster

    def _new_cluster(self) -> Cluster:
        return Cluster(self.broker, self.kafka, self.replication_factor, self.reach_seconds)

    @property
    def topics(self) -> Topics:
        return Topics(self.topic_prefix)

    def may_name(self, owner: str, source: str) -> bool:
        return source in self.owners.get(owner, ())

    @classmethod
    def load(cls, config: Path | None = None, **overrides: object) -> Self:
        """`overrides` other than None come first, then the environment, then the file."""
        from_file = _read(config) if config else {}
        given = {name: value for name, value in overrides.items() if value is not None}
        try:
            return cls(**{**from_file, **EnvSettingsSource(cls)(), **given})
        except ValidationError as error:
            raise ConfigError(f"invalid setting {first_problem(error)}") from error
        except SettingsError as error:
            raise ConfigError(f"invalid setting: {error}; it must be JSON") from error


def _secret(setting: str, name: str, file: Path) -> str:
    # The path is not quoted either: someone may have put the secret in its place.
    problem = f"cannot read the file that {setting} gives for {name}"
    try:
        with file.open("rb") as opened:
            content = opened.read(_MAX_SECRET_BYTES + 1)
        if len(content) > _MAX_SECRET_BYTES:
            raise ConfigError(f"{problem}: it is larger than 1 MiB")
        return re.sub(r"\r?\n\Z", "", content.decode("utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{problem}: {error.strerror}") from None
    except ValueError:
        raise ConfigError(f"{problem}: it is not UTF-8 text") from None


def _read(file: Path) -> dict[str, Any]:
    if file.suffix.lower() not in (".toml", ".yaml", ".yml"):
        raise ConfigError(f"{file} must be a .toml, .yaml or .yml file")
    try:
        with os_errors(f"cannot read {file}", ConfigError):
            text = file.read_text(encoding="utf-8-sig")
        content = tomllib.loads(text) if file.suffix.lower() == ".toml" else yaml.safe_load(text) or {}
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise ConfigError(f"cannot read {file}: {error}") from error
    except (yaml.YAMLError, ValueError) as error:
        # PyYAML's own message quotes the line, which may hold a secret.
        mark = getattr(error, "problem_mark", None)
        raise ConfigError(f"{file} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    if not isinstance(content, dict):
        raise ConfigError(f"{file} must map the names of settings to their values")
    return {str(name): value for name, value in content.items()}
