"""A task-aware data gate for Kafka. These are the names that programs import, with those of earlier releases."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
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

# Imported on first use, which keeps start-up short.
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

# Where the first release's top-level modules are now.
_HOMES = {
    "assessment": "backtest history outcomes report scores",
    "evidence": "faults notebooks probing profile task",
    "research": "bench synthesis",
    "stream": "client decoding events headers kafka reference topics",
    "suites": "constraints suite verdict",
    "validation": "engines validator",
}
_MOVED = {name: f"{home}.{name}" for home, names in _HOMES.items() for name in names.split()} | {
    "analysis": "evidence.code",
    "firings": "assessment.constraint_outcomes",
    "jars": "validation.engines.spark.jars",
    "sql": "predicates",
    "suite_diff": "suites.diff",
}


class _FormerNames:
    """Importing a former name gives the module itself, so that its classes stay the same classes."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, *parts = name.split(".")
        if package != "prismadv" or not parts or parts[0] not in _MOVED:
            return None
        return ModuleSpec(name, self, origin=".".join([package, _MOVED[parts[0]], *parts[1:]]))  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ and module.__spec__.origin
        sys.modules[module.__name__] = import_module(module.__spec__.origin)


# First, or Python would load a moved package's modules a second time, under their former names.
sys.meta_path.insert(0, _FormerNames())


def __getattr__(name: str) -> object:
    if name in _MOVED:
        return import_module(f"prismadv.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'prismadv' has no attribute {name!r}")
    return getattr(import_module(f"prismadv.{_MODULES[name]}"), name)
