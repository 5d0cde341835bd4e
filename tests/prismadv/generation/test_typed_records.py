"""Verdicts against what pydantic and the standard library's parsers really do with the same values."""

import base64
import json
import random
import textwrap

import pytest

from prismadv import Validator
from prismadv.evidence.task import Task
from prismadv.generation import generate_suite
from prismadv.tables import read_sample, read_table

IMPORTS = """import base64, enum, json, sys, uuid
import pydantic
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Annotated, Any, Literal, Optional, Union
from dateutil import parser
from pydantic import AliasChoices, AliasPath, AwareDatetime, BaseModel, ConfigDict, Field, HttpUrl, NaiveDatetime
from pydantic import PositiveInt, RootModel, StrictBool, UUID4, conint, conlist, constr, v1
from pydantic.alias_generators import to_camel
class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2
class Size(str, enum.Enum):
    S = "s"
    M = "m"
"""
LOOP = "\nfor line in open(sys.argv[1]):\n    handle(json.loads(line))\n"
ID, AT = "12345678-1234-4234-8234-123456781234", "2025-03-04T05:06:07"
VALUES = [
    None, True, False, 0, 1, 2, -3, 12, 12.0, 2.5, 86400, 1741064767, 1741064767000, 1741064767000000, "", " ", "12",
    " 12 ", "12.0", "2.5", "1_0", "1e3", "nan", "abc", "s", "yes", "OFF", "1", "1741064767", "2025-03-04",
    "2025-02-29",
    "2024-02-29", AT, AT + "Z", AT + ".123456789+01:00", "2025-03-04 05:06", "2025-03-04T00:00:00",
    "2025-03-04T25:00:00", "2025-13-45", "04/03/2025",
    "05:06", "5:06 pm", "P1DT2H", ID, ID.replace("-", ""), ID.replace("-4234", "-1234"),
    ID[:-1], "https://example.org/a", "ftp://example.org", "GFc=", "GFc", "7.25", "0aFF", [], [1], [1, 2], ["3", 4.0],
    [1, 2.5], ["a"], [None], [[1]], {}, {"a": 1}, {"a": "2"}, {"a": "x"},
]  # fmt: skip
TYPES = {
    "int": 7, "float": 1.5, "Decimal": "1.50", "bool": True, "str": "a", "bytes": "a", "datetime": AT,
    "date": "2025-03-04",
    "time": "05:06:07", "timedelta": 30, "AwareDatetime": AT + "Z", "NaiveDatetime": AT, "uuid.UUID": ID, "UUID4": ID,
    "Literal['s', 1]": "s", "Level": 1, "Size": "m", "list[int]": [1], "set[str]": ["a"], "tuple[int, int]": [1, 2],
    "tuple[float, ...]": [1], "dict[str, int]": {"a": 1}, "Any": 1, "int | str": 1, "Union[int, float, None]": 1,
    "bool | list": True, "Optional[int]": 1, "int = 3": 1, "StrictBool": True, "int = Field(strict=True)": 1,
    "conint(ge=1, lt=12, multiple_of=2)": 2, "PositiveInt": 1, "constr(strip_whitespace=True, min_length=2)": "ab",
    "Annotated[float, Field(gt=0, le=12)]": 1, "conlist(int, min_length=1, max_length=1)": [1], "HttpUrl": "http://a.b",
}  # fmt: skip
PARSERS = {
    "datetime.fromisoformat(v)": AT, "datetime.fromisoformat(v.replace('Z', '+00:00'))": AT + "Z",
    "date.fromisoformat(v)": "2025-03-04", "datetime.strptime(v, '%Y-%m-%dT%H:%M:%S%z')": AT + "Z",
    "datetime.strptime(v, '%d/%m/%Y')": "01/02/2025", "datetime.fromtimestamp(v, timezone.utc)": 1741064767,
    "datetime.now(timezone.utc) - datetime.fromisoformat(v)": AT + "Z",
    "datetime.fromisoformat(v) < datetime.now()": AT,
    "datetime.fromisoformat(v).replace(tzinfo=None) + timedelta(days=1) < datetime.now()": AT, "timedelta(days=v)": 1,
    "base64.b64decode(v)": "AAAA", "base64.b64decode(v, validate=True)": "AAAA", "bytes.fromhex(v)": "00",
    "Decimal(v)": "1.5", "Decimal(str(v))": 1.5, "uuid.UUID(v)": ID,
}  # fmt: skip


