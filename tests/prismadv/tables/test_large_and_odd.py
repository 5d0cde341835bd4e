"""Folders, limits, odd values, and one verdict whatever the format."""

import json
import subprocess
import sys

import polars as pl
import pytest

import prismadv
from prismadv.errors import InputError
from prismadv.tables import decode_records, read_table
from prismadv.tables.json_values import MAX_RECORD_BYTES
from tests.support.export import BAD, BEYOND_GX, COMMON, GAPS, GOOD, SCHEMA, check, of, suite_of


def in_every_format(frame, folder):
    frame.write_csv(folder / "b.csv")
    frame.write_csv(folder / "b.tsv", separator="\t")
    frame.write_parquet(folder / "b.parquet")
    frame.write_ipc(folder / "b.arrow")
    frame.write_ndjson(folder / "b.jsonl")
    (folder / "parts").mkdir()
    for place in range(frame.height):
        frame[place].write_parquet(folder / "parts" / f"{place}.parquet")
    records, _ = decode_records([json.dumps(row).encode() for row in frame.to_dicts()])
    return [records, *map(read_table, folder.iterdir()), read_table(folder / "parts" / "*.parquet")]


@pytest.mark.parametrize("frame", [GOOD, BAD, GAPS], ids=["good", "bad", "gaps"])
def test_the_same_rows_give_the_same_verdict_in_every_format(tmp_path, frame):
    validator = prismadv.Validator([suite_of(COMMON + BEYOND_GX + SCHEMA)])
    assert [validator.validate(table) for table in in_every_format(frame, tmp_path)] == [validator.validate(frame)] * 8


@pytest.mark.parametrize("odd", ["abc", "#DIV/0!", "1,5", "12 kg", "\0", 'a"b', "1\n2", "007", "2024-01-01", "TRUE"])
def test_one_odd_value_is_the_only_offender(tmp_path, odd):
    values = [*range(1, 201), odd, 2.5]
    pl.DataFrame({"id": range(202), "n": map(str, values)}).write_csv(tmp_path / "b.csv")
    pl.DataFrame({"n": map(str, values)}).write_parquet(tmp_path / "b.parquet")
    (tmp_path / "b.jsonl").write_text("\n".join(json.dumps({"n": value}) for value in values))
    others = check("CAST(n AS DOUBLE) BETWEEN 1 AND 200", f">= {201 / 202}")
    validator = prismadv.Validator([suite_of([check(of("type", "n", type="number")), others])])
    for file in tmp_path.iterdir():
        typed, ranged = validator.validate(read_table(file))[0].results
        assert [(row.row, row.values) for row in typed.offending_rows] == [(201, {"n": odd})]
        assert ranged.status == "passed"


def test_a_partitioned_folder_is_one_batch(tmp_path):
    parts = {
        "year=2024/town=L%27Aquila/0.parquet": {"n": [1], "ok": [True]},
        "year=2025/town=__HIVE_DEFAULT_PARTITION__/[1]": {"n": [2.5], "ok": [7], "new": ["x"]},
        "_temporary/0.parquet": {"n": [9]},
    }
    for name, columns in parts.items():
        (tmp_path / name).parent.mkdir(parents=True)
        pl.DataFrame(columns).write_parquet(tmp_path / name)
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path).frame.to_dicts() == [
        {"n": 1.0, "ok": "true", "year": 2024, "town": "L'Aquila", "new": None},
        {"n": 2.5, "ok": "7", "year": 2025, "town": None, "new": "x"},
    ]
    assert read_table(tmp_path / "*").rows == 2
    assert read_table(tmp_path / list(parts)[1]).frame.columns == ["n", "ok", "new"]


def test_a_folder_that_is_not_all_parquet_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no Parquet file"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "*.parquet")
    GOOD.write_parquet(tmp_path / "a.parquet")
    GOOD.write_csv(tmp_path / "b.csv")
    with pytest.raises(InputError, match=r"b\.csv is not a readable Parquet file"):
        read_table(tmp_path)


@pytest.mark.parametrize(("name", "template"), [("b.csv", "a,b\n1,2\n3,%s\n"), ("b.jsonl", '{}\r\n{"b":"%s"}\r\n')])
def test_a_record_may_reach_the_limit_and_not_pass_it(tmp_path, name, template):
    room = MAX_RECORD_BYTES - len((template % "").splitlines()[-1])
    (tmp_path / name).write_text(template % ("x" * room))
    assert len(read_table(tmp_path / name).frame["b"][1]) == room
    for excess in (1, 12 * MAX_RECORD_BYTES):
        (tmp_path / name).write_text(template % ("x" * (room + excess)))
        with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
            read_table(tmp_path / name)


@pytest.mark.parametrize("content", ['a,b\n1,"x\n2,y\n', 'a,b\n"1,x\n2,y\n', 'a\n"1\n2\n'])
def test_an_open_quote_does_not_swallow_rows_silently(tmp_path, content):
    (tmp_path / "b.csv").write_text(content)
    with pytest.raises(InputError, match="row 1 has a quote that is never closed"):
        read_table(tmp_path / "b.csv")


def test_text_is_read_whole_across_blocks(tmp_path):
    frame = pl.select(id=pl.int_range(400_000), town=pl.lit("Köln,\n€"))
    frame.write_csv(tmp_path / "b.csv")
    assert read_table(tmp_path / "b.csv").frame.equals(frame)
    with (tmp_path / "b.csv").open("ab") as file:
        file.write(b"1,K\xf6ln\n")
    with pytest.raises(InputError, match="--encoding"):
        read_table(tmp_path / "b.csv")


def test_a_pipe_is_read_and_its_remarks_reach_standard_error():
    code = "from prismadv.tables import read_table; print(read_table('/dev/stdin').rows)"
    done = subprocess.run(
        [sys.executable, "-c", code], input="a;b\n1;2,5\n", capture_output=True, text=True, check=True
    )
    assert done.stdout == "1\n"
    assert done.stderr.startswith("prismadv: in '/dev/stdin', row 1 of 'b' has '2,5', with a decimal comma")


def test_a_late_value_decides_the_type_and_earlier_ones_keep_their_spelling(tmp_path):
    (tmp_path / "b.csv").write_text("a,b,c,d,e\n" + "1,1,2.50,true,1.5\n" * 300_000 + "0.5,x,x,x,x\n")
    frame = read_table(tmp_path / "b.csv").frame
    assert frame.unique(maintain_order=True).rows() == [(1.0, "1", "2.50", "true", "1.5"), (0.5, "x", "x", "x", "x")]


def test_quotes_mean_the_same_wherever_a_block_ends(tmp_path, monkeypatch):
    (tmp_path / "b.csv").write_bytes(b'a,b\r\n5" nail,"x""\r\n,y"\r\n"",""""\r\n"q"r",z')
    for size in range(1, 12):
        monkeypatch.setattr("prismadv.tables.delimited._HEAD_CHARACTERS", 0)
        monkeypatch.setattr("prismadv.tables.delimited._BLOCK_CHARACTERS", size)
        assert read_table(tmp_path / "b.csv").frame.rows() == [('5" nail', 'x"\r\n,y'), (None, '"'), ('qr"', "z")]
