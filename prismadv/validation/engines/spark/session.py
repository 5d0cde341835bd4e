"""The one Spark session of this process, with Deequ on its class path."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from prismadv.errors import EngineError
from prismadv.validation.engines.spark.jars import deequ_jars, require_java

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SPARE_SLOTS = 6
# The numbers of a failed stage and task differ each time, and would crowd out the cause.
_LOST_TASK = re.compile(r"^.*?Job aborted due to stage failure: .*?\(TID \d+\) \([^)]*\): ")
_SETTINGS = {
    "spark.app.name": "prismadv",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.ansi.enabled": "false",
    # Each task of a job that is run again needs several generated classes, and all sources share this cache.
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.inferTimestampNTZ.enabled": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "2",
    # A service runs for months, and nothing reads this history.
    "spark.sql.ui.retainedExecutions": "10",
    "spark.ui.retainedJobs": "10",
    "spark.ui.retainedStages": "10",
}


@cache
def spark_session(master: str | None = None, is_shared: bool = False) -> "SparkSession":
    """Start Spark on `master`, else on PRISMADV_SPARK_MASTER, else on this machine's cores.

    In a session that `is_shared`, one client's jobs do not queue behind another's.
    """
    # PyDeequ refuses to be imported without the first; without the second Spark looks for an outward address.
    os.environ.setdefault("SPARK_VERSION", "3.5")
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    try:
        import pydeequ  # noqa: F401
        from pyspark.sql import SparkSession
    except ImportError as error:
        raise EngineError(f"the Spark engine needs the extra prismadv[spark]: {error}") from error
    require_java()
    jars = [str(jar) for jar in deequ_jars()]
    logging = Path(__file__).with_name("spark-log4j2.properties").as_uri()
    host = os.environ.get("PRISMADV_SPARK_DRIVER_HOST") or "127.0.0.1"
    settings = _SETTINGS | {
        "spark.driver.bindAddress": host,
        "spark.driver.host": host,
        "spark.executor.extraJavaOptions": "-Duser.timezone=UTC",
        "spark.master": master or os.environ.get("PRISMADV_SPARK_MASTER") or "local[*]",
        "spark.jars": ",".join(jars),
        "spark.driver.extraClassPath": os.pathsep.join(jars),
        "spark.driver.extraJavaOptions": f"-Duser.timezone=UTC -Dlog4j2.configurationFile={logging}",
    }
    with spark_errors("Spark did not start"):
        if is_shared:
            settings |= _sharing(settings)
        return SparkSession.builder.config(map=dict(settings)).getOrCreate()


def _sharing(settings: dict[str, str]) -> dict[str, str]:
    """Spark never takes a core from a task, so on one machine it gets spare slots, and the system shares the cores."""
    from pyspark import SparkConf, SparkContext

    fair = {"spark.scheduler.mode": "FAIR"}
    if settings["spark.master"] != "local[*]":
        return fair
    # Only the JVM knows how many cores a container's quota leaves it.
    SparkContext._ensure_initialized(conf=SparkConf().setAll(list(settings.items())))
    jvm: Any = SparkContext._jvm
    cores = jvm.Runtime.getRuntime().availableProcessors()
    return fair | {"spark.master": f"local[{cores + _SPARE_SLOTS}]", "spark.default.parallelism": str(cores)}


@contextmanager
def scratch_folder(name: str | None = None) -> Iterator[Path]:
    """A new folder for what the driver hands to the workers, under PRISMADV_SPARK_SCRATCH if that is set."""
    shared = os.environ.get("PRISMADV_SPARK_SCRATCH")
    folder = Path(shared or tempfile.gettempdir()).resolve() / (name or f"prismadv-{uuid4().hex}")
    folder.mkdir(0o700)
    try:
        if shared:
            # Workers may run as another user: whoever may enter the shared folder may enter this one.
            folder.chmod(folder.parent.stat().st_mode & 0o2755)
        yield folder
    finally:
        shutil.rmtree(folder)


def spark_cause(error: BaseException) -> str:
    """The line of a JVM error that says what went wrong."""
    line = str(getattr(error, "java_exception", error)).strip().partition("\n")[0]
    return _LOST_TASK.sub("", line, count=1)[:300]


@contextmanager
def spark_errors(failure: str = "Spark failed") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise EngineError(f"{failure}: {spark_cause(error)}") from error
