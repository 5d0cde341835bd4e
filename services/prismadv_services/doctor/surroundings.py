"""What the services need beside Kafka: the schema registry, the storage and Spark."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

import fsspec
from fsspec.implementations.local import LocalFileSystem

from prismadv.errors import EngineError
from prismadv_services.doctor.access import Finding, Scope
from prismadv_services.settings import Properties
from prismadv_services.storage.location import storage_errors

_UNUSED_SCHEMA_ID = 2**31 - 1


def check_registry(properties: Properties) -> Iterator[Finding]:
    if not properties:
        yield Finding("skipped", "schema_registry is not set")
        return
    try:
        from prismadv.stream.decoding.registry import Registry
        from prismadv.tables.wire.errors import Undecodable
    except ImportError:
        yield Finding("failed", "the registry's client is not installed", "install prismadv[registry]")
        return
    # Only a registry that took our credentials says, in its own words, that it has no such schema.
    with suppress(Undecodable):
        Registry(properties).fetch(_UNUSED_SCHEMA_ID, "prismadv-doctor")
    yield Finding("ok", "the registry answers")


def check_storage(storage: str | None, scope: Scope) -> Iterator[Finding]:
    if storage is None or scope.role == "consumer":
        yield Finding("skipped", "a consumer needs none" if storage else "storage is not set, so nothing is learned")
        return
    written = {"validator": ["batches"], "optimizer": ["optimizer", "histories"]}
    written["owner"] = [f"samples/{owner}" for owner in scope.owners]
    with storage_errors("cannot use the location"):
        files, root = fsspec.url_to_fs(storage)
        for folder in (folders := written.get(scope.role, [])):
            place = f"{root.rstrip('/')}/{folder}"
            if isinstance(files, LocalFileSystem):
                # A folder that this user made might be closed to the service's.
                place = str(next(path for path in (Path(place), *Path(place).parents) if path.exists()))
            probe = f"{place}/.doctor-{uuid4().hex}"
            files.pipe_file(probe, b"doctor")
            try:
                files.cat_file(probe)
            finally:
                files.rm_file(probe)
        if not files.exists(root):
            yield Finding("warning", "the storage location does not exist yet", "check that all services share it")
        elif folders:
            yield Finding("ok", f"a file can be written, read and deleted for {', '.join(folders)}")
        else:
            files.ls(root)
            yield Finding("ok", "the location can be listed")


def check_spark(is_used: bool, start: bool) -> Iterator[Finding]:
    """Starting Spark is a choice: beside a running validator it would take that one's memory or cores."""
    if not is_used and not start:
        yield Finding("skipped", "only a validator whose engine is spark or auto needs it")
    elif start:
        import polars as pl

        from prismadv.suites.suite import Suite
        from prismadv.validation.validator import Validator

        check = {"label": "n is there", "metric": {"kind": "completeness", "column": "n"}, "expect": "== 1"}
        suite = Suite.model_validate({"task": "doctor", "constraints": [check]})
        [verdict] = Validator([suite], "spark").validate(pl.DataFrame({"n": [1]}))
        if verdict.results[0].status != "passed":
            raise EngineError(f"Spark did not measure a batch of one row: {verdict.results[0].detail}")
        yield Finding("ok", "Spark started, and Deequ measured a batch")
    else:
        from prismadv.validation.engines.spark.jars import deequ_jars, require_java

        if not (find_spec("pyspark") and find_spec("pydeequ")):
            raise EngineError("the Spark engine needs the extra prismadv[spark]")
        require_java()
        deequ_jars()
        yield Finding("ok", "Java, PySpark, PyDeequ and Deequ's jars are here; --start-spark also runs them")
