import pytest

from prismadv.evidence.task import load_task

CODE = 'db.execute("INSERT INTO users VALUES (?)")'
USERS = "CREATE TABLE users (id int);"

# A file, and what is taken of it.
FILES = {
    "rows and accounts": (f"CREATE USER b PASSWORD 'x';\n{USERS}\nINSERT INTO users VALUES (1);", f"\n{USERS}"),
    "other tables": (f"CREATE TABLE pay (id int);\nALTER TABLE pay ADD x int;\n{USERS}", f"\n\n{USERS}"),
    "comments": (
        "-- it's\nCREATE TABLE users ( -- key;\nid int /* a\nb */);",
        "\nCREATE TABLE users (\nid int\n    );",
    ),
    "a definition in a text": ("INSERT INTO log VALUES ('CREATE TABLE users (x)', $$ALTER TABLE users y$$);", None),
    "a semicolon in a text": ("ALTER TABLE users ADD a text DEFAULT ';';",) * 2,
    "copied rows": (f"COPY pay FROM stdin;\nO'Neil\tALTER TABLE users x\n\\.\n{USERS}", f"\n\n\n{USERS}"),
    "escapes": (f"INSERT INTO `pay` VALUES ('O\\'Neil');\n{USERS}\nINSERT INTO pay VALUES ('x');", f"\n{USERS}"),
    "no escapes": (f"INSERT INTO pay VALUES ('C:\\');\n{USERS}", f"\n{USERS}"),
    "no semicolons": (
        "CREATE TABLE users (id int)\nGO\nALTER TABLE users ADD a int\nCREATE LOGIN b WITH PASSWORD = 'x'",
        f"{USERS}\n\nALTER TABLE users ADD a int;",
    ),
    "options": ("CREATE TABLE users (id int) WITH ('password' = 'x');", USERS),
    "strict": ("CREATE TABLE users (id int) STRICT;",) * 2,
    "rows in a definition": ("CREATE TABLE \"users\" AS VALUES (1, 'x');", 'CREATE TABLE "users";'),
    "a block": ("DO $$ BEGIN\nALTER TABLE users ADD a int;\nCREATE ROLE b;\nEND $$;", "\nALTER TABLE users ADD a int;"),
    "an undoing part": (f"{USERS}\n-- +goose Down\nALTER TABLE users DROP id;", USERS),
    "an unused type": ("CREATE TYPE mood AS ENUM ('a'); CREATE USER b PASSWORD 'x';", None),
}


def taken(file):
    return {module.file: module.code for module in load_task(file).modules}


@pytest.mark.parametrize(("sql", "expected"), FILES.values(), ids=FILES)
def test_only_the_definitions_are_taken_and_keep_their_lines(tree, sql, expected):
    assert taken(tree({"a/c.py": CODE, "hr/dump.sql": sql, ".git/HEAD": ""})).get("hr/dump.sql") == expected


def test_a_type_is_taken_if_a_column_has_it(tree):
    used = "CREATE TYPE mood AS ENUM ('a');\nALTER TYPE mood ADD VALUE 'b';"
    types = f"{used}\nCREATE TYPE rank AS ENUM ('c');"
    file = tree({"c.py": CODE, "types.sql": types, "users.sql": "CREATE TABLE users (id int, rank public.mood);"})
    assert taken(file)["types.sql"] == used


def test_a_file_that_the_code_names_is_taken_whole(tree):
    sql = f"{USERS}\nSELECT 1;"
    assert taken(tree({"c.py": f"{CODE}\nopen('init.sql')", "init.sql": sql})) == {"init.sql": sql}


def test_without_a_repository_another_projects_definitions_stay(tree):
    files = {"a/c.py": CODE, "a/Pipfile": "", "compose.yml": "", "db/x.sql": USERS, "b/x.sql": USERS, "b/Pipfile": ""}
    assert taken(tree(files)).keys() == {"db/x.sql"}
