"""Lookup files beside a task: what travels, and fragile and robust twins that are judged by running them."""

import json
import runpy
import sys
import textwrap
from types import SimpleNamespace

import pandas as pd
import pytest

from prismadv import Validator
from prismadv.assessment.report.code import find_task
from prismadv.evidence.probing.report import KeyFinding, ProbeReport
from prismadv.evidence.task import Task, load_task
from prismadv.generation import generate_suite
from prismadv.suites.suite import Suite
from prismadv.tables import read_table, table_of_records

CODES = [f"C{n}" for n in range(300)]  # More than the walk unrolls.
FILES = {
    "rates.json": json.dumps(dict.fromkeys(CODES, 7.0625)),
    "data/codes.json": json.dumps(CODES),
    "rows.json": json.dumps([{"code": code, "rate": 7.0625} for code in CODES]),
    "rates.yaml": "rates:\n" + "".join(f"  {code}: {{rate: 7.0625}}\n" for code in CODES),
    "rates.toml": "[rates]\n" + "".join(f"{code} = 7.0625\n" for code in CODES),
    "rates.csv": "code,number,rate\n" + "".join(f"{code},{n},7.0625\n" for n, code in enumerate(CODES)),
}
SAMPLE = [{"code": CODES[n % 3], "number": n % 3, "amount": n + 0.5} for n in range(12)]
CHANGES = [{"code": "C299", "number": 299}, {"code": "new"}, {"number": 300}, {"code": None}]
START = "import csv, json, os, sys, tomllib, yaml\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
RATES = 'RATES = json.loads((HERE / "rates.json").read_text())'
LOOK_UP = 'print(RATES[r["code"]] * r["amount"])'


def consumer(setup=RATES, use=LOOK_UP):
    loop = "for message in KafkaConsumer('t'):\n    r = json.loads(message.value)\n" + textwrap.indent(use, "    ")
    return f"{START}from kafka import KafkaConsumer\n{setup}\n{loop}\n"


def script(body):
    start = f"{START}import pandas as pd\ndf = pd.read_csv(sys.argv[1])\nrates = pd.read_csv(HERE / 'rates.csv')\n"
    return f"{start}{body}\ndf.to_csv(sys.argv[2])\n"


def task_of(folder, code, files=FILES):
    for name, text in {**files, "task.py": code, "pyproject.toml": ""}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return load_task(folder / "task.py")


def table(file, records):
    if file.suffix == ".csv":
        pd.DataFrame(records).to_csv(file, index=False)
    else:
        file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return read_table(file)


def suffers(folder, file, records, monkeypatch):
    """It crashes, loses a row, or gives a result with a gap."""
    messages = [SimpleNamespace(value=json.dumps(record)) for record in records]
    monkeypatch.setitem(sys.modules, "kafka", SimpleNamespace(KafkaConsumer=lambda _: messages))
    monkeypatch.setattr(sys, "argv", ["task.py", str(file), str(folder / "out.csv")])
    monkeypatch.chdir(folder)
    try:
        runpy.run_path(str(folder / "task.py"))
    except (KeyError, TypeError, AttributeError, ValueError):
        return True
    if file.suffix != ".csv":
        return False
    result = pd.read_csv(folder / "out.csv")
    return len(result) < len(records) or bool(result["rate"].isna().any())


