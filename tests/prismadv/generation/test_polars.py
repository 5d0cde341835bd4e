"""Each twin is really run, so that the expected decision is Polars' own."""

import runpy

import polars as pl
import pytest

from tests.support.generation import decision, suite_for, with_first

HIVES = {
    "hive": [1, 2, 3],
    "breed": ["buckfast", "carniolan", "buckfast"],
    "frames": [8, 10, 12],
    "yield": ["12", "30", "7"],
    "site": ["north-1", "south-2", "north-3"],
    "seen": ["01.05.2024", "02.05.2024", "03.06.2024"],
}
RATES = "{'buckfast': 1, 'carniolan': 2}"


def select(expression):
    return f"out = df.lazy().select({expression}).collect()"


TWINS = [
    (select("pl.col('^.*ames$').log()"), select("pl.col('^.*ive$').log()"), {"frames": 0}),
    (
        select("pl.col('yield').cast(pl.Int64)"),
        select("pl.col('yield').cast(pl.Int64, strict=False).fill_null(0)"),
        {"yield": "n/a"},
    ),
    (
        select("pl.col('frames').cast(pl.UInt8)"),
        select("pl.col('frames').clip(0, 255).cast(pl.UInt8)"),
        {"frames": 256},
    ),
    (
        select("pl.col('frames').log()"),
        "out = df.filter(~(pl.col('frames') <= 0)).select(pl.col('frames').log())",
        {"frames": 0},
    ),
    (
        select("1 / pl.col('frames')"),
        select("pl.when(pl.col('frames') != 0).then(1 / pl.col('frames')).otherwise(0)"),
        {"frames": 0},
    ),
    (
        select(f"pl.col('breed').replace_strict({RATES})"),
        select(f"pl.col('breed').replace_strict({RATES}, default=0)"),
        {"breed": "wild"},
    ),
    (
        select("pl.col('breed').cast(pl.Enum(['buckfast', 'carniolan']))"),
        select("pl.col('breed').cast(pl.Categorical)"),
        {"breed": "wild"},
    ),
    (
        select("pl.col('seen').str.to_date('%d.%m.%Y')"),
        select("pl.col('seen').str.to_date('%d.%m.%Y', strict=False)"),
        {"seen": "May"},
    ),
    (
        select("pl.col('site').str.split('-').list.get(1)"),
        select("pl.col('site').str.split('-').list.get(0)"),
        {"site": "north"},
    ),
    (
        select("pl.col('site').str.slice(6, 1).cast(pl.Int64)"),
        select("pl.col('site').str.slice(6, 1)"),
        {"site": "north-x"},
    ),
    (
        select("pl.col('site').str.extract('(.+)-(.+)', 2).cast(pl.Int64)"),
        select("pl.col('site').str.extract('(.+)-(.+)', 2)"),
        {"site": "north-x"},
    ),
    (
        select("pl.col('yield').map_elements(lambda y: int(y), pl.Int64)"),
        select("pl.col('yield').map_elements(lambda y: len(y), pl.Int64)"),
        {"yield": "n/a"},
    ),
    (
        "assert df.filter(pl.col('frames') > 12).is_empty()",
        "df.filter(pl.col('frames') > 12).is_empty()",
        {"frames": 13},
    ),
    ("assert df['frames'].null_count() == 0", "assert df.drop_nulls()['frames'].null_count() == 0", {"frames": None}),
    ("assert df.select(pl.col('hive').is_unique().all()).item()", "out = df.unique('hive')", {"hive": 2}),
    (
        "share = 1 / pl.col('spare')\nout = df.with_columns(spare=pl.col('frames') - 1).select(share)",
        "share = 1 / pl.col('frames').sub(1)\nout = df.filter(pl.col('frames') > 1).select(share)",
        {"frames": 1},
    ),
    (
        "steps = []\nfor name in ['yield']:\n    steps.append(pl.col(name).cast(pl.Float64))\n"
        "out = df.with_columns(steps)",
        "steps = [pl.col('yield').cast(pl.Float64)]\nout = df.filter(pl.col('hive') > 1).with_columns(steps)",
        {"yield": "n/a"},
    ),
]


def harmed(file, batch):
    try:
        out = runpy.run_path(str(file), {"df": pl.DataFrame(batch)}).get("out", [])
    except (pl.exceptions.PolarsError, AssertionError, ValueError):
        return True
    return any(column.dtype.is_float() and not column.is_finite().all() for column in out)


@pytest.mark.filterwarnings("ignore::polars.exceptions.PolarsInefficientMapWarning")
@pytest.mark.parametrize(("fragile", "robust", "harm"), TWINS)
def test_only_the_twin_that_suffers_blocks_the_batch(fragile, robust, harm, tmp_path):
    batch = with_first(HIVES, **harm)
    for body, suffers in ((fragile, True), (robust, False)):
        code = f"import polars as pl\n{body}"
        (file := tmp_path / "task.py").write_text(code)
        assert (harmed(file, HIVES), harmed(file, batch)) == (False, suffers)
        suite = suite_for(code, HIVES, without=["profile"])
        assert (decision(suite, HIVES), decision(suite, batch)) == ("pass", "reject" if suffers else "pass"), body


@pytest.mark.parametrize(("guard", "expected"), [("", "reject"), (".clip(1)", "pass")])
@pytest.mark.parametrize(
    "field", ["df.select(pl.col('box').struct.field('size')", "df.unnest('box').select(pl.col('size')"]
)
def test_the_fields_of_a_struct_are_followed(field, guard, expected):
    code = f"import polars as pl\ndf = pl.read_ndjson('in')\n{field}{guard}.log()).write_csv('out')"
    suite = suite_for(code, {"box": [{"size": 2}, {"size": 3}]}, without=["profile"])
    assert decision(suite, {"box": [{"size": 0}, {"size": 3}]}) == expected
