"""The data files that code reads by a constant path and looks keys up in.

The code version depends on the answer, so it comes from the code's text alone: no sample and no analysis has a say.
"""

import ast
import posixpath
import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping
from dataclasses import dataclass, replace

from prismadv.evidence.loading.disk import parsed

DATA_FILE = re.compile(r"\.(json|csv|tsv|ya?ml|toml)\b")
ROOT = "/<root>"  # What `__file__` starts with.

_MAGIC = re.compile(r"(?m)^[%!].*")  # A notebook has these.
_MAX_DEPTH = 4
_MAX_STEPS = 300_000
_TABLE_READERS = {"read_csv", "read_table", "read_json", "scan_csv"}
_WRITERS = {"write_text", "write_bytes", "to_csv", "to_json", "write_csv", "write_json"}
_SAME_PATH = {"Path", "PurePath", "str", "abspath", "realpath", "normpath", "resolve", "absolute", "fspath"}
_COLLECTORS = {"dict", "set", "frozenset", "list", "tuple", "sorted", "to_dict", "tolist", "to_list"}
_KEEPERS = {
    *_COLLECTORS, "load", "loads", "safe_load", "full_load", "read", "decode", "DictReader", "reader", "DataFrame",
    "zip", "keys", "copy", "set_index", "rename", "astype", "unique", "dropna", "drop_duplicates", "select", "lazy",
    "collect",
}  # fmt: skip
_GROWERS = {"add", "append", "extend", "update", "setdefault"}


@dataclass(frozen=True)
class _Held:
    """What is known of a value: the text that it is, or the files that it comes from."""

    text: str | None = None
    files: frozenset[tuple[str, str]] = frozenset()  # Each as the file of code that reads it, and its path there.
    is_table: bool = False  # Then brackets pick rows and columns.
    is_part: bool = False  # One of its records, or something computed from it: a batch is used in that way too.


_NOTHING = _Held()
_Names = MutableMapping[str, _Held]


