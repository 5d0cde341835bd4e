"""Imports, and the definitions of functions and classes."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from prismadv.evidence.code.operations import frameworks
from prismadv.evidence.code.operations.structures import records
from prismadv.evidence.code.operations.typed_records import model_settings
from prismadv.evidence.code.python.walk import Execute, Walk
from prismadv.evidence.code.sql.orms import declarations
from prismadv.evidence.code.symbolic.terms import TRUE
from prismadv.evidence.code.values import External, Function, Instance, Scope, Value
from prismadv.evidence.code.values.derive import constant, plain, unknown
from prismadv.evidence.code.values.state import replaced


def execute(walk: Walk, proceed: Execute, node: ast.stmt) -> None:
    match node:
        case ast.Import() | ast.ImportFrom():
            imported = walk.modules.bindings(node, walk.scope.file)
            walk.scope.names |= imported
        case ast.Try(body=[ast.Import() | ast.ImportFrom(), *_]):
            proceed(node)
            # Where the first way to import a local module fails, the next is taken.
            lines = (line for clause in node.handlers for line in clause.body)
            for other in (line for line in lines if isinstance(line, ast.Import | ast.ImportFrom)):
                for name, value in walk.modules.bindings(other, walk.scope.file).items():
                    if isinstance(walk.scope.names.get(name), External) and not isinstance(value, External):
                        walk.scope.names[name] = value
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            walk.scope.bind(node.name, _decorated(walk, node))
        case ast.ClassDef():
            _define_class(walk, node)
        case _:
            with walk.contained():
                proceed(node)


def declared(walk: Walk, function: Function) -> dict[str, Value]:
    """The types of its parameters."""
    parameters = [*function.node.args.args, *function.node.args.kwonlyargs]
    with walk.visiting(function.scope):
        return {p.arg: _annotation(walk, p.annotation) for p in parameters if p.annotation is not None}


def _define_class(walk: Walk, node: ast.ClassDef) -> None:
    bases, outer = list(map(walk.evaluate, node.bases)), walk.scope
    body = Scope(outer.file, parent=outer)
    with replaced(walk, scope=body), walk.state.assuming(TRUE):
        walk.run(node.body)
    class_ = _class_of(walk, node, bases, body.names)
    for function in (value for value in class_.attributes.values() if isinstance(value, Function)):
        for own in (function, function.inner):
            own.scope, own.owner = outer if own.scope is body else own.scope, own.owner or class_
    walk.classes.append(class_)
    walk.state.class_bases[node.name] = class_.lineage
    outer.bind(node.name, class_)
    for decorator in _followed(walk, node.decorator_list):
        walk.call(decorator, [class_])


def _class_of(walk: Walk, node: ast.ClassDef, bases: list[Value], members: dict[str, Value]) -> Instance:
    own = [base for base in bases if isinstance(base, Instance) and base.definition]
    foreign = {base.name.rpartition(".")[2] for base in bases if isinstance(base, External)}
    foreign |= {"BaseModel"} if "SQLModel" in foreign else set()
    lineage = frozenset({node.name}).union(foreign, *(base.lineage for base in own))
    class_ = Instance(members, own, node.name, node, lineage)
    if "BaseSettings" in lineage:
        # The environment overrides these defaults. A text may still name a field.
        class_.attributes = {k: v for k, v in members.items() if isinstance(v, Function) or isinstance(plain(v), str)}
    for base in reversed(own):
        class_.fields |= base.fields
    number = 0
    for statement in node.body:
        match statement:
            case ast.AnnAssign(target=ast.Name(id=name), annotation=type_) if "ClassVar" not in ast.unparse(type_):
                class_.fields[name] = _annotation(walk, type_)
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if class_.is_enum:
                if ast.unparse(value).endswith("auto()"):
                    members[name] = constant(name.lower() if "StrEnum" in lineage else number + 1)
                number = last if isinstance(last := plain(members.get(name)), int) else number
    for name, declared in list(class_.attributes.items()):
        if isinstance(declared, Instance) and declared.type_name == records.DECLARED_FIELD:
            class_.fields.setdefault(name, unknown())
            class_.attributes[f"<{name}>"] = class_.attributes.pop(name)
            if "default" in declared.attributes:
                class_.attributes[name] = declared.attributes["default"]
    declarations.declare(class_, bases)
    model_settings.adopt(class_, bases, partial(_annotation, walk))
    return class_


def _decorated(walk: Walk, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Function:
    """The task's own decorators are applied: they may register the function, or catch its errors."""
    function = original = Function(node, walk.scope, frozenset(map(ast.unparse, node.decorator_list)))
    for decorator in _followed(walk, node.decorator_list):
        result = walk.call(decorator, [function])
        if isinstance(result, Function) and result is not function:
            function = replace(result, decorators=original.decorators, wrapped=original)
    return function


def _followed(walk: Walk, decorators: list[ast.expr]) -> Iterator[Value]:
    """The task's own decorators and those that subscribe to a topic, innermost first."""
    for decorator in reversed(decorators):
        root = next((part.id for part in ast.walk(decorator) if isinstance(part, ast.Name)), "")
        name = getattr(getattr(decorator, "func", decorator), "attr", "")
        is_own = isinstance(walk.scope.find(root), Function | Instance) and name not in ("setter", "deleter")
        if is_own or name in frameworks.SUBSCRIPTIONS:
            yield walk.evaluate(decorator)


def _annotation(walk: Walk, node: ast.expr) -> Value:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        with suppress(SyntaxError, ValueError):
            return walk.evaluate(ast.increment_lineno(ast.parse(node.value, mode="eval").body, node.lineno - 1))
    return walk.evaluate(node)
