"""One JVM for several processes. Each comes in by a door of its own, so its jobs and objects can be ended alone."""

import os
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from prismadv.validation.engines.spark.session import spark_session


@dataclass
class _Door:
    server: Any
    # The stages that were running when its jobs were cancelled, and may still be.
    stages: set[int] = field(default_factory=set)


class SparkHost:
    """In the process that starts the JVM."""

    def __init__(self) -> None:
        session: Any = spark_session(is_shared=True)
        self._context = session.sparkContext
        self._spark = self._context._jvm.org.apache.spark
        self._doors: dict[str, _Door] = {}

    def is_running(self) -> bool:
        return not self._context._jsc.sc().isStopped()

    def open_door(self) -> dict[str, Any]:
        """The arguments of `enter`. The door listens on loopback, and asks for its secret."""
        server = self._spark.api.python.Py4JServer(self._context._jsc.getConf())
        server.start()
        # Names are used again, because Spark never forgets a scheduler pool.
        name = next(name for number in count() if (name := f"prismadv-{number}") not in self._doors)
        self._doors[name] = _Door(server)
        return {"name": name, "port": server.getListeningPort(), "secret": server.secret()}

    def close_door(self, name: str, thread: int | None) -> bool:
        """Cancel what a dead process has started. False while some of it runs on: ask again."""
        door, tracker = self._doors[name], self._context.statusTracker()
        # Deequ takes a cancelled job for one analyzer's failure, and starts the next.
        is_driving = thread is not None and self._spark.util.Utils.getThreadDumpForThread(thread).isDefined()
        jobs = [job for job in map(tracker.getJobInfo, tracker.getJobIdsForGroup(name)) if job]
        running = [job for job in jobs if job.status == "RUNNING"]
        stages = [stage for job in running for stage in job.stageIds]
        door.stages |= {stage for stage in stages if tracker.getStageInfo(stage)}
        self._context.cancelJobGroup(name)
        if is_driving or running:
            return False
        # Spark may drop a cancelled stage from its records, but writes it again when its last task ends.
        door.stages = {at for at in door.stages if not (stage := tracker.getStageInfo(at)) or stage.numActiveTasks}
        if door.stages:
            return False
        self._doors.pop(name).server.shutdown()
        return True


def enter(name: str, port: int, secret: str) -> int:
    """Make `spark_session` use the host's JVM. Returns the id of the JVM's thread that serves this one."""
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway

    os.environ.update(PYSPARK_GATEWAY_PORT=str(port), PYSPARK_GATEWAY_SECRET=secret)
    gateway = launch_gateway()  # type: ignore[no-untyped-call]
    shared = gateway.jvm.JavaSparkContext(gateway.jvm.org.apache.spark.SparkContext.getOrCreate())
    context = SparkContext(conf=SparkConf(_jconf=shared.getConf()), gateway=gateway, jsc=shared)
    context.setJobGroup(name, "evaluation", interruptOnCancel=True)
    context.setLocalProperty("spark.scheduler.pool", name)
    return int(gateway.jvm.Thread.currentThread().getId())
