"""Applications over named tables. DuckDB runs their SQL to say whether a batch does harm."""

import json
import math

import duckdb
import polars as pl
import pytest

from prismadv import Validator
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from prismadv.tables import as_table

SAMPLES = {
    "trips": pl.DataFrame({"ferry": [i % 8 for i in range(40)], "hours": [1 + i % 5 for i in range(40)]}),
    "ferries": pl.DataFrame({"id": range(10), "seats": range(50, 60)}),
}
SPARK = (
    "import sys\nfrom pyspark.sql import SparkSession\nspark = SparkSession.builder.getOrCreate()\ndb = sys.argv[1]\n"
)


def with_value(table, column, row, value):
    return SAMPLES | {table: SAMPLES[table].with_columns(SAMPLES[table][column].clone().scatter(row, value))}


def suite_of(folder, files):
    for name, code in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code)
    task = load_task(folder / next(iter(files)))
    return generate_suite(task, {name: as_table(frame) for name, frame in SAMPLES.items()})


def rejects(suite, batch):
    return Validator([suite]).validate(batch)[0].decision == "reject"


def fails(sql, batch):
    with duckdb.connect() as db:
        db.execute("CREATE SCHEMA raw; CREATE SCHEMA clean")
        for name, frame in batch.items():
            db.from_arrow(frame.to_arrow()).create(f"raw.{name}")
        try:
            return not all(math.isfinite(value) for (value,) in db.execute(sql).fetchall())
        except duckdb.OutOfRangeException:
            return True


def exported(*cells):
    marked = ("".join(f"# MAGIC {line}\n" for line in c.split("\n")) if c[0] == "%" else f"{c}\n" for c in cells)
    return "# Databricks notebook source\n" + "\n# COMMAND ----------\n\n".join(marked)


NO_HOURS = with_value("trips", "hours", 0, 0)
CLEAN = "CREATE TABLE clean.trips AS SELECT * FROM raw.trips WHERE hours > 0;\n"


@pytest.mark.parametrize(
    "test", ["id IN (SELECT ferry FROM raw.trips)", "EXISTS (SELECT 1 FROM raw.trips t WHERE t.ferry = f.id)"]
)
def test_a_subquery_spares_the_rows_that_it_does_not_find(tmp_path, test):
    sql = f"SELECT ln(seats) FROM raw.ferries f WHERE seats < 900 AND {test}"
    suite = suite_of(tmp_path, {"load.sql": sql})
    for row, suffers in ((0, True), (9, False)):
        batch = with_value("ferries", "seats", row, -1)
        assert fails(sql, batch) == rejects(suite, batch) == suffers


@pytest.mark.parametrize(("source", "suffers"), [("raw", True), ("clean", False)])
def test_tables_of_one_name_in_two_databases_are_two(tmp_path, source, suffers):
    sql = f"{CLEAN}SELECT ln(hours) FROM {source}.trips"
    assert fails(sql, NO_HOURS) == rejects(suite_of(tmp_path, {"load.sql": sql}), NO_HOURS) == suffers


@pytest.mark.parametrize("name", ["'clean.sailed'", "f'{db}.sailed'", "db + '.sailed'"])
@pytest.mark.parametrize(("kept", "suffers"), [("hours < 99", True), ("hours > 0", False)])
def test_a_saved_table_is_followed_to_where_it_is_read(tmp_path, name, kept, suffers):
    code = (
        f"{SPARK}name = {name}\nspark.table('raw.trips').where('{kept}').write.mode('overwrite').saveAsTable(name)\n"
        "spark.table(name).selectExpr('ln(hours)').show()\nspark.sql(f'SELECT 1 / hours FROM {db}.sailed').show()"
    )
    truth = fails(f"SELECT ln(hours) FROM raw.trips WHERE {kept}", NO_HOURS)
    assert truth == rejects(suite_of(tmp_path, {"load.py": code}), NO_HOURS) == suffers


@pytest.mark.parametrize(("kept", "suffers"), [("hours < 99", True), ("hours > 0", False)])
def test_exported_notebooks_that_run_one_another(tmp_path, kept, suffers):
    view = f"CREATE TEMP VIEW sailed AS SELECT * FROM raw.trips WHERE {kept}"
    pace = "CREATE TABLE clean.pace AS SELECT seats * ln(hours) AS pace FROM sailed JOIN raw.ferries ON ferry = id"
    files = {
        "jobs/pace.py": exported("%md\n# Pace", "%run ../shared/00-setup", "prepare()", f"%sql\nUSE raw;\n{pace}"),
        "shared/00-setup.py": exported("%run ../jobs/pace", f"def prepare():\n    spark.sql({view!r})"),
    }
    (tmp_path / ".git").mkdir()
    suite = suite_of(tmp_path, files)
    assert not suite.notes
    assert fails(f"{view}; {pace}; FROM clean.pace", NO_HOURS) == rejects(suite, NO_HOURS) == suffers
    assert rejects(suite, with_value("ferries", "seats", 0, None))
    assert {line.line for a in suite.assumptions for line in a.lines if line.code == "# MAGIC %sql"} == {15}


def test_what_a_notebook_runs_out_of_sight_is_said(tmp_path):
    cells = ["%run /Shared/setup $day=1", "%scala\nval n = 1", "%sql\nSELECT ln(hours)\nFROM raw.trips"]
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})
    for file, code, places in (("a.py", exported(*cells), ("2", "6")), ("a.ipynb", notebook, ("cell 1:1", "cell 2:1"))):
        suite = suite_of(tmp_path, {file: code})
        assert f"{file}:{places[0]} runs /Shared/setup, which was not followed." in suite.notes
        assert f"{file}:{places[1]} runs Scala code, which was not followed." in suite.notes
        assert rejects(suite, NO_HOURS)


def test_two_tables_whose_names_are_settings_are_not_one(tmp_path):
    code = (
        f"{SPARK}spark.table('raw.ferries').write.saveAsTable(sys.argv[2])\n"
        "spark.table(sys.argv[3]).selectExpr('ln(hours)').show()"
    )
    suite = suite_of(tmp_path, {"load.py": code})
    assert (rejects(suite, SAMPLES), rejects(suite, NO_HOURS)) == (False, True)