FRAGILE = {
    "brackets": consumer(),
    "working folder": consumer('with open("rates.json") as f:\n    RATES = json.load(f)'),
    "a helper": consumer(
        "def load(name):\n    with open(os.path.join(os.path.dirname(__file__), name)) as f:\n"
        '        return json.load(f)\nRATES = load("rates.json")'
    ),
    "get, then arithmetic": consumer(use='print(RATES.get(r["code"]) * r["amount"])'),
    "a set": consumer(
        'with open(HERE / "data" / "codes.json") as f:\n    KNOWN = set(json.load(f))',
        'if r["code"] not in KNOWN:\n    raise ValueError',
    ),
    "records": consumer('RATES = {x["code"]: x["rate"] for x in json.loads((HERE / "rows.json").read_text())}'),
    "yaml": consumer(
        'RATES = yaml.safe_load((HERE / "rates.yaml").read_text())["rates"]', 'print(RATES.get(r["code"])["rate"])'
    ),
    "toml": consumer('with (HERE / "rates.toml").open("rb") as f:\n    RATES = tomllib.load(f)["rates"]'),
    "csv": consumer(
        'RATES = {}\nwith open("rates.csv") as f:\n    for row in csv.DictReader(f):\n'
        '        RATES[int(row["number"])] = float(row["rate"])',
        'print(RATES[r["number"]])',
    ),
    "inner join": script('df = df.merge(rates[["code", "rate"]], on="code")'),
    "left join": script('df = pd.merge(df, rates[["number", "rate"]], on="number", how="left")'),
    "map by index": script('df["rate"] = df["code"].map(rates.set_index("code")["rate"])'),
    "map by dict": script('df["rate"] = df["code"].map(dict(zip(rates["code"], rates["rate"])))'),
    "by label": script(
        'rates = rates.set_index("code")\ndf["rate"] = [rates.loc[r["code"]]["rate"] for _, r in df.iterrows()]'
    ),
    "map by json": script(f'{RATES}\ndf["rate"] = df["code"].map(RATES)'),
}
ROBUST = {
    "a default": consumer(use='print(RATES.get(r["code"], 1) * r["amount"])'),
    "tested first": consumer(use=f'if r["code"] in RATES:\n    {LOOK_UP}'),
    "tested after": consumer(use='rate = RATES.get(r["code"])\nif rate is None:\n    continue\nprint(rate * 2)'),
    "caught": consumer(use=f"try:\n    {LOOK_UP}\nexcept KeyError:\n    pass"),
    "grown": consumer(use=f'RATES.setdefault(r["code"], 1)\n{LOOK_UP}'),
    "a filtered ban": consumer(
        'BANNED = {x["code"] for x in json.loads((HERE / "rows.json").read_text()) if x["rate"] > 9}',
        'if r["code"] in BANNED:\n    raise ValueError',
    ),
    "filled": script('df["rate"] = df["code"].map(rates.set_index("code")["rate"]).fillna(1)'),
}


@pytest.mark.parametrize("name", FRAGILE | ROBUST)
def test_a_batch_is_held_back_exactly_if_the_task_suffers(name, tmp_path, monkeypatch):
    code = (FRAGILE | ROBUST)[name]
    task = Task.model_validate_json(task_of(tmp_path, code).model_dump_json())
    file = tmp_path / ("batch.csv" if "pandas" in code else "batch.jsonl")
    suite = generate_suite(task, table(file, SAMPLE), without=["profile"])
    assert "7.0625" not in suite.model_dump_json()
    harmed = []
    for change in CHANGES:
        records = [SAMPLE[0] | change, *SAMPLE]
        [verdict] = Validator([suite]).validate(table(file, records))
        harmed.append(suffers(tmp_path, file, records, monkeypatch))
        assert (verdict.decision == "reject") == harmed[-1], change
    assert any(harmed) == (name in FRAGILE)
    if name in FRAGILE:
        [lookup] = task.lookups
        assert any(f"{lookup.file} lists the keys" in a.text and a.lines for a in suite.assumptions)


def test_only_lookups_count_towards_the_code_version(tmp_path):
    others = """
with open("day.json") as f:
    for row in json.load(f):
        print(row["a"], [row[name] for name in sys.argv])
rows = json.load(open("day.json"))
for i in range(len(rows)):
    print(rows[i])
LIMIT = json.load(open("limits.json"))["most"]
SEEN = json.load(open("seen.json"))
print(SEEN[sys.argv[1]])
json.dump(SEEN, open("seen.json", "w"))
df = pd.read_csv("day.csv")
print(df[df.a > 0], sys.argv[1] in df.columns, df.a.value_counts().to_dict()[sys.argv[2]])
"""
    files = FILES | dict.fromkeys(["day.json", "day.csv", "limits.json", "seen.json"], "{}")
    plain = task_of(tmp_path, START + others, files)
    assert plain.code_version == Task(name="task", file="task.py", code=START + others).code_version
    assert "lookups" not in plain.model_dump()
    task = task_of(tmp_path, consumer() + others, files)
    assert [lookup.file for lookup in task.lookups] == ["rates.json"]
    assert task_of(tmp_path, task.code, files | {"day.json": "[]"}).code_version == task.code_version
    assert task_of(tmp_path, task.code, files | {"rates.json": "{}"}).code_version != task.code_version


