"""The example tasks, run as consumers."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import product
from typing import Any

from prismadv import GatedConsumer
from prismadv_services.demo.examples import billing, ledger, speed_watch, station_demand
from prismadv_services.demo.stage import Stage


def _bill(rides: list[dict[str, Any]]) -> None:
    billing.process(rides)
    ledger.book(rides)


TASKS: dict[str, Callable[[list[dict[str, Any]]], object]] = {
    "billing": _bill,
    "speed_watch": speed_watch.process,
    "station_demand": station_demand.process,
}


@contextmanager
def consuming(stage: Stage) -> Iterator[list[Future[None]]]:
    """Each task consumes its gated topic in one thread and its audit topic in another, until the block ends."""
    with ThreadPoolExecutor(2 * len(TASKS)) as threads, ExitStack() as stack:
        runs = []
        for task, audit in product(TASKS, (False, True)):
            cluster, prefix = stage.cluster, stage.topics.prefix
            consumer = GatedConsumer(task, cluster.broker, audit=audit, topic_prefix=prefix, kafka=cluster.properties)
            stack.callback(consumer.stop)
            runs.append(threads.submit(_consume, consumer, task))
        yield runs


def _consume(consumer: GatedConsumer, task: str) -> None:
    with consumer:
        for batch in consumer:
            # Leaving the batch reports the task's exception as a failure.
            with suppress(Exception), batch:
                TASKS[task](batch.records)
