"""The environment that model-written code may see."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

# An allow-list, since a secret can have any name.
_KEPT = frozenset(
    {"PATH", "HOME", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "PYTHONPATH", "VIRTUAL_ENV", "LD_LIBRARY_PATH"}
)


@contextmanager
def without_secrets() -> Iterator[None]:
    """Processes started inside inherit only `_KEPT`. This holds for all threads, so ask no model meanwhile."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name not in _KEPT}
    try:
        yield
    finally:
        os.environ.update(hidden)
