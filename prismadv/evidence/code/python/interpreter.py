"""Walk a Python task's imports, definitions and calls."""

import ast
import builtins
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from prismadv.evidence.code.dataflow import Loss
from prismadv.evidence.code.operations import (
    conversions,
    dispatch,
    foreign,
    frameworks,
    mappings,
    models,
    pandera,
    pydantic,
    records,
    registry,
    stdlib,
    text,
    times,
    trees,
    zones,
)
from prismadv.evidence.code.python import access, assignment, classes
from prismadv.evidence.code.python.modules import Modules
from prismadv.evidence.code.python.statements import StatementWalker
from prismadv.evidence.code.sql.orms import calls as orms
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.logic import beyond, both, either, negate
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE
from prismadv.evidence.code.syntax.source import Source
from prismadv.evidence.code.values import (
    Cell,
    Entries,
    External,
    Frame,
    Function,
    Groups,
    Instance,
    Items,
    Method,
    Scope,
    Value,
    as_cell,
    holds_fields,
    is_tree,
    is_unknown,
    merge,
    plain,
    presence,
    present_on,
    unknown,
)
from prismadv.evidence.code.values.state import State
from prismadv.evidence.task import Task
from prismadv.suites.suite import CodeLine

MAX_CALL_DEPTH = 30
MAX_STATEMENTS = 60_000
_CLIENTS = {
    "aiokafka",
    "bytewax",
    "confluent_kafka",
    "faststream",
    "faust",
    "kafka",
    "prismadv",
    "pykafka",
    "quixstreams",
}
_CHECKED_BY_PANDERA = re.compile(r"(\w+\.)*check_(types|input|output|io)\b")
_log = logging.getLogger(__name__)


class TooLongError(Exception):
    """The walk has used up its steps."""