class Consumer:
    def __init__(self, folder, code, *sample):
        code, self._file = IMPORTS + textwrap.dedent(code), folder / "records.jsonl"
        self._names = {"__name__": __name__}
        exec(code, self._names)  # noqa: S102
        assert not any(map(self.crashes, sample))
        task = Task(name="task", file="task.py", code=code + LOOP)
        suite = generate_suite(task, read_sample(self._written(list(sample) * 6)))
        self.suite = suite.model_copy(update={"constraints": tuple(c for c in suite.constraints if c.origin == "code")})
        assert not self.suite.notes

    def _written(self, records):
        self._file.write_text("".join(json.dumps(record) + "\n" for record in records))
        return self._file

    def crashes(self, record):
        try:
            self._names["handle"](json.loads(json.dumps(record)))
        except Exception:
            return True
        return False

    def rejected(self, records, engine="embedded"):
        batch = read_table(self._written(records))
        [verdict] = Validator([self.suite], engine).validate(batch, rows_named=len(records))
        return {
            row.row - 1 for result in verdict.violations if result.severity == "error" for row in result.offending_rows
        }

    def disagreements(self, records, engine="embedded"):
        rejected = self.rejected(records, engine)
        return [record for row, record in enumerate(records) if self.crashes(record) != (row in rejected)]


def model_of(type_):
    return f"class M(BaseModel):\n    v: {type_}\ndef handle(r):\n    M(**r)"


@pytest.mark.parametrize("type_", TYPES)
def test_a_field_takes_what_pydantic_takes(tmp_path, type_):
    consumer = Consumer(tmp_path, model_of(type_), {"v": TYPES[type_]})
    assert consumer.disagreements([{"w": 1}, *({"v": value} for value in VALUES)]) == []


@pytest.mark.parametrize("call", PARSERS)
def test_a_parser_takes_what_python_takes(tmp_path, call):
    consumer = Consumer(tmp_path, f"def handle(r):\n    v = r['v']\n    {call}", {"v": PARSERS[call]})
    assert consumer.disagreements([{"v": value} for value in VALUES]) == []


def test_spark_agrees_too(tmp_path, spark):
    types = {f"v{n}": type_ for n, type_ in enumerate(["int", "bool", "datetime", "UUID4"])}
    code = "class M(BaseModel):\n" + "".join(f"    {name}: {type_}\n" for name, type_ in types.items())
    code += "def handle(r):\n    M(**r)\n    base64.b64decode(r['b'])\n    datetime.fromisoformat(r['t'])"
    good = {name: TYPES[type_] for name, type_ in types.items()} | {"b": "AAAA", "t": AT}
    consumer, rng = Consumer(tmp_path, code, good), random.Random(1)
    records = [good | {name: value} for name in good for value in rng.sample(VALUES, 30)]
    records.append(good | {"b": base64.encodebytes(bytes(60_001)).decode()})
    assert consumer.disagreements(records, "spark") == []


@pytest.mark.parametrize(
    ("code", "texts"),
    [
        ("datetime.fromisoformat(r['v'])", [AT + ".123456+01:00", "20250304T050607Z", "2024-02-29 23:59"]),
        ("datetime.strptime(r['v'], '%d %b %y %H:%M:%S.%f%z')", ["04 Mar 25 05:06:07.123+0100"]),
        ("datetime.strptime(r['v'], '%Y-%m-%d %H:%M')", ["2024-02-29 23:59", "2025-12-31 00:00"]),
        ("base64.b64decode(r['v'])", ["GFc=", "QUJDRA==", "QUJD"]),
        ("M(**r)", [AT + ".5+01:00", "2024-02-29 23:59Z"]),
    ],
)
def test_garbled_texts_are_never_held_back_wrongly_and_seldom_missed(tmp_path, code, texts):
    rng, garbled = random.Random(7), []
    for _ in range(1500):
        text = list(rng.choice(texts))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 2)] = rng.choices("0123456789:-+.TZ =a", k=rng.randint(0, 1))
        garbled.append({"v": "".join(text)})
    consumer = Consumer(tmp_path, f"class M(BaseModel):\n    v: datetime\ndef handle(r):\n    {code}", {"v": texts[0]})
    wrong = consumer.disagreements(garbled)
    assert [record for record in wrong if not consumer.crashes(record)] == []
    assert len(wrong) < 0.03 * len(garbled)


def test_dateutil_is_blocked_only_where_it_refuses(tmp_path):
    consumer = Consumer(tmp_path, "def handle(r):\n    parser.parse(r['v'])", {"v": AT})
    records = [{"v": value} for value in [*VALUES, "4 March 2025 08:04:00 +0000", "Monday"]]
    rejected = [records[row] for row in consumer.rejected(records)]
    assert all(map(consumer.crashes, rejected))
    assert all({"v": value} in rejected for value in (None, 12, "", "abc", "2025-13-45", "2025-03-04T25:00:00"))


