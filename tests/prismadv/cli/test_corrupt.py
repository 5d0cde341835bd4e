from contextlib import chdir
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from prismadv.cli.main import cli
from prismadv.evidence.faults import OPERATORS

TEXT = "id;net, EUR\n001;1.50\n002;2.50\n"


@pytest.fixture(autouse=True)
def folder(tmp_path):
    with chdir(tmp_path):
        Path("in.csv").write_text(TEXT)
        Path("link.csv").symlink_to("in.csv")
        Path("bad.yaml").write_text("faults: [{operator: scale, columns: [id], options: {by: 2}}]")
        yield


def run(*arguments):
    return CliRunner().invoke(cli, ["corrupt", *arguments])


def test_named_faults_keep_the_format_and_are_reported():
    result = run("in.csv", "-o", "out.csv", "--fault", 'scale:"net, EUR"', "--fault", "repeat_rows", "--share", "1")
    assert Path("out.csv").read_text() == "id;net, EUR\n001;150.0\n001;150.0\n002;250.0\n002;250.0\n"
    assert "scale in net, EUR, 2 rows: 1, 2" in result.stdout


def test_a_configuration_sets_options():
    Path("faults.yaml").write_text("faults:\n- {operator: add_column, options: {name: 'a;b'}}")
    run("in.csv", "-o", "out.csv", "--config", "faults.yaml")
    assert Path("out.csv").read_text() == 'id;net, EUR;"a;b"\n001;1.50;extra\n002;2.50;extra\n'


def test_the_list_names_every_operator():
    listed = run("--list").stdout
    assert all(f"  {name}" in listed for name in OPERATORS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o link.csv --fault nulls:id", "would overwrite"),
        pytest.param(f"-o {'x' * 300} --fault nulls:id", "cannot write", id="long name"),
        ("-o out.csv --fault melt:id", "no operator 'melt'"),
        ("-o out.csv --fault nulls", "one or more columns"),
        ("-o out.csv --fault drop_rows --share 1", "no row"),
        ("-o out.csv --config bad.yaml", "no option 'by'"),
        ("-o out.csv --config in.csv", "must hold `faults:`"),
        ("-o out.csv", "either --fault or --config"),
    ],
)
def test_bad_input_writes_nothing(arguments, message):
    result = run("in.csv", *arguments.split())
    assert result.exit_code == 2 and message in result.stderr
    assert Path("in.csv").read_text() == TEXT and not Path("out.csv").exists()


def test_a_boolean_is_spelt_as_in_its_column():
    Path("in.csv").write_text("id,paid\n1,true\n2,true\n3,false\n")
    run("in.csv", "-o", "out.csv", "--fault", "skew:paid", "--share", "1")
    assert Path("out.csv").read_text() == "id,paid\n1,false\n2,false\n3,false\n"


def test_a_new_category_among_numbers_is_a_number():
    Path("in.jsonl").write_text('{"code":1}\n')
    for value, code in [(9, 0), (1.0, 2), ("nine", 2)]:
        Path("f.yaml").write_text(
            f"faults: [{{operator: unseen_category, columns: [code], options: {{value: {value}}}}}]"
        )
        assert run("in.jsonl", "-o", "out.jsonl", "--config", "f.yaml").exit_code == code
    assert Path("out.jsonl").read_text() == '{"code":9}\n'


def test_decimals_stay_decimals_where_they_fit():
    pl.DataFrame({"price": ["1.10", "2.25"]}).cast(pl.Decimal(5, 2)).write_parquet("in.parquet")
    run("in.parquet", "-o", "out.parquet", "--fault", "scale:price", "--share", "1")
    assert pl.read_parquet("out.parquet")["price"].cast(str).to_list() == ["110.00", "225.00"]