class Interpreter(StatementWalker):
    def __init__(self, state: State, task: Task, sources: Mapping[str, Source]) -> None:
        self.state, self._task, self._sources = state, task, sources
        self._main = sources[task.path]
        self._modules = Modules(task, sources, self._run_module, state.imports)
        self._classes = classes.Classes(self.call)
        self._stack: list[ast.AST] = []
        self._called: set[ast.AST] = set()
        self._statements = 0
        self.reads_kafka = any(not _CLIENTS.isdisjoint(source.imports) for source in sources.values())
        self.scope, self.returned = Scope(self._main.file), []
        state.declared, state.methods_named = self._declared, self._classes.method
        state.line_of = lambda function: self._line(function.scope.file, function.node.lineno)

    def at(self, line: int) -> None:
        current, file = self.state.line, self.scope.file
        if (current.line, current.file) != (line, file) and line <= len(self._sources[file].lines):
            self.state.line = self._line(file, line)

    def _line(self, file: str, line: int) -> CodeLine:
        return CodeLine(file=file, line=line, code=self._sources[file].lines[line - 1].strip()[:300])

    def execute(self, node: ast.stmt) -> None:
        self._statements += 1
        if self._statements > MAX_STATEMENTS:
            raise TooLongError
        match node:
            case ast.Import() | ast.ImportFrom():
                imported = self._modules.bindings(node, self.scope.file)
                self.scope.names |= imported
            case ast.Try(body=[ast.Import() | ast.ImportFrom(), *_]):
                super().execute(node)
                # Where the first way to import a local module fails, the next is taken.
                for other in (line for clause in node.handlers for line in clause.body):
                    found = (
                        self._modules.bindings(other, self.scope.file)
                        if isinstance(other, ast.Import | ast.ImportFrom)
                        else {}
                    )
                    self.scope.names |= {
                        k: v
                        for k, v in found.items()
                        if isinstance(self.scope.names.get(k), External) and not isinstance(v, External)
                    }
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self.scope.bind(node.name, self._decorated(node))
            case ast.ClassDef():
                bases, outer = list(map(self.evaluate, node.bases)), self.scope
                body = self._run_in(Scope(outer.file, parent=outer), node.body)
                class_ = classes.define(node, bases, body.names, self._annotation)
                for function in (value for value in class_.attributes.values() if isinstance(value, Function)):
                    for own in filter(None, (function, function.wrapped)):
                        own.scope, own.owner = outer if own.scope is body else own.scope, own.owner or class_
                self._classes.add(class_)
                self.state.class_bases[node.name] = class_.lineage
                self.scope.bind(node.name, class_)
                for decorator in filter(self._is_followed, reversed(node.decorator_list)):
                    self.call(self.evaluate(decorator), [class_])
            case _:
                with self._contained():
                    super().execute(node)

    def call(self, callee: Value, args: list[Value], kwargs: dict[str, Value] | None = None) -> Value:
        with self._contained():
            return self._dispatch(callee, args, kwargs or {})
        return unknown(*args)

    def _decorated(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Function:
        """The task's own decorators are applied: they may register the function, or catch its errors."""
        function = original = Function(node, self.scope, frozenset(map(ast.unparse, node.decorator_list)))
        for decorator in filter(self._is_followed, reversed(node.decorator_list)):
            result = self.call(self.evaluate(decorator), [function])
            if isinstance(result, Function) and result is not function:
                function = replace(result, decorators=original.decorators, wrapped=original)
        return function

    def _is_followed(self, decorator: ast.expr) -> bool:
        root = next((part.id for part in ast.walk(decorator) if isinstance(part, ast.Name)), "")
        name = getattr(getattr(decorator, "func", decorator), "attr", "")
        is_accessor = name in ("setter", "deleter")
        return name in frameworks.SUBSCRIPTIONS or (
            isinstance(self.scope.find(root), Function | Instance) and not is_accessor
        )

    def _annotation(self, node: ast.expr) -> Value:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            with suppress(SyntaxError, ValueError):
                return self.evaluate(ast.increment_lineno(ast.parse(node.value, mode="eval").body, node.lineno - 1))
        return self.evaluate(node)

    def _declared(self, function: Function) -> dict[str, Value]:
        parameters = [*function.node.args.args, *function.node.args.kwonlyargs]
        outer, line, self.scope = self.scope, self.state.line, function.scope
        try:
            return {p.arg: self._annotation(p.annotation) for p in parameters if p.annotation is not None}
        finally:
            self.scope, self.state.line = outer, line

    def attribute(self, owner: Value, name: str) -> Value:
        return self._modules.member(owner, name) if self._modules.holds(owner) else super().attribute(owner, name)

    def _evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.Compare(left=ast.Call(func=ast.Name(id="type"), args=[subject]), ops=[op], comparators=[types]):
                if isinstance(value := self.evaluate(subject), Cell) and is_tree(value):
                    same = conversions.is_exactly(value, self.evaluate(types))
                    return Cell(negate(same) if isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn) else same)
            case ast.Call(func=ast.Name(id="super")):
                scope: Scope | None = self.scope
                while scope is not None and scope.owner is None:
                    scope = scope.parent
                return classes.parent_view(scope.owner, scope.names["<self>"]) if scope and scope.owner else unknown()
        return super()._evaluate(node)

    @contextmanager
    def _contained(self) -> Iterator[None]:
        """A use of an operation that its entry in the tables did not foresee costs that operation alone."""
        when, scope = self.state.when, self.scope
        try:
            yield
        except (TooLongError, RecursionError):
            raise
        except Exception:
            _log.debug("cannot follow %s", self.state.line, exc_info=True)
            self.state.when, self.scope = when, scope
            if self.state.flow.reads:
                self.state.flow.losses.append(Loss(frozenset({""}), "an operation was not understood", self.state.line))
            note = f"An operation at {self.state.line.file}:{self.state.line.line} could not be followed."
            if note not in self.state.flow.notes:
                self.state.flow.notes.append(note)

    def _dispatch(self, callee: Value, args: list[Value], kwargs: dict[str, Value]) -> Value:
        name = callee.name if isinstance(callee, External | Method) else ""
        call = registry.Call(self.state, self.call, name, None, args, kwargs)
        if (on_model := orms.follow(call.on(callee))) is not None:
            return on_model
        match callee:
            case Function():
                if any(map(_CHECKED_BY_PANDERA.match, callee.decorators)):
                    self.state.lose("pandera's decorators are not followed", *args, *kwargs.values())
                return self._call_function(callee, args, kwargs if args else self._option_defaults(callee) | kwargs)
            case Instance() if pandera.is_schema(callee):
                return pandera.validate(call.on(callee))
            case Instance(definition=None) if isinstance(own_call := callee.find("__call__"), Function):
                return self._call_function(replace(own_call, receiver=callee), args, kwargs)
            case Instance() if callee.definition is not None:
                return classes.instantiate(call.on(callee))
            case Instance() if callee.variants:
                return dispatch.on_each(self.state, callee, lambda variant: self.call(variant, args, kwargs))
            case External(name="isinstance") if isinstance(args[0], Instance) and (own := _own_classes(args[1])):
                return Cell(dispatch.is_instance(args[0], own))
            case External(name="sys.exit" | "exit" | "quit"):
                if args and plain(args[0], 1) not in (0, None):
                    self.stop("SystemExit", "the task exits with an error otherwise")
                return Cell(NULL)
            case External(name="getattr" | "hasattr") if len(args) > 1:
                return self._reflect(callee.name, args[0], as_cell(args[1]), call.arg(2))
            case External(name="setattr") if len(args) == 3 and isinstance(attribute := plain(args[1]), str):
                assignment.set_attribute(self.state, args[0], attribute, args[2])
                return Cell(NULL)
            case External(name="importlib.import_module") if isinstance(module := call.option(0), str):
                return self._modules.imported(module, self.scope.file)
            case External(name=name) if name.startswith("str.") and args:
                return self.call(Method(args[0], name.removeprefix("str.")), args[1:])
            case External(name=name) if name in registry.FUNCTIONS:
                return registry.FUNCTIONS[name](call)
            case External(name=name) if known := models.operation_name(name):
                return registry.FUNCTIONS[known](call)
            case External(name=name) if name.startswith("logging."):
                return replace(call.unknown(), maker=name)
            case External(name=name) if name.startswith(("warnings.", "os.")) or hasattr(builtins, name):
                return call.unknown()
            case External(name=name) if name.startswith(("numpy.", "pandas.")):
                return call.lost(f"an unknown call, {name}")
            case External(name=name) if name.rpartition(".")[2] in registry.FOREIGN_METHODS:
                return foreign.call_by_verb(call.on(callee))
            case Method(name="__getattr__"):
                return self.attribute(callee.receiver, str(plain(args[0])))
            case Method(name="__getitem__"):
                return access.get_item(self.state, callee.receiver, args[0])
            case Method():
                return self._call_method(callee.receiver, call)
        return foreign.call_foreign(call.on(callee))

    def _option_defaults(self, command: Function) -> dict[str, Value]:
        """Those of click's options that name columns."""
        defaults: dict[str, Value] = {}
        for option in getattr(command.node, "decorator_list", ()):
            if isinstance(option, ast.Call) and ast.unparse(option.func) in ("click.option", "option"):
                flags = [str(flag.value) for flag in option.args if isinstance(flag, ast.Constant)]
                for default in (self.evaluate(given.value) for given in option.keywords if given.arg == "default"):
                    if flags and stdlib.names_columns(self.state, default):
                        flag = max(flags, key=lambda flag: (flag.isidentifier(), flag.startswith("--")))
                        defaults[flag.lstrip("-").replace("-", "_").lower()] = default
        return defaults

    def _reflect(self, function: str, owner: Value, name: Cell, default: Value | None) -> Value:
        if not isinstance(attribute := plain(name), str):
            is_own = isinstance(owner, Instance) and name.term.columns and function == "getattr"
            return (
                dispatch.by_name(self.state, owner, name, default)
                if is_own and isinstance(owner, Instance)
                else unknown(name)
            )
        found = self.attribute(owner, attribute)
        if function == "hasattr":
            return unknown(kind="boolean") if isinstance(found, Method | External) else Cell(TRUE)
        return (
            default
            if default and isinstance(found, Method) and holds_fields(*getattr(owner, "attributes", {}).values())
            else found
        )

    def _call_method(self, receiver: Value, call: registry.Call[None]) -> Value:
        name, given = call.name, [*call.args, *call.kwargs.values()]
        match receiver:
            case Cell() if name in times.TIME_METHODS and zones.is_time(receiver):
                return times.TIME_METHODS[name](call.on(receiver))
            case Cell() if is_tree(receiver):
                return trees.call_method(call.on(receiver))
            case Cell() if foreign.is_foreign(receiver) and name in registry.FOREIGN_METHODS:
                return foreign.call_by_verb(call.on(Method(receiver, name)))
            case Cell() if foreign.is_foreign(receiver) and name in ("get", "pop") and isinstance(call.option(0), str):
                return mappings.slot(self.state, receiver, call.option(0)).value or unknown()
            case Cell() if foreign.is_foreign(receiver) and (
                holds_fields(*given) or any(isinstance(v, Function) for v in given)
            ):
                return foreign.call_foreign(call.on(Method(receiver, name)))
            case Cell() if name in registry.TEXT_METHODS and _takes_text_methods(receiver, name):
                return text.call_text_method(call.on(receiver))
            case Cell() if name in registry.COLUMN_METHODS:
                return registry.COLUMN_METHODS[name](call.on(receiver))
            case Cell() if receiver.term.columns:
                return call.on(receiver).computed() if hasattr(str, name) else call.on(receiver).lost()
            case Frame() if records.is_row(receiver) and name in records.ROW_METHODS:
                return records.ROW_METHODS[name](call.on(receiver))
            case Frame() if name in registry.FRAME_METHODS:
                return registry.FRAME_METHODS[name](call.on(receiver))
            case Groups() if name in registry.GROUP_METHODS:
                return registry.GROUP_METHODS[name](call.on(receiver))
            case Frame() | Groups():
                # The likeliest result is a table much like this one.
                frame = receiver if isinstance(receiver, Frame) else receiver.frame
                call.on(frame).lost()
                return frame.copy()
            case Items():
                self.state.require_kind(receiver, kinds.LIST, "AttributeError", f"the task calls .{name}() on it")
                return registry.LIST_METHODS.get(name, registry.Call.unknown)(call.on(receiver))
            case Entries():
                mappings.require_object(self.state, receiver, "AttributeError")
                if not receiver.repeated and name in mappings.MAPPING_METHODS and mappings.is_mapping(receiver):
                    return mappings.MAPPING_METHODS[name](call.on(receiver))
                return registry.DICT_METHODS.get(name, registry.Call.unknown)(call.on(receiver))
            case Function() if name in ("remote", "send"):
                return self.call(receiver, call.args, call.kwargs)  # A task queue runs it elsewhere.
            case Instance() if (qualified := f"{receiver.type_name}.{name}") in registry.OBJECT_METHODS:
                return registry.OBJECT_METHODS[qualified](call.on(receiver, qualified))
            case Instance() if name == "validate" and pandera.is_schema(receiver):
                return pandera.validate(call.on(receiver))
            case Instance() if pydantic.is_model(receiver) and name in pydantic.MODEL_METHODS:
                return pydantic.MODEL_METHODS[name](call.on(receiver))
            case Method():
                if name in ("get", "pop"):
                    self.state.shapes.ask(receiver, call.option(0))
                return self._call_method(unknown(receiver), call)
        return foreign.call_foreign(call.on(Method(receiver, name)))

    def _call_function(self, function: Function, args: list[Value], kwargs: dict[str, Value]) -> Value:
        node, state = function.node, self.state
        if node in self._stack or len(self._stack) >= MAX_CALL_DEPTH:
            return unknown(*args) if node in self._stack else state.lose("the calls are nested too deeply", *args)
        self._called.add(node)
        caller = (self.scope, self.returned, state.when, state.line)
        self._stack.append(node)
        try:
            self.scope, self.returned = Scope(function.scope.file, parent=function.scope), []
            args = args if function.receiver is None else [function.receiver, *args]
            if function.owner is not None and args:
                self.scope.owner, self.scope.names["<self>"] = function.owner, args[0]
            self._bind_parameters(function, args, kwargs)
            if isinstance(node, ast.Lambda):
                return self.evaluate(node.body)
            yielded = self.scope.names["<yielded>"] = Items(born=state.when)
            self.run(node.body)
            if yielded.fixed or yielded.repeated:
                is_manager = any(name.endswith("contextmanager") for name in function.decorators)
                return yielded.each()[0][0] if is_manager else yielded
            exits = self.returned + ([(state.when, Cell(NULL))] if state.when is not FALSE else [])
            result = exits[-1][1] if exits else Cell(NULL)
            for when, value in reversed(exits[:-1]):
                result = merge(beyond(when, caller[2]), value, result)
            if all(presence(value) is TRUE for _, value in exits):
                return result
            return present_on(result, either(*(both(beyond(when, caller[2]), presence(v)) for when, v in exits)))
        finally:
            self._stack.pop()
            self.scope, self.returned, state.when, state.line = caller

    def _bind_parameters(self, function: Function, args: list[Value], kwargs: dict[str, Value]) -> None:
        parameters, names, kwargs = function.node.args, self.scope.names, dict(kwargs)
        positional = [parameter.arg for parameter in parameters.posonlyargs + parameters.args]
        written = [*zip(reversed(positional), reversed(parameters.defaults), strict=False)]
        written += [
            (p.arg, node) for p, node in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True) if node
        ]
        declared, spread = [*positional, *(p.arg for p in parameters.kwonlyargs)], kwargs.pop(mappings.SPREAD, None)
        given = dict(zip(positional, args, strict=False))
        given |= {k: records.claim(self.state, v, k not in dict(written)) for k, v in kwargs.items() if k in declared}
        defaults = {name: self.evaluate(node) for name, node in written if name not in given}
        if spread is not None:
            wanted = {name: defaults.get(name) for name in declared if name not in given}
            given |= mappings.keywords(self.state, spread, wanted, closed=not parameters.kwarg)
        names |= {name: given.get(name) or defaults.get(name) or unknown() for name in declared}
        if self._classes and any(is_unknown(names[name]) for name in declared):
            # What is injected from outside is of the class that the parameter declares.
            for name, type_ in self._declared(function).items():
                names[name] = (is_unknown(names[name]) and self._classes.object_of(type_)) or names[name]
        if parameters.vararg:
            names[parameters.vararg.arg] = Items(args[len(positional) :])
        if parameters.kwarg:
            others = names[parameters.kwarg.arg] = Entries(born=self.state.when)
            others.fixed = {name: value for name, value in kwargs.items() if name not in declared}
            if spread is not None:
                mappings.spread(self.state, others, spread)

    def _run_module(self, scope: Scope, body: list[ast.stmt]) -> None:
        """A module is the same wherever it is first imported."""
        state = self.state
        around = state.when, state.row_depth, state.handlers, state.line
        state.when, state.row_depth, state.handlers = TRUE, 0, []
        try:
            self._run_in(scope, body)
        finally:
            state.when, state.row_depth, state.handlers, state.line = around

    def _run_in(self, scope: Scope, body: list[ast.stmt]) -> Scope:
        outer, self.scope = self.scope, scope
        try:
            with self.state.assuming(TRUE):
                self.run(body)
        finally:
            self.scope = outer
        return scope


def _takes_text_methods(cell: Cell, name: str) -> bool:
    return cell.accessor == "str" or not cell.vector or name not in registry.COLUMN_METHODS


def _own_classes(types: Value) -> list[Instance]:
    listed = types.fixed if isinstance(types, Items) else [types]
    own = [class_ for class_ in listed if isinstance(class_, Instance) and class_.definition]
    return own if len(own) == len(listed) else []