# The code, then a sound record, then others, of which the code takes some and not all.
PROGRAMS = {
    "a docstring is no setting": ('''
        class M(BaseModel):
            """We never forbid extra keys, and have no alias_generator."""
            a: int
        def handle(r): M.model_validate(r)''', {"a": 1}, {"a": 1, "b": 2}, {"b": 2}),
    **{f"forbidden by {way}": (f"""
        class Base(BaseModel{keyword}):
            {body}
        class M(Base):
            a: int
        def handle(r): M(**r)""", {"a": 1}, {"a": "1"}, {"a": 1, "b": 2})
       for way, keyword, body in [("keyword", ", extra='forbid'", "pass"),
                                  ("dict", "", "model_config = {'extra': 'forbid'}"),
                                  ("class", "", "class Config: extra = 'forbid'")]},
    "aliases": ("""
        class M(BaseModel):
            model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)
            unit_price: float
            n: int = Field(default=..., validation_alias=AliasChoices("count", AliasPath("stock", 0)))
        def handle(r): M(**r)""",
        {"unitPrice": 1, "count": 1}, {"unit_price": "2", "stock": [1]}, {"UnitPrice": 1, "count": 1},
        {"unitPrice": 1, "stock": ["x"]}, {"unitPrice": 1}, {"unitPrice": 1, "count": 1, "stock": ["x"]}),
    "a field has its declared type afterwards": ("""
        class M(BaseModel):
            n: int
            at: datetime
            on: bool
        def handle(r):
            m = M(**r)
            print(m.at.isoformat(), m.at.year, m.n + 1, 1 / m.n if m.on else 0)""",
        {"n": 1, "at": AT, "on": True}, {"n": "12", "at": 1741064767, "on": "yes"}, {"n": "0", "at": AT, "on": "yes"},
        {"n": 0, "at": AT, "on": "off"}),
    "a discriminated union": ("""
        class A(BaseModel):
            kind: Literal["a"]
            n: int
        class B(BaseModel):
            kind: Literal["b"]
            n: str
        class M(RootModel[Annotated[A | B, Field(discriminator="kind")]]): ...
        def handle(r): M.model_validate(r)""",
        {"kind": "a", "n": 1}, {"kind": "b", "n": "x"}, {"kind": "a", "n": "x"}, {"kind": "c", "n": 1}, {"n": 1}),
    "a union with no tag": ("""
        class Card(BaseModel):
            digits: int
        class Bank(BaseModel):
            iban: str
        class M(BaseModel):
            by: Card | Bank
        def handle(r): M(**r)""",
        {"by": {"digits": 1}}, {"by": {"iban": "x"}}, {"by": {}}, {"by": {"digits": "x"}},
        {"by": {"digits": "x", "iban": "x"}}),
    "a dataclass": ("""
        @pydantic.dataclasses.dataclass(config=ConfigDict(str_max_length=2))
        class M:
            n: int
            s: str
        def handle(r): M(r["n"], s=r["s"])""",
        {"n": 1, "s": "a"}, {"n": "1", "s": ""}, {"n": 1.5, "s": "a"}, {"n": 1, "s": "abc"}),
    "construction without checks": ("""
        class M(BaseModel):
            n: int
            s: str = ""
        def handle(r): M.model_construct(**r).n + 1""", {"n": 1}, {"n": 1.5, "s": 1}, {"n": "1"}),
    "dumps and copies": ("""
        class M(BaseModel):
            a: int | None = Field(None, alias="A")
            b: int = 1
            c: int = 1
        def handle(r):
            m = M(**r).model_copy(update={"c": 2})
            print(1 / m.c, m.model_dump(by_alias=True, exclude_none=True)["A"], m.model_dump(exclude_unset=True)["b"])
            print(1 / m.model_dump(exclude={"b"}).get("b", 1))""",
        {"A": 1, "b": 1}, {"A": 1, "b": 0, "c": 0}, {"A": None, "b": 1}, {"A": 1}),
    "pydantic 1": ("""
        class M(v1.BaseModel):
            n: int
            s: str
            o: Optional[int]
        def handle(r): M.parse_obj(r).s.upper()""",
        {"n": 1, "s": "a", "o": 1}, {"n": 2.5, "s": 7}, {"n": "x", "s": "a"}, {"n": 1, "s": None}),
    "pydantic 1 with a field that may be null but not absent": ("""
        class M(v1.BaseModel):
            n: int
            o: Optional[int] = v1.Field(...)
        def handle(r): M.parse_obj(r)""",
        {"n": 1, "o": 1}, {"n": 1, "o": None}, {"n": 1}, {"n": 1, "o": "x"}),
    "two fields' times": ("""
        def handle(r): datetime.fromisoformat(r["b"]) - datetime.fromisoformat(r["a"])""",
        {"a": AT, "b": AT}, {"a": AT + "Z", "b": AT + "+01:00"}, {"a": AT + "Z", "b": AT}, {"a": AT, "b": AT + "Z"}),
    "a missing zone is filled in": ("""
        def handle(r):
            at = datetime.fromisoformat(r["a"])
            if at.tzinfo is None:
                at = at.replace(tzinfo=timezone.utc)
            print((datetime.now(timezone.utc) - at).total_seconds())""", {"a": AT + "Z"}, {"a": AT}, {"a": "soon"}),
    "a model's time against the clock": ("""
        class M(BaseModel):
            a: datetime
        def handle(r): M(**r).a > datetime.now(timezone.utc) - timedelta(hours=1)""",
        {"a": AT + "Z"}, {"a": 1741064767}, {"a": AT}),
    "an epoch in either unit": ("""
        def handle(r): datetime.fromtimestamp(r["t"] / 1000 if r["t"] > 1e11 else r["t"])""",
        {"t": 1741064767000}, {"t": 1741064767}, {"t": 1741064767000000}),
    "a decimal's error is no ValueError": ("""
        def handle(r):
            try: Decimal(r["d"])
            except ValueError: pass""", {"d": "1.5"}, {"d": 2}, {"d": "1,5"}),
}  # fmt: skip


