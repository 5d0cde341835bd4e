"""Records that go into a database. Consumers on SQLite are really run; the others' facts were taken from servers."""

import json
import runpy
import sqlite3
import sys
import textwrap
from types import SimpleNamespace

import pytest

from prismadv import Validator
from prismadv.evidence.task import load_task
from prismadv.generation import generate_suite
from prismadv.tables import read_sample

ABSENT = object()
LOANS = [
    {"id": n, "shelf": ["art", "law"][n % 2], "days": 3 + n, "fee": n + 0.5, "due": f"2024-03-{n + 10}", "tags": ["a"]}
    for n in range(1, 9)
]
LOOP = """
import json
from kafka import KafkaConsumer
{setup}
for message in KafkaConsumer("loans", value_deserializer=json.loads):
    loan = message.value
{body}
"""


def changed(**values):
    return [{key: value for key, value in (LOANS[0] | values).items() if value is not ABSENT}, *LOANS[1:]]


def gate(folder, setup, body, files=()):
    """Whether a batch is held back."""
    for name, text in dict(files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    code = LOOP.format(setup=textwrap.dedent(setup), body=textwrap.indent(textwrap.dedent(body), "    "))
    (folder / "task.py").write_text(code)

    def table(records):
        (folder / "batch.jsonl").write_text("\n".join(map(json.dumps, records)))
        return read_sample(folder / "batch.jsonl")

    validator = Validator([generate_suite(load_task(folder / "task.py"), table(LOANS))])
    return lambda records: validator.validate(table(records))[0].decision == "reject"


def crashes(folder, monkeypatch, records):
    messages = [SimpleNamespace(value=record) for record in records]
    monkeypatch.setitem(sys.modules, "kafka", SimpleNamespace(KafkaConsumer=lambda *_, **__: messages))
    opened = sqlite3.connect(":memory:")
    try:
        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", lambda _: opened)
            runpy.run_path(str(folder / "task.py"))
    except (sqlite3.Error, OverflowError, KeyError, TypeError, AttributeError):
        return True
    finally:
        opened.close()
    return False


SQLITE = """
import sqlite3
db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE loans (id INTEGER PRIMARY KEY, shelf VARCHAR(3) NOT NULL, days INT CHECK (days > 0))")
db.execute("CREATE TABLE fees (days INT, fee REAL) STRICT")
db.execute("CREATE TABLE notes (note)")
NAMED = "INSERT INTO loans VALUES (:id, :shelf, :days)"
PERCENT = "INSERT INTO notes VALUES ('%s'), (%s)"
"""
ROW = '(loan["id"], loan["shelf"], loan["days"])'
CHANGES = [
    *({"id": value} for value in (None, 2, "x", "77", 1.5, 2**70)),
    *({"shelf": value} for value in (None, ABSENT, "King's", "a long name", 7, {"a": 1})),
    *({"days": value} for value in (None, ABSENT, 0, "12", "soon", 2.5, [1, 2], True)),
    *({"tags": value} for value in ([], [{"a": 1}], [None], None)),
]


@pytest.mark.parametrize(
    "body",
    [
        f'db.execute("INSERT INTO loans VALUES (?, ?, ?)", {ROW})',
        f'db.execute("INSERT INTO loans VALUES (?, ?, ?) ON CONFLICT DO NOTHING", {ROW})',
        f'db.execute("REPLACE INTO loans VALUES (?, ?, ?)", {ROW})',
        'db.execute("INSERT OR IGNORE INTO loans (shelf, days) VALUES (?, ?)", [loan["shelf"], loan.get("days")])',
        "db.execute(NAMED, loan)",
        'db.execute(NAMED, {**loan, "shelf": loan.get("shelf") or "new"})',
        'db.execute("INSERT INTO fees VALUES (?, ?)", (loan["days"], loan["fee"]))',
        'db.executemany("INSERT INTO notes VALUES (?)", [(tag,) for tag in loan["tags"]])',
        'db.execute("INSERT INTO notes VALUES (?)", (json.dumps(loan["tags"]),))',
        'db.execute("SELECT * FROM loans WHERE days = ?", (loan["days"],)).fetchone()',
        """
        if db.execute("SELECT 1 FROM notes WHERE note = ?", (loan["id"],)).fetchone():
            continue
        db.execute("INSERT INTO notes VALUES (?)", (loan["days"],))
        """,
        """db.execute("INSERT INTO notes VALUES ('" + loan["shelf"] + "')")""",
        """db.execute("INSERT INTO notes VALUES ('" + loan["shelf"].replace("'", "''") + "')")""",
        """db.execute(f"INSERT INTO notes VALUES ('at {loan['shelf']}'), ({loan['days']})")""",
        """db.execute(PERCENT % (loan["shelf"], loan["days"]))""",
        """db.execute("INSERT INTO notes VALUES ('{shelf}'), ({days})".format(**loan))""",
        """db.execute("INSERT INTO {} VALUES (?)".format("notes"), (loan["days"],))""",
    ],
)
def test_a_batch_is_held_back_exactly_where_sqlite_fails(tmp_path, monkeypatch, body):
    holds_back = gate(tmp_path, SQLITE, body)
    failing = [change for change in CHANGES if crashes(tmp_path, monkeypatch, changed(**change))]
    assert [change for change in CHANGES if holds_back(changed(**change))] == failing


@pytest.mark.parametrize(
    "table",
    [
        "(id INT PRIMARY KEY NOT NULL)",
        "(id int primary key)",
        "(id INT4 PRIMARY KEY NOT NULL)",
        "(id INTEGER(10) PRIMARY KEY NOT NULL)",
        "(id INTEGER PRIMARY KEY DESC NOT NULL)",
        "(id INTEGER PRIMARY KEY NOT NULL)",
        "(id INT NOT NULL, PRIMARY KEY (id))",
        "(id INTEGER NOT NULL, PRIMARY KEY (id))",
        "(id INTEGER PRIMARY KEY) WITHOUT ROWID",
        "(id TEXT PRIMARY KEY) WITHOUT ROWID",
        "(id INT PRIMARY KEY) STRICT",
        "(id INTEGER PRIMARY KEY) STRICT",
        "(id TEXT CHECK (id != 'an int'))",
    ],
)
def test_only_the_row_id_of_sqlite_is_made_up_and_held_to_its_type(tmp_path, monkeypatch, table):
    setup = f'import sqlite3\ndb = sqlite3.connect(":memory:")\ndb.execute("CREATE TABLE loans {table}")'
    holds_back = gate(tmp_path, setup, 'db.execute("INSERT INTO loans VALUES (?)", (loan["id"],))')
    batches = [changed(id=value) for value in (None, 2, "an int", 2**40)]
    assert list(map(holds_back, batches)) == [crashes(tmp_path, monkeypatch, batch) for batch in batches]


SCHEMA = """CREATE TABLE loans (
    id BIGINT PRIMARY KEY, shelf VARCHAR(3) NOT NULL, days SMALLINT, fee NUMERIC(5, 2), due TIMESTAMP
);"""
INTO = "INSERT INTO loans (shelf, days, fee)"
VALUES = 'loan["shelf"], loan["days"], loan["fee"]'
NAMED = f"{INTO} VALUES (:shelf, :days, :fee)"
PSYCOPG = "import psycopg2\nfrom psycopg2.extras import *\nimport psycopg2.extras as extras\ndb = psycopg2.connect()"
ALCHEMY = "from sqlalchemy import create_engine, text\ndb = create_engine('postgresql://db/loans').connect()"
ASYNCPG = "import asyncpg\ndb = asyncpg.connect()"


@pytest.mark.parametrize(
    ("setup", "body"),
    [
        (PSYCOPG, f'db.cursor().execute("{INTO} VALUES (%s, %s, %s)", ({VALUES}))'),
        (PSYCOPG, f'db.cursor().execute("{INTO} VALUES (%(shelf)s, %(days)s, %(fee)s)", loan)'),
        (PSYCOPG, f'extras.execute_values(db.cursor(), "{INTO} VALUES %s", [({VALUES})])'),
        (PSYCOPG, f'extras.execute_batch(db.cursor(), "{INTO} VALUES (%s, %s, %s)", [({VALUES})])'),
        (PSYCOPG, f'db.cursor().execute("UPDATE loans SET shelf = %s, days = %s, fee = %s", ({VALUES}))'),
        (ASYNCPG, f'db.execute("{INTO} VALUES ($1, $2, $3)", {VALUES})'),
        (ASYNCPG, f'db.prepare("{INTO} VALUES ($1, $2, $3)").fetch({VALUES})'),
        (ASYNCPG, f'db.executemany("{INTO} VALUES ($1, $2, $3)", [({VALUES})])'),
        (ASYNCPG, f'db.copy_records_to_table("loans", records=[({VALUES})], columns=["shelf", "days", "fee"])'),
        ("import pymysql\ndb = pymysql.connect()", f'db.cursor().execute("{INTO} VALUES (%s, %s, %s)", ({VALUES}))'),
        ("import pyodbc\ndb = pyodbc.connect()", f'db.cursor().execute("{INTO} VALUES (?, ?, ?)", {VALUES})'),
        (ALCHEMY, f'db.execute(text("{NAMED}"), loan)'),
        (ALCHEMY, f'db.execute(text("{NAMED}"), [loan])'),
        (ALCHEMY, f'db.execute(text("{NAMED}").bindparams(shelf=loan["shelf"], days=loan["days"], fee=loan["fee"]))'),
    ],
)
def test_each_way_in_meets_the_columns_of_a_schema_file(tmp_path, setup, body):
    holds_back = gate(tmp_path, setup, body, {"db/init.sql": SCHEMA})
    harmful = [{"shelf": None}, {"shelf": "arts"}, {"days": 40_000}, {"days": "soon"}, {"days": {}}, {"fee": 1000}]
    harmless = [{"shelf": "é's"}, {"days": None}, {"days": -32_768}, {"fee": 999.99}, {"fee": "2.5"}, {"id": 2}]
    assert [change for change in harmful + harmless if holds_back(changed(**change))] == harmful


@pytest.mark.parametrize(
    ("setup", "statement", "change", "held"),
    [
        (PSYCOPG, '"INSERT INTO loans (days) VALUES (%s)", [loan["days"]]', {"days": "12"}, False),
        (ASYNCPG, '"INSERT INTO loans (days) VALUES ($1)", loan["days"]', {"days": "12"}, True),
        (ASYNCPG, '"INSERT INTO other (shelf) VALUES ($1)", loan["shelf"]', {"shelf": 7}, True),
        (PSYCOPG, '"INSERT INTO other (shelf) VALUES (%s)", [loan["shelf"]]', {"shelf": 7}, False),
        (PSYCOPG, '"INSERT INTO other (shelf) VALUES (%s)", [loan["shelf"]]', {"shelf": "a\0"}, True),
        (PSYCOPG, '"INSERT INTO other (shelf) VALUES (%s)", [extras.Json(loan["shelf"])]', {"shelf": {}}, False),
        (PSYCOPG, '"INSERT INTO loans (due) VALUES (%s)", [loan["due"]]', {"due": "2024-02-30"}, True),
        (PSYCOPG, '"INSERT INTO loans (due) VALUES (%s)", [loan["due"]]', {"due": "4 March 2024"}, False),
        (PSYCOPG, '"SELECT 1 FROM loans WHERE days = %s", [loan["days"]]', {"days": "soon"}, True),
        (PSYCOPG, '"SELECT 1 FROM loans WHERE days = %s", [loan["days"]]', {"days": 40_000}, False),
        (PSYCOPG, '"SELECT 1 FROM loans WHERE shelf = %s", [loan["shelf"]]', {"shelf": None}, False),
        (PSYCOPG, '"INSERT INTO other VALUES (%s::date)", [loan["due"]]', {"due": "soon"}, True),
        (
            f"{PSYCOPG}\npsycopg2.extensions.register_adapter(dict, extras.Json)",
            '"INSERT INTO other (shelf) VALUES (%s)", [loan["shelf"]]',
            {"shelf": {}},
            False,
        ),
    ],
)
def test_drivers_and_places_differ(tmp_path, setup, statement, change, held):
    assert gate(tmp_path, setup, f"db.execute({statement})", {"init.sql": SCHEMA})(changed(**change)) == held


@pytest.mark.parametrize(
    ("files", "held"),
    [
        ({}, [True, True]),
        ({"m/V2__wider.sql": "ALTER TABLE loans ALTER COLUMN shelf TYPE TEXT;"}, [False, True]),
        ({"m/V2__null.sql": "ALTER TABLE public.loans ALTER shelf DROP NOT NULL;"}, [True, False]),
        ({"m/V2__both.sql": "ALTER TABLE loans MODIFY shelf VARCHAR(9);"}, [False, False]),
        ({"m/V2__odd.sql": "ALTER TABLE loans CHANGE COLUMN shelf shelf VARCHAR(9) FIRST;"}, [False, False]),
        ({"m/V2__more.sql": "ALTER TABLE loans ADD COLUMN note TEXT; ALTER TABLE loans OWNER TO app;"}, [True, True]),
        ({"old.sql": "CREATE TABLE loans (shelf VARCHAR(9) NOT NULL);"}, [False, True]),
        ({"m/2.down.sql": "ALTER TABLE loans DROP COLUMN shelf;"}, [True, True]),
        (
            {
                "m/V9__a.sql": "ALTER TABLE loans ALTER shelf TYPE VARCHAR(3);",
                "m/V10__b.sql": "ALTER TABLE loans ALTER shelf TYPE VARCHAR(9);",
            },
            [False, True],
        ),
    ],
)
def test_later_and_rival_definitions_count(tmp_path, files, held):
    body = 'db.execute("INSERT INTO loans (shelf) VALUES (%s)", [loan["shelf"]])'
    holds_back = gate(tmp_path, PSYCOPG, body, {"m/V1__loans.sql": SCHEMA, **files})
    assert [holds_back(changed(shelf=value)) for value in ("arts", None)] == held


def test_a_definition_counts_though_the_walk_never_runs_it(tmp_path):
    setup = f"{PSYCOPG}\nimport store\n"
    module = f'PUT = "INSERT INTO loans (shelf) VALUES (%s)"\ndef migrate(db):\n    db.execute("""{SCHEMA}""")'
    holds_back = gate(tmp_path, setup, 'db.execute(store.PUT, [loan["shelf"]])', {"store.py": module})
    assert [holds_back(changed(shelf=value)) for value in ("arts", "map")] == [True, False]


def application(folder, marker):
    for name in ("shop/consumer", "shop/db", "shop/tests", "other"):
        (folder / name).mkdir(parents=True)
    if marker:
        (folder / "shop" / marker).touch()
    for name in ("shop/db/init.sql", "shop/tests/init.sql", "other/init.sql"):
        (folder / name).write_text(SCHEMA)
    (folder / "shop/db/users.sql").write_text("CREATE TABLE users (id INT);")
    (folder / "shop/db/link.sql").symlink_to(folder / "other/init.sql")
    (folder / "shop/consumer/main.py").write_text('db.execute("INSERT INTO loans VALUES (1)")')
    return folder / "shop/consumer/main.py"


@pytest.mark.parametrize(("marker", "files"), [(".git", ["db/init.sql"]), ("compose.yml", ["db/init.sql"]), ("", [])])
def test_only_the_applications_own_definitions_are_taken(tmp_path, marker, files):
    main = application(tmp_path, marker)
    assert [module.file for module in load_task(main).modules] == files
    assert load_task(main, root=main.parent).modules == ()


def test_a_schema_file_counts_in_the_code_version(tmp_path):
    main = application(tmp_path, ".git")
    before = load_task(main).code_version
    (tmp_path / "shop/db/init.sql").write_text(SCHEMA.replace("(3)", "(9)"))
    assert load_task(main).code_version != before
