"""Parquet that Spark reads where it lies."""

import json
import os
import subprocess
import sys
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

from prismadv import PrismaDVError, Validator
from prismadv.errors import EngineError, InputError
from prismadv.suites.suite import save_suite
from tests.support.spark_cluster import standalone_cluster
from tests.support.suites import check, holds, run, suite

pytestmark = pytest.mark.spark


def gist(verdict):
    return verdict.rows, [(result.status, result.observed, result.detail) for result in verdict.results]


def test_a_file_folder_or_glob_gives_the_verdict_of_its_rows(tmp_path):
    frame = pl.DataFrame(
        {
            "small": pl.Series([1, 2, 127, None], dtype=pl.Int8),
            "net kg": pl.Series([0.1, float("nan"), 2.5, 0.0], dtype=pl.Float32),
            "fee": pl.Series([Decimal("0.10"), Decimal("0.30"), None, None], dtype=pl.Decimal(6, 2)),
            "geo.lat": [48.1, 95.0, 0.0, float("nan")],
            "shop": [{"id": 1}, {"id": 2}, None, {"id": 2}],
            "at": pl.Series([datetime(2024, 1, day, 23) for day in range(1, 5)], dtype=pl.Datetime("ns")),
            "odd": ["1", "abc", "3", None],
            "digits": ["1", "2", "3", "4"],
            "tags": [["a"], [], None, ["b"]],
            "gone": [None] * 4,
        }
    )
    folder = tmp_path / "parts"
    folder.mkdir()
    frame[:2].write_parquet(folder / "part 0.parquet")
    frame[2:].write_parquet(folder / "part[1].parquet")
    (folder / "_SUCCESS").touch()
    frame.write_parquet(tmp_path / "whole{1}.parquet")
    constraints = [
        holds("small + small > 0"),
        holds("`net kg` = 0.1"),
        check("completeness", column="net kg"),
        check("mean", "== 0.2", column="fee"),
        check("maximum", "<= 90", column="geo.lat"),
        holds("shop.id = 2", where="shop IS NOT NULL"),
        holds("day(`at`) = 2"),
        check("type", column="odd", type="number"),
        check("type", column="digits", type="number"),
        holds("size(tags) = 1"),
        check("mean", column="gone"),
        holds("absent > 0"),
    ]
    expected = gist(run("embedded", frame, *constraints))
    validator = Validator([suite(*constraints)], "spark")
    for location in (folder, folder / "part*", tmp_path / "whole{1}.parquet"):
        assert gist(validator.validate_in_place(location)[0]) == expected


def test_partition_folders_are_columns_and_a_part_may_lack_one(tmp_path):
    for day, part in enumerate([{"n": [1, 2]}, {"n": [3], "late": ["x"]}]):
        (tmp_path / f"day={day}").mkdir()
        pl.DataFrame(part).write_parquet(tmp_path / f"day={day}" / "part.parquet")
    validator = Validator([suite(check("sum", column="n", where="day = 0"), holds("late = 'x'"))], "spark")
    [verdict] = validator.validate_in_place(tmp_path)
    assert [result.observed for result in verdict.results] == [3, 1 / 3]


def test_what_cannot_be_read_in_place_is_refused(tmp_path):
    validator = Validator([suite(holds("n > 0"))], "spark")
    with pytest.raises(PrismaDVError, match="no file was found"):
        validator.validate_in_place(tmp_path / "*.parquet")
    (tmp_path / "batch.csv").write_text("n\n1\n")
    with pytest.raises(InputError, match="as Parquet"):
        validator.validate_in_place(tmp_path)
    with pytest.raises(PrismaDVError, match="only the Spark engine"):
        Validator([]).validate_in_place(tmp_path)


def test_the_command_runs_on_a_cluster_of_two_workers(tmp_path):
    (tmp_path / "parts").mkdir()
    for part in range(2):
        pl.DataFrame({"n": [1, 2, 3, 4 + part]}).write_parquet(tmp_path / "parts" / f"{part}.parquet")
    (tmp_path / "batch.csv").write_text("n\n1\n2\n")
    (tmp_path / "known.csv").write_text("n\n1\n2\n3\n4\n")
    constraints = [holds("n < 4"), check("membership", columns=["n"], reference="known")]
    save_suite(suite(*constraints), tmp_path / "suite.json")
    command = [Path(sys.executable).with_name("prismadv"), "validate", "suite.json", "parts", "batch.csv"]
    command += ["--engine", "spark", "--reference", "known=known.csv", "--json"]
    with standalone_cluster(tmp_path / "cluster") as cluster:
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | cluster.environment, capture_output=True, text=True
        )
    assert done.returncode == 1, done.stderr
    verdicts = [json.loads(line) for line in done.stdout.splitlines()]
    assert [[result["observed"] for result in verdict["results"]] for verdict in verdicts] == [[0.75, 0.875], [1, 1]]
    logs = [log.read_text() for log in cluster.folder.glob("worker-*/app-*/*/stderr")]
    assert ["Finished task" in log for log in logs] == [True, True]
    assert not any((cluster.folder / "scratch").iterdir())


def test_a_failure_of_spark_is_not_blamed_on_a_sound_file(tmp_path, monkeypatch):
    def lose_worker(_):
        raise RuntimeError("ExecutorLostFailure")

    validator = Validator([], "spark")
    pl.DataFrame({"at": [time(9)]}).write_parquet(tmp_path / "unsupported.parquet")
    with pytest.raises(InputError, match="Illegal Parquet type"):
        validator.validate_in_place(tmp_path / "unsupported.parquet")
    pl.DataFrame({"n": [1]}).write_parquet(tmp_path / "sound.parquet")
    monkeypatch.setattr("pyspark.sql.DataFrame.count", lose_worker)
    with pytest.raises(EngineError, match="ExecutorLostFailure"):
        validator.validate_in_place(tmp_path / "sound.parquet")