@pytest.mark.parametrize("name", PROGRAMS)
def test_verdicts_follow_the_program(tmp_path, name):
    code, good, *others = PROGRAMS[name]
    consumer = Consumer(tmp_path, code, good)
    assert set(map(consumer.crashes, others)) == {True, False}
    assert consumer.disagreements(others) == []


@pytest.mark.parametrize(("sample", "rejected"), [(1741064767000, {0}), (86_400_000, set())])
def test_seconds_for_milliseconds_are_damage_unless_the_sample_is_as_small(tmp_path, sample, rejected):
    consumer = Consumer(tmp_path, "def handle(r): datetime.fromtimestamp(r['t'] // 1000)", {"t": sample})
    assert consumer.rejected([{"t": 1741064767}, {"t": 1741064767001}]) == rejected


def test_labels_name_the_form(tmp_path):
    consumer = Consumer(tmp_path, model_of("int"), {"v": 1})
    assert "v reads as a whole number" in {constraint.label for constraint in consumer.suite.constraints}


def decisions(tmp_path, line, sample, *batches, suffix="csv"):
    file = tmp_path / f"rows.{suffix}"
    reader = "read_csv(sys.argv[1])" if suffix == "csv" else "read_json(sys.argv[1], lines=True)"
    file.write_text(sample)
    task = Task(name="task", file="task.py", code=f"import sys\nimport pandas as pd\ndf = pd.{reader}\n{line}")
    suite = generate_suite(task, read_sample(file))
    suite = suite.model_copy(update={"constraints": tuple(c for c in suite.constraints if c.origin == "code")})
    found = []
    for batch in batches:
        file.write_text(batch)
        found += [verdict.decision != "reject" for verdict in Validator([suite]).validate(read_table(file))]
    return found


@pytest.mark.parametrize(("option", "passes"), [("", [True, True, False, False]), (", utc=True", [True] * 4)])
def test_pandas_takes_one_offset_for_a_column(tmp_path, option, passes):
    tables = ["at\n" + "".join(f"{AT}{zone}\n" for zone in zones) for zones in
              (["+01:00"] * 9, ["+02:00"] * 2, ["+01:00"], ["+01:00", "+02:00"], ["+02:00", ""])]  # fmt: skip
    assert decisions(tmp_path, f"print(pd.to_datetime(df['at']{option}, format='ISO8601').dt.hour)", *tables) == passes


@pytest.mark.parametrize(("suffix", "row"), [("csv", "{}\n"), ("jsonl", '{{"n": {}}}\n')])
@pytest.mark.parametrize(
    ("call", "passes"),
    [
        ("pd.cut(df['n'], [0, 5, 10])", [False, True, False]),
        ("pd.cut(df['n'], [0, 5, 10], include_lowest=True)", [True, True, False]),
        ("pd.cut(df['n'], [0, 5, 10], right=False)", [True, False, False]),
        ("pd.cut(df['n'], [0, 5, float('inf')])", [False, True, True]),
        ("pd.cut(df['n'], [0, 5, 10], labels=False).fillna(9)", [True, True, True]),
    ],
)
def test_a_value_must_fall_into_a_bin(tmp_path, call, passes, suffix, row):
    tables = ["n\n" * (suffix == "csv") + "".join(map(row.format, own)) for own in (range(1, 10), [0], [10], [11])]
    assert decisions(tmp_path, f"df['bin'] = {call}\nprint(df.groupby('bin').size())", *tables, suffix=suffix) == passes


def test_long_ids_in_a_table_compare_exactly(tmp_path):
    tables = ["a,b\n" + "".join(f"{2**60 + n},{2**60 + n + gap}\n" for n in range(9)) for gap in (9000, 1, 0)]
    assert decisions(tmp_path, "assert (df['a'] != df['b']).all()", *tables) == [True, False]