@pytest.mark.parametrize(
    ("name", "text", "note"),
    [
        ("credentials.json", '{"C0": "hunter2"}', "looks like settings or credentials"),
        ("tenants.json", '{"C0": {"api_key": "hunter2"}}', "looks like settings or credentials"),
        ("hosts.json", '{"C0": "postgres://me:hunter2@db/x"}', "looks like settings or credentials"),
        ("big.json", json.dumps({"hunter2": "x" * 2**18}), "--sample NAME=big.json"),
        ("many.json", json.dumps({f"C{n}": 1 for n in range(2001)}), "--sample NAME=many.json"),
        ("broken.json", "{", "does not parse"),
    ],
    ids=lambda value: value[:16],
)
def test_a_lookup_that_is_not_followed_is_said(name, text, note, tmp_path):
    task = task_of(tmp_path, consumer(RATES.replace("rates.json", name)), {name: text})
    suite = generate_suite(task, table(tmp_path / "batch.jsonl", SAMPLE))
    assert "hunter2" not in task.model_dump_json()
    assert any(name in said and note in said for said in suite.notes)


def test_nothing_outside_the_root_travels(tmp_path):
    (tmp_path / "outside.json").write_text("{}")
    (app := tmp_path / "app").mkdir()
    (app / "link.json").symlink_to(tmp_path / "outside.json")
    for path in ("../outside.json", "link.json", str(tmp_path / "outside.json"), ".hidden/rates.json"):
        assert not task_of(app, consumer(RATES.replace("rates.json", path)), {".hidden/rates.json": "{}"}).lookups


def test_what_was_stored_before_lookup_files_counted_is_still_of_this_code(tmp_path):
    task = task_of(tmp_path, consumer())
    released = Task.model_validate(task.model_dump(exclude={"lookups"}))
    stored = Suite(task=task.name, code_version=released.code_version, constraints=())
    assert stored.code_version != task.code_version
    assert find_task(stored, tmp_path, None) == find_task(stored, tmp_path, tmp_path / "task.py") == (task, [])

    assert not task_of(tmp_path, consumer(), {"rates.json": '{"C0": 1}'}).has_version(task.code_version)
    assert not task_of(tmp_path, consumer(use=f"{LOOK_UP}\nprint(1)")).has_version(stored.code_version)


def test_keys_that_were_probed_before_lookup_files_counted_still_give_checks(tmp_path):
    task = task_of(tmp_path, consumer())
    released = Task.model_validate(task.model_dump(exclude={"lookups"}))
    samples = dict.fromkeys(["sales", "shops"], table_of_records(SAMPLE))
    key = KeyFinding(fault="unmatched", columns=["code"], reference="shops", reference_columns=["code"], effect="crash")

    def probed(version):
        suite = generate_suite(task, samples, {"sales": ProbeReport(code_version=version, keys=[key])})
        return [check.label for check in suite.constraints if check.origin == "probe"]

    assert released.code_version != task.code_version
    assert probed(released.code_version) == probed(task.code_version) == ["code is found in shops"]
    assert probed("another") == []


@pytest.mark.parametrize(
    ("key", "left_out"),
    [
        ("sk_live_" + "a1" * 12, "private"),
        ("ghp_" + "a1" * 18, "private"),
        ("xoxb-" + "12-" * 8, "private"),
        ("desk-LAMP-0123456789-black", None),
        ("sk-bratislava-old-town", None),
    ],
)
def test_a_file_that_is_keyed_by_tokens_stays_where_it_is(tmp_path, key, left_out):
    task = task_of(tmp_path, consumer(), {"rates.json": json.dumps({key: 1})})
    assert [lookup.left_out for lookup in task.lookups] == [left_out]
    assert (key in task.model_dump_json()) == (left_out is None)
