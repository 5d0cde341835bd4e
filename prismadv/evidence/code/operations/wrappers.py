"""Functions that give back their argument, as far as the data can tell."""

from prismadv.evidence.code.operations.registry import FUNCTIONS, Call
from prismadv.evidence.code.values import (
    Value,
    unknown,
)


@FUNCTIONS.named(
    "asgiref.sync.sync_to_async asgiref.sync.async_to_sync channels.db.database_sync_to_async asyncio.run "
    "asyncio.create_task asyncio.ensure_future asyncio.wait_for asyncio.shield contextlib.closing contextlib.aclosing "
    "staticmethod functools.cache"
)
def _unchanged(call: Call[None]) -> Value:
    return call.arg(0) or unknown()


@FUNCTIONS.named("typing.cast")
def _cast(call: Call[None]) -> Value:
    return call.arg(1) or unknown()
