"""Work out the data that a class's methods return, from its syntax tree alone: nothing is run or imported."""

import ast
import copy
import datetime
import math
import operator
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

_MAX_ITEMS = 1_000_000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.BitOr: operator.or_, ast.USub: operator.neg,
    ast.UAdd: operator.pos, ast.Not: operator.not_, ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt,
    ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Is: operator.is_, ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items, ast.NotIn: lambda item, items: item not in items,
}  # fmt: skip
_CONSTANTS = {"nan": math.nan, "NaN": math.nan, "inf": math.inf, "NA": None, "NaT": None}
_METHODS = {"copy", "update", "append", "extend", "pop", "items", "keys", "values", "strip", "replace", "join", "split"}


def _table(data: Any, columns: Sequence[str] = ()) -> dict[str, Any]:
    if isinstance(data, dict):
        return dict(data)
    records = [row if isinstance(row, dict) else dict(zip(columns, row, strict=True)) for row in data]
    return {name: [row.get(name) for row in records] for name in dict.fromkeys(k for row in records for k in row)}


def _moment(text: Any) -> Any:
    return list(map(_moment, text)) if isinstance(text, list) else text and datetime.datetime.fromisoformat(text)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (float, int, str, bool, list, tuple, dict, zip, enumerate)},
    "len": len, "round": round, "sorted": sorted, "min": min, "max": max, "abs": abs,
    "range": lambda *limits: range(*limits)[:_MAX_ITEMS], "DataFrame": _table, "deepcopy": copy.deepcopy,
    "copy": copy.copy, "dedent": textwrap.dedent, "date": datetime.date, "datetime": datetime.datetime,
    "timedelta": datetime.timedelta, "Timestamp": _moment, "to_datetime": _moment, "fromisoformat": _moment,
    "array": lambda items, **_: list(items), "Series": lambda items, **_: list(items),
}  # fmt: skip


class Reader:
    """Raises ValueError, or what the operation itself raises, on anything that is not plain data."""

    def __init__(self, lineage: Sequence[ast.ClassDef], around: Sequence[ast.stmt]) -> None:
        """`lineage` is a class and then its bases. The assignments `around` their methods are constants."""
        self._lineage = lineage
        self._constants = {ast.unparse(node.targets[0]): node.value for node in around if isinstance(node, ast.Assign)}

    def result(self, method: str, args: Sequence[Any] = (), start: int = 0) -> Any:
        for level, definition in list(enumerate(self._lineage))[start:]:
            for node in definition.body:
                if isinstance(node, ast.FunctionDef) and node.name == method:
                    parameters = [parameter.arg for parameter in node.args.args if parameter.arg != "self"]
                    names = {"<level>": level, **dict(zip(parameters, args, strict=False))}
                    return next(self._run(node.body, names), None)
        raise ValueError(f"it has no {method}()")

    def _run(self, body: Sequence[ast.stmt], names: dict[str, Any]) -> Iterator[Any]:
        for node in body:
            match node:
                case ast.Return(value=ast.expr() as value):
                    yield self._value(value, names)
                case (
                    ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value)
                ):
                    self._bind(target, self._value(value, names), names)
                case ast.AugAssign():
                    self._bind(node.target, self._value(ast.BinOp(node.target, node.op, node.value), names), names)
                case ast.Expr():
                    self._value(node.value, names)
                case ast.If():
                    yield from self._run(node.body if self._value(node.test, names) else node.orelse, names)
                case ast.For():
                    for item in list(self._value(node.iter, names)):
                        self._bind(node.target, item, names)
                        yield from self._run(node.body, names)
                case ast.Pass() | ast.Import() | ast.ImportFrom():
                    pass
                case _:
                    raise ValueError(f"line {node.lineno} is not plain data")

    def _bind(self, target: ast.expr, value: Any, names: dict[str, Any]) -> None:
        if isinstance(target, ast.Subscript):
            self._value(target.value, names)[self._value(target.slice, names)] = value
        elif isinstance(target, ast.Tuple):
            for part, item in zip(target.elts, value, strict=True):
                self._bind(part, item, names)
        else:
            names[ast.unparse(target)] = value

    def _value(self, node: ast.expr | None, names: dict[str, Any]) -> Any:
        def of(part: ast.expr | None) -> Any:
            return self._value(part, names)

        match node:
            case None:
                return None
            case ast.Constant():
                return node.value
            case ast.Name(id=name) if name in names:
                return names[name]
            case ast.Name(id=name) | ast.Attribute(attr=name) if name in _CONSTANTS or name in self._constants:
                return _CONSTANTS[name] if name in _CONSTANTS else self._value(self._constants[name], {})
            case ast.List() | ast.Tuple() | ast.Set():
                return [item for e in node.elts for item in (of(e.value) if isinstance(e, ast.Starred) else [of(e)])]
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                return dict(pair for k, v in pairs for pair in (of(v).items() if k is None else [(of(k), of(v))]))
            case ast.BinOp():
                left, right = of(node.left), of(node.right)
                for items, count in ((left, right), (right, left)) if isinstance(node.op, ast.Mult) else ():
                    if isinstance(items, list | str) and len(items) * count > _MAX_ITEMS:
                        raise ValueError("a list is too long")
                return _OPERATORS[type(node.op)](left, right)
            case ast.UnaryOp():
                return _OPERATORS[type(node.op)](of(node.operand))
            case ast.Compare(ops=[op], comparators=[other]):
                return _OPERATORS[type(op)](of(node.left), of(other))
            case ast.IfExp():
                return of(node.body if of(node.test) else node.orelse)
            case ast.Subscript():
                return of(node.value)[of(node.slice)]
            case ast.Slice():
                return slice(of(node.lower), of(node.upper), of(node.step))
            case ast.JoinedStr():
                return "".join(map(of, node.values))
            case ast.FormattedValue():
                return format(of(node.value), of(node.format_spec) or "")
            case ast.ListComp() | ast.GeneratorExp():
                return [self._value(node.elt, inner) for inner in self._rounds(node.generators, names)]
            case ast.DictComp():
                rounds = self._rounds(node.generators, names)
                return {self._value(node.key, inner): self._value(node.value, inner) for inner in rounds}
            case ast.Call():
                return self._call(
                    node.func, [*map(of, node.args)], {str(k.arg): of(k.value) for k in node.keywords}, names
                )
        raise ValueError(f"{ast.unparse(node)[:40]} is not plain data")

    def _call(self, callee: ast.expr, args: list[Any], options: dict[str, Any], names: dict[str, Any]) -> Any:
        owner, _, name = ast.unparse(callee).rpartition(".")
        if owner == "self" or re.fullmatch(r"super\([\w, ]*\)", owner):
            return self.result(name, args, 0 if owner == "self" else names["<level>"] + 1)
        if isinstance(callee, ast.Attribute) and name in _METHODS and owner != "copy":
            return getattr(self._value(callee.value, names), name)(*args, **options)
        if name not in _FUNCTIONS:
            raise ValueError(f"{name}() is not plain data")
        return _FUNCTIONS[name](*args, **options)

    def _rounds(self, loops: Sequence[ast.comprehension], names: dict[str, Any]) -> Iterator[dict[str, Any]]:
        if not loops:
            yield names
            return
        for item in self._value(loops[0].iter, names):
            inner = dict(names)
            self._bind(loops[0].target, item, inner)
            if all(self._value(test, inner) for test in loops[0].ifs):
                yield from self._rounds(loops[1:], inner)
