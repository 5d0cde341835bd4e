"""The example tasks, run as consumers."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import orjson

from prismadv import GatedConsumer
from prismadv.events import Outcome
from prismadv.headers import place_of
from prismadv_services.demo.examples import billing, speed_watch, station_demand
from prismadv_services.demo.stage import Stage
from prismadv_services.registration import EventWriter

TASKS: dict[str, Callable[[list[dict[str, Any]]], object]] = {
    "billing": billing.process,
    "speed_watch": speed_watch.process,
    "station_demand": station_demand.process,
}


@contextmanager
def consuming(stage: Stage) -> Iterator[list[Future[None]]]:
    """Each task consumes its gated topic in a thread, until the block ends."""
    with ThreadPoolExecutor(len(TASKS)) as threads, ExitStack() as stack:
        runs = []
        for task in TASKS:
            cluster = stage.cluster
            consumer = GatedConsumer(task, cluster.broker, topic_prefix=stage.topics.prefix, kafka=cluster.properties)
            stack.callback(consumer.stop)
            runs.append(threads.submit(_consume, consumer, task))
        yield runs


def _consume(consumer: GatedConsumer, task: str) -> None:
    with consumer:
        for batch in consumer:
            # Leaving the batch reports the task's exception as a failure.
            with suppress(Exception), batch:
                TASKS[task](batch.records)


def try_held_batches(stage: Stage, task: str) -> None:
    """Run the task on what was quarantined and report how it fared: otherwise a false alarm would never show."""
    held = defaultdict(list)
    for message in stage.read(stage.topics.quarantine(task)):
        if place := place_of(message):
            held[place.batch].append(orjson.loads(message.value() or b""))
    writer = EventWriter(stage.cluster)
    for batch, records in held.items():
        try:
            TASKS[task](records)
            outcome = Outcome(batch=batch, outcome="succeeded")
        except Exception as error:
            outcome = Outcome(batch=batch, outcome="failed", detail=f"{type(error).__name__}: {error}")
        writer.write(stage.topics.outcomes(task), batch, outcome)
