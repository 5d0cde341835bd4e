"""Engines measure metrics on a batch. They never judge."""

from typing import TYPE_CHECKING

from prismadv.errors import EngineError

if TYPE_CHECKING:
    from prismadv.validation.engines.base import Engine

ENGINE_NAMES = ("embedded", "spark")


def create_engine(name: str) -> "Engine":
    """An engine that any number of validators may share. Spark starts now, not on the first batch."""
    if name == "embedded":
        from prismadv.validation.engines.embedded.engine import EmbeddedEngine

        return EmbeddedEngine()
    if name == "spark":
        from prismadv.validation.engines.spark.engine import SparkEngine

        return SparkEngine()
    raise EngineError(f"{name!r} is not an engine: choose {' or '.join(ENGINE_NAMES)}")
