"""One JVM for several processes. Each comes in by a door of its own, so its jobs and objects can be ended alone."""

import os
from itertools import count
from typing import Any

from prismadv.validation.engines.spark.session import spark_session


class SparkHost:
    """In the process that starts the JVM."""

    def __init__(self) -> None:
        session: Any = spark_session(is_shared=True)
        self._context = session.sparkContext
        self._spark = self._context._jvm.org.apache.spark
        self._doors: dict[str, Any] = {}
        # For each door, the stages that were running when its jobs were cancelled, and may still be.
        self._stages: dict[str, set[int]] = {}

    def is_running(self) -> bool:
        return not self._context._jsc.sc().isStopped()

    def open_door(self) -> dict[str, Any]:
        """The arguments of `enter`. The door listens on loopback, and asks for its secret."""
        server = self._spark.api.python.Py4JServer(self._context._jsc.getConf())
        server.start()
        # Names are used again, because Spark never forgets a scheduler pool.
        name = next(name for number in count() if (name := f"prismadv-{number}") not in self._doors)
        self._doors[name], self._stages[name] = server, set()
        return {"name": name, "port": server.getListeningPort(), "secret": server.secret()}

    def close_door(self, name: str, thread: int | None) -> bool:
        """Cancel what a dead process has started. False while some of it runs on: ask again."""
        stages, tracker = self._stages[name], self._context.statusTracker()
        # Deequ takes a cancelled job for one analyzer's failure, and starts the next.
        is_driving = thread is not None and self._spark.util.Utils.getThreadDumpForThread(thread).isDefined()
        jobs = [job for job in map(tracker.getJobInfo, tracker.getJobIdsForGroup(name)) if job]
        running = [job for job in jobs if job.status == "RUNNING"]
        stages |= {stage for job in running for stage in job.stageIds if tracker.getStageInfo(stage)}
        self._context.cancelJobGroup(name)
        if is_driving or running:
            return False
        # Spark may drop a cancelled stage from its records, but writes it again when its last task ends.
        stages -= {at for at in stages if (stage := tracker.getStageInfo(at)) and not stage.numActiveTasks}
        if stages:
            return False
        self._doors.pop(name).shutdown()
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
