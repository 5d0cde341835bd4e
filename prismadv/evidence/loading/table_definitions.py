"""The definitions of the tables which a task uses, out of `.sql` files that its code never names."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from prismadv.evidence.loading.bounds import REPOSITORY_MARKERS, TOP_MARKERS, is_marked
from prismadv.evidence.loading.disk import Disk

_MAX_FOLDERS = 5_000
_MAX_FILES = 300
_NOT_SEARCHED = {"test", "tests", "fixtures", "node_modules", "site-packages", "venv", "__pycache__"}

TABLE_NAME = r"""(?:[\w{}"`\[\]]+\.)*["`\[]?(\w+)"""
DEFINITION = re.compile(
    rf"(?i)\b(create|alter)\s+(?:(?:or\s+replace|temp|temporary|unlogged)\s+)*(table|type)\s+"
    rf"(?:if\s+(?:not\s+)?exists\s+)?(?:only\s+)?{TABLE_NAME}"
)
UNDOING_PART = re.compile(r"(?is)--\s*(\+goose\s+|\+?migrate[: ]\s*)down\b.*")
_UNDOING_FILE = re.compile(r"(?i)(^|[/._-])(down|rollback|revert|undo)[/._-]|(^|/)U\d[\d._]*__")
_IN_SQL = re.compile(rf"\b(?:(?i:into|update|delete\s+from)|FROM)\s+{TABLE_NAME}")
# As in `__tablename__ = "x"`, `Table("x", …)` and `TABLE = getenv("TABLE", "x")`.
_IN_CODE = re.compile(r"(?i)table\w{0,40}[ \t]*[:=(]\s{0,40}([^\n]{0,200})")
_COLUMN_TYPE = re.compile(rf"""[\w"`\]]\s+(?={TABLE_NAME})""")

# sqlglot's tokenizer needs the dialect, and gives up on the rows in a dump.
_REMARK = r"--[^\n]*|/\*.*?(?:\*/|\Z)|^copy\b[^;]{0,5000}\bstdin\b.*?(?:^\\\.|\Z)"
_ESCAPED = r"'(?:\\.|[^'])*+'?"
_STANDARD_TEXTS = re.compile(
    rf"(?ims)(?P<remark>{_REMARK})|(?P<code>\bdo\s+(?P<block>\$\w*\$)(?P<body>.*?)(?:(?P=block)|\Z))"
    rf"""|\be{_ESCAPED}|'[^']*'?|"[^"]*"?|(?<!\w)(?P<tag>\$\w*\$).*?(?:(?P=tag)|\Z)"""
)
_MYSQL_TEXTS = re.compile(rf"""(?ims)(?P<remark>{_REMARK}|#[^\n]*)|{_ESCAPED}|"(?:\\.|[^"])*+"?|`[^`]*`?""")
_IS_MYSQL = re.compile(r"(?im)\b(?:table|into|exists)\s+`|\bengine\s*=|\bauto_increment\b|^#")
# Some servers need no semicolon between statements.
_BRACKET_OR_END = re.compile(
    r"(?im)[();]|^[ \t]*(?:go|end|use|print|declare|exec|execute|copy|merge|select|update)\b|"
    r"\b(?:create|grant|insert|alter\s+(?:table|type|user|role|login|database))\s"
)


class _Statement(NamedTuple):
    kind: str
    name: str
    line: int  # From 0.
    text: str


def table_definitions(highest: Disk, root: Path, codes: Iterable[str], room: int) -> dict[Path, str]:
    """All of them or none, since a later one may loosen an earlier. Each stays on its line, and the rest is blank."""
    tables = {name.lower() for code in codes for name in _tables_named(code)}
    if not tables:
        return {}
    disk = Disk(_top(highest.root, root), replace(highest.bounds, project=None))
    found = {file: list(_statements(disk.text(file))) for file in _sql_files(disk)}
    wanted = {("table", name) for name in tables}
    own = [one.text for statements in found.values() for one in statements if (one.kind, one.name) in wanted]
    wanted |= {("type", name.lower()) for text in own for name in _COLUMN_TYPE.findall(text)}
    texts = {
        disk.root / file: text
        for file, statements in found.items()
        if (text := _on_their_lines(one for one in statements if (one.kind, one.name) in wanted))
    }
    return texts if len(texts) <= _MAX_FILES and sum(len(text.encode()) for text in texts.values()) <= room else {}