def looked_up_files(sources: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each as the file of code that reads it, and its path. One that the code writes or adds to is state, no lookup."""
    if not any(map(DATA_FILE.search, sources.values())):
        return []
    trees = {file: tree for file, code in sources.items() if (tree := parsed(code) or parsed(_MAGIC.sub("", code)))}
    reader = _Reader(trees)
    try:
        for _ in range(2):  # A name may be used above the line that fills it.
            for reader.file, tree in trees.items():
                reader.visit(tree, reader.shared)
    except RecursionError:
        return []
    return sorted(use for use in reader.used if posixpath.basename(use[1]) not in reader.changed)


def _together(values: Iterable[_Held]) -> _Held:
    held = [value for value in values if value.files]
    files = frozenset().union(*(value.files for value in held))
    return _Held(None, files, any(value.is_table for value in held), any(value.is_part for value in held))


class _Reader:
    """Globals, attributes and functions go by their bare names, whichever module or class has them."""

    def __init__(self, trees: Mapping[str, ast.Module]) -> None:
        self.file = ""
        self.shared: dict[str, _Held] = {}
        self.used: set[tuple[str, str]] = set()
        self.changed: set[str] = set()
        self._running: list[ast.AST] = []
        self._steps = 0
        self._functions: dict[str, tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]] = {}
        for file, tree in trees.items():
            for node in ast.walk(tree):
                if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                    self._functions[node.name] = (file, node)
                for own in node.body if isinstance(node, ast.ClassDef) else ():
                    if isinstance(node, ast.ClassDef) and isinstance(own, ast.FunctionDef) and own.name == "__init__":
                        self._functions[node.name] = (file, own)

    def visit(self, node: ast.AST, names: _Names) -> _Held:
        self._steps += 1
        match node:
            case ast.Constant(value=str(text)):
                return _Held(text)
            case ast.Name():
                return _Held(f"{ROOT}/{self.file}") if node.id == "__file__" else names.get(node.id, _NOTHING)
            case ast.Attribute():
                owner = self.visit(node.value, names)
                if node.attr == "parent" and owner.text is not None:
                    return _Held(posixpath.dirname(owner.text))
                if owner.files:
                    return replace(owner, is_part=owner.is_part or node.attr in ("columns", "dtypes", "shape"))
                return self.shared.get(f".{node.attr}") or self.shared.get(node.attr, _NOTHING)
            case ast.Subscript(value=ast.Attribute(attr="parents", value=path), slice=ast.Constant(value=int(up))):
                start = self.visit(path, names).text
                return _NOTHING if start is None else _Held(posixpath.normpath(start + "/.." * min(up + 1, 50)))
            case ast.Subscript():
                owner = self.visit(node.value, names)
                by_a_field = getattr(node.value, "attr", "") in ("loc", "at") and isinstance(node.slice, ast.Subscript)
                looked_in = replace(owner, is_table=owner.is_table and not by_a_field)
                self._look_up(looked_in, node.slice, self.visit(node.slice, names))
                return _together([owner])
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[collection]):
                owner = self.visit(collection, names)
                asks_for_a_column = owner.is_table and isinstance(collection, ast.Name)
                self._look_up(replace(owner, is_table=asks_for_a_column), node.left, self.visit(node.left, names))
                return _NOTHING
            case ast.BinOp(op=ast.Div() | ast.Add()):
                sides = [self.visit(node.left, names), self.visit(node.right, names)]
                return _path(sides, as_folders=isinstance(node.op, ast.Div))
            case ast.JoinedStr():
                parts = (part.value if isinstance(part, ast.FormattedValue) else part for part in node.values)
                return _path([self.visit(part, names) for part in parts], as_folders=False)
            case ast.Call():
                return self._call(node, names)
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                held = self.visit(value, names)
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._bind(target, held, names)
            case ast.withitem(optional_vars=ast.expr() as target):
                self._bind(target, self.visit(node.context_expr, names), names)
            case ast.For() | ast.AsyncFor() | ast.comprehension():
                counts = isinstance(node.iter, ast.Call) and getattr(node.iter.func, "id", "") == "range"
                item = _Held("") if counts else _Held(None, self.visit(node.iter, names).files, is_part=True)
                self._bind(node.target, item, names)
                for inner in node.ifs if isinstance(node, ast.comprehension) else [*node.body, *node.orelse]:
                    self.visit(inner, names)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                own = ChainMap({}, names)
                for generator in node.generators:
                    self.visit(generator, own)
                if isinstance(node, ast.DictComp):
                    self.visit(node.value, own)
                return _Held(None, self.visit(node.key if isinstance(node, ast.DictComp) else node.elt, own).files)
            case ast.Return(value=ast.expr() as value):
                if (held := self.visit(value, names)) != _NOTHING:
                    names["<result>"] = held
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._run(self.file, node, [], {})
            case _:
                return _together([self.visit(child, names) for child in ast.iter_child_nodes(node)])
        return _NOTHING

    def _look_up(self, owner: _Held, key: ast.expr, held: _Held) -> None:
        is_fixed = held.text is not None or isinstance(key, ast.Constant | ast.Slice | ast.UnaryOp)
        if not (owner.is_table or owner.is_part or is_fixed):
            self.used |= owner.files - held.files

    def _bind(self, target: ast.expr, value: _Held, names: _Names) -> None:
        match target:
            case ast.Name():
                names[target.id] = value
            case ast.Attribute() if value != _NOTHING:
                self.shared[f".{target.attr}"] = value
            case ast.Tuple() | ast.List():
                for part in target.elts:
                    self._bind(part, _together([value]), names)
            case ast.Subscript():
                self._grow(target.value, self.visit(target.slice, names), names)

    def _grow(self, collection: ast.expr, key: _Held, names: _Names) -> None:
        owner = self.visit(collection, names)
        if key.files and not owner.files and isinstance(collection, ast.Name | ast.Attribute):
            is_local = isinstance(names, ChainMap) and getattr(collection, "id", "") in names.maps[0]
            self._bind(collection, _Held(None, key.files), names if is_local else self.shared)
        elif not (key.files or owner.is_table or owner.is_part):
            self.changed |= {posixpath.basename(path) for _, path in owner.files}

    def _call(self, node: ast.Call, names: _Names) -> _Held:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        owner = self.visit(node.func.value, names) if isinstance(node.func, ast.Attribute) else _NOTHING
        args = [self.visit(arg, names) for arg in node.args]
        named = {keyword.arg or "": self.visit(keyword.value, names) for keyword in node.keywords}
        given = args if owner.text is None else [owner, *args]
        first = given[0] if given else _NOTHING
        if name in ("open", "read_text", "read_bytes", *_TABLE_READERS, *_WRITERS) and first.text is not None:
            mode = (named.get("mode") or (given[1:] or [_NOTHING])[0]).text if name == "open" else ""
            if name in _WRITERS or re.search("[wax+]", mode or ""):
                self.changed.add(posixpath.basename(first.text))
                return _NOTHING
            return _Held(None, frozenset({(self.file, first.text)}), name in _TABLE_READERS)
        if given and all(part.text is not None for part in given):
            if name in ("join", "joinpath", *_SAME_PATH):
                return _path(given, as_folders=True)
            if name in ("dirname", "with_name"):
                return _path([_Held(posixpath.dirname(first.text or "")), *given[1:]], as_folders=True)
        if name in ("cwd", "getcwd"):
            return _Held(".")
        if name in self._functions and not owner.files:
            result = self._run(*self._functions[name], args, named)
            if result != _NOTHING or isinstance(node.func, ast.Name):  # A library may have a method of that name.
                return result
        if name in ("merge", "join"):
            sides = [owner, *args] if ast.unparse(node.func) not in ("pd.merge", "pandas.merge") else args
            left, right = [*sides, named.get("right", _NOTHING), _NOTHING][:2]
            left, right = (right, left) if named.get("how", _NOTHING).text == "right" else (left, right)
            self.used |= right.files - left.files if right.is_table and not right.is_part else set()
            return _together([left])
        if name in ("map", "isin", "is_in", "replace_strict") and args and isinstance(node.func, ast.Attribute):
            self.used |= set() if args[0].is_part else args[0].files - owner.files
            return _together([owner])
        if name in ("get", "index") and args:
            self._look_up(owner, node.args[0], args[0])
            return _together([owner])
        if name in _GROWERS and args and isinstance(node.func, ast.Attribute):
            self._grow(node.func.value, args[0], names)
        result = _together([owner] if owner.files else [*args, *named.values()])
        is_table = name == "DataFrame" or (result.is_table and name not in _COLLECTORS)
        is_part = result.is_part or name not in _KEEPERS
        return _Held(None, result.files, is_table, is_part) if result.files else _NOTHING

    def _run(
        self, file: str, node: ast.FunctionDef | ast.AsyncFunctionDef, args: list[_Held], named: Mapping[str, _Held]
    ) -> _Held:
        if node in self._running or len(self._running) >= _MAX_DEPTH or (self._running and self._steps > _MAX_STEPS):
            return _NOTHING
        caller, self.file = self.file, file
        self._running.append(node)
        parameters = [p.arg for p in (*node.args.posonlyargs, *node.args.args) if p.arg not in ("self", "cls")]
        defaults = (self.visit(default, self.shared) for default in reversed(node.args.defaults))
        own = dict.fromkeys(parameters, _NOTHING) | dict(zip(reversed(parameters), defaults, strict=False))
        own |= dict(zip(parameters, args, strict=False)) | dict(named)
        for statement in node.body:
            self.visit(statement, ChainMap(own, self.shared))
        for statement in node.body:
            if isinstance(statement, ast.Global):
                self.shared |= {name: own[name] for name in statement.names if name in own}
        self._running.pop()
        self.file = caller
        return own.get("<result>", _NOTHING)


def _path(parts: list[_Held], as_folders: bool) -> _Held:
    texts = [part.text for part in parts if part.text is not None]
    if not texts or len(texts) < len(parts) or sum(map(len, texts)) > 1000:
        return _together(parts)
    return _Held(posixpath.join(*texts) if as_folders else "".join(texts))
