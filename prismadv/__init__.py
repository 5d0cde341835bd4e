"""A task-aware data gate for Kafka. The names below are imported on first use, which keeps start-up short."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from prismadv.errors import PrismaDVError
    from prismadv.stream.client import Consumer, GatedConsumer
    from prismadv.stream.reference import BatchReference
    from prismadv.suites.suite import Suite, load_suite
    from prismadv.suites.verdict import Verdict
    from prismadv.validation.validator import Validator

__all__ = [
    "BatchReference",
    "Consumer",
    "GatedConsumer",
    "PrismaDVError",
    "Suite",
    "Validator",
    "Verdict",
    "load_suite",
]

_MODULES = {
    "BatchReference": "stream.reference",
    "Consumer": "stream.client",
    "GatedConsumer": "stream.client",
    "PrismaDVError": "errors",
    "Suite": "suites.suite",
    "Validator": "validation.validator",
    "Verdict": "suites.verdict",
    "load_suite": "suites.suite",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'prismadv' has no attribute {name!r}")
    return getattr(import_module(f"prismadv.{_MODULES[name]}"), name)