def _tables_named(code: str) -> Iterator[str]:
    yield from _IN_SQL.findall(code)
    for rest in _IN_CODE.findall(code):
        yield from re.findall(r"""['"](?:\w+\.)?(\w+)['"]""", rest)[:2]


def _statements(sql: str) -> Iterator[_Statement]:
    if not DEFINITION.search(sql):
        return
    sql = UNDOING_PART.sub("", sql)
    texts = _MYSQL_TEXTS if _IS_MYSQL.search(sql) else _STANDARD_TEXTS
    sql, outline = _without_remarks(sql, texts), _without_remarks(sql, texts, hides_texts=True)
    line = counted = end = 0
    while found := DEFINITION.search(outline, end):
        verb, kind, name = map(str.lower, found.groups())
        start = found.start()
        columns_end, end = _ends(outline, found.end())
        text = sql[start:end].rstrip()
        if (verb, kind) == ("create", "table"):
            # What follows the columns may be rows, or a connector's password. Only `STRICT` bears on the values.
            before = outline[found.end() : columns_end].partition("(")[0]
            if not columns_end or re.search(r"(?i)\b(as|with|options|engine|using|like|of)\b", before):
                columns_end = found.end() + outline.startswith(('"', "`", "]"), found.end())
            text = sql[start:columns_end] + " STRICT" * bool(re.search(r"(?i)\bstrict\b", outline[columns_end:end]))
        line, counted = line + sql.count("\n", counted, start), start
        yield _Statement(kind, name, line, f"{text};")


def _without_remarks(sql: str, texts: re.Pattern[str], hides_texts: bool = False) -> str:
    """With comments and a dump's rows blanked. No position changes."""

    def blanked(found: re.Match[str]) -> str:
        if found.lastgroup == "code":
            body = _without_remarks(found["body"], _MYSQL_TEXTS, hides_texts)
            return sql[found.start() : found.start("body")] + body + sql[found.end("body") : found.end()]
        if found["remark"]:
            return re.sub(r"[^\n]", " ", found[0])
        return "_" * len(found[0]) if hides_texts and not re.fullmatch(r"""["`]\w+["`]""", found[0]) else found[0]

    return texts.sub(blanked, sql)


def _ends(outline: str, position: int) -> tuple[int, int]:
    """Where a statement's first brackets close, or 0, and where it ends."""
    depth = closed = 0
    for found in _BRACKET_OR_END.finditer(outline, position):
        if found[0] in ("(", ")"):
            depth += 1 if found[0] == "(" else -1
            closed = closed or (found.end() if depth == 0 else 0)
        elif found[0] == ";" or depth <= 0:
            return closed, found.start()
    return closed, len(outline)


def _on_their_lines(statements: Iterable[_Statement]) -> str:
    parts, line = [], 0
    for statement in statements:
        parts.append("\n" * (statement.line - line) + re.sub(r"(?m)(?<![ \t])[ \t]+$", "", statement.text))
        line = statement.line + statement.text.count("\n")
    return "".join(parts)


def _top(highest: Path, root: Path) -> Path:
    """Without a sign that a folder above is the application's, its neighbours may be other applications."""
    folders = [folder for folder in (root, *root.parents) if folder.is_relative_to(highest)]
    tried = product((REPOSITORY_MARKERS, TOP_MARKERS), folders)
    return next((folder for markers, folder in tried if is_marked(folder, markers)), root)


def _sql_files(disk: Disk) -> Iterator[str]:
    for parent, folders, names in islice(os.walk(disk.root), _MAX_FOLDERS):
        folders[:] = sorted(
            name for name in folders if name not in _NOT_SEARCHED and disk.has(f"{disk.path_of(Path(parent, name))}/")
        )
        files = (disk.path_of(Path(parent, name)) for name in sorted(names) if name.endswith(".sql"))
        yield from (file for file in files if disk.has(file) and not _UNDOING_FILE.search(file))
