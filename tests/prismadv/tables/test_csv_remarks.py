import pytest

from prismadv.suites.suite import InputOptions
from prismadv.tables import read_sample, read_table


@pytest.mark.parametrize(
    ("content", "remark", "kept"),
    [
        ("id;kg\n1;3\n2;2,5\n", "row 2 of 'kg' has '2,5', with a decimal comma", (2, "2,5")),
        ('id,kg\n1,3\n2,"1,250.5"\n', "with a thousands separator, so", (2, "1,250.5")),
        ('id,kg\n1,3\n2,"1,250"\n', "a thousands separator or a decimal comma", (2, "1,250")),
        ("id;kg\n1;3\n2;1 250\n", "with a thousands separator", (2, "1 250")),
        ("id;kg\n1;3\n2;1.250\n", "whose point may mark thousands", (2, 1.25)),
        (
            "id,kg\n" + "1,3\n" * 1500 + "Total,4500\n",
            "row 1,501 ('Total') looks like a row of totals",
            ("Total", 4500),
        ),
        ("id,mass\n,kg\n1,3\n2,4\n", "row 1 ('kg') looks like units or a second header row", (2, "4")),
        ("Item,,Sizes\nid,town,kg\n1,Bari,3\n", "row 1 ('id', 'town', 'kg') looks like units or", ("1", "Bari", "3")),
        ("id, town\n1, Bari\n", "a space follows each separator", (1, " Bari")),
        ("id ,town\n1,Bari\n", "the spaces around the name 'id '", (1, "Bari")),
        ("id,town\n1,Bari \n", "whose outer spaces stay", (1, "Bari ")),
        ("id,town\n1,Ko\u0308ln\n", "composed form (NFC)", (1, "Ko\u0308ln")),
        ("id,day\n1,01/02/2024\n", "a date not written like 2024-12-31", (1, "01/02/2024")),
    ],
    ids=lambda value: str(value)[:24],
)
@pytest.mark.parametrize("read", [read_table, read_sample])
def test_a_slip_is_named_once_and_not_repaired(tmp_path, caplog, read, content, remark, kept):
    (tmp_path / "b.csv").write_text(content)
    assert read(tmp_path / "b.csv").frame.row(-1) == kept
    [message] = caplog.messages
    assert remark in message


@pytest.mark.parametrize(
    "content",
    [
        "id,kg,day\n1,1.250,2024-01-02\n2,3,2024-01-03\n",
        "id;kg\n1;1.250\n2;3.5\n",
        "id,kg\n1,heavy\n2,3\n",
        "town,kg\nBari,NA\nLyon,3\n",
        "kind,kg\ntotal,1\ntotal,3\n",
        'id,sizes\n1,"1,2"\n',
        "id,kg\n",
    ],
)
def test_an_ordinary_file_gets_no_remark(tmp_path, content):
    (tmp_path / "b.csv").write_text(content)
    assert read_table(tmp_path / "b.csv", InputOptions(text_columns=("sizes",))).remarks == ()
