"""Decide what a call means: a function or class of the task, or an operation from the tables."""

import ast
import builtins
import re
from dataclasses import replace

from prismadv.evidence.code.operations import registry
from prismadv.evidence.code.operations.arguments import one_or_many, own_method
from prismadv.evidence.code.operations.dataframes import pandera
from prismadv.evidence.code.operations.estimators import models
from prismadv.evidence.code.operations.external import foreign
from prismadv.evidence.code.operations.registry import Call
from prismadv.evidence.code.operations.scalars import text, times, zones
from prismadv.evidence.code.operations.structures import dispatch, mappings, records, stdlib, trees
from prismadv.evidence.code.operations.typed_records import pydantic
from prismadv.evidence.code.python import access, assignment, classes, operators
from prismadv.evidence.code.python.expressions import attribute
from prismadv.evidence.code.python.functions import call_function
from prismadv.evidence.code.python.walk import Follow, Walk
from prismadv.evidence.code.sql.orms import calls as orms
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.terms import NULL, TRUE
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
    Value,
)
from prismadv.evidence.code.values.derive import as_cell, holds_fields, is_tree, plain, unknown

_CHECKED_BY_PANDERA = re.compile(r"(\w+\.)*check_(types|input|output|io)\b")
_COMPARISONS = {"operator.contains": ast.In(), "operator.is_": ast.Is(), "operator.is_not": ast.IsNot()}


def unknown_on_failure(walk: Walk, proceed: Follow, callee: Value, call: Call[None]) -> Value:
    with walk.contained():
        return proceed(callee, call)
    return unknown(*call.args)


def follow(walk: Walk, callee: Value, call: Call[None]) -> Value:
    state, args, kwargs = walk.state, call.args, call.kwargs
    if (on_model := orms.follow(call.on(callee))) is not None:
        return on_model
    match callee:
        case Function():
            if any(map(_CHECKED_BY_PANDERA.match, callee.decorators)):
                state.lose("pandera's decorators are not followed", *call.arguments)
            return call_function(walk, callee, args, kwargs if args else _option_defaults(walk, callee) | kwargs)
        case Instance() if pandera.is_schema(callee):
            return pandera.validate(call.on(callee))
        case Instance(definition=None) if own_call := own_method(callee, "__call__"):
            return call_function(walk, own_call, args, kwargs)
        case Instance() if callee.definition is not None:
            return classes.instantiate(call.on(callee))
        case Instance() if callee.variants:
            return dispatch.on_each(state, callee, lambda variant: walk.call(variant, args, kwargs))
        case External(name="isinstance") if isinstance(args[0], Instance) and (own := _own_classes(args[1])):
            return Cell(dispatch.is_instance(args[0], own))
        case External(name="sys.exit" | "exit" | "quit"):
            if args and plain(args[0], 1) not in (0, None):
                walk.stop("SystemExit", "the task exits with an error otherwise")
            return Cell(NULL)
        case External(name="getattr" | "hasattr") if len(args) > 1:
            return _reflect(walk, callee.name, args[0], as_cell(args[1]), call.arg(2))
        case External(name="setattr") if len(args) == 3 and isinstance(name := plain(args[1]), str):
            assignment.set_attribute(state, args[0], name, args[2])
            return Cell(NULL)
        case External(name="operator.truth"):
            return Cell(operators.condition(args[0]))
        case External(name="operator.setitem"):
            return assignment.set_item(state, *args) or unknown()
        case External(name=name) if name in _COMPARISONS:
            left, right = reversed(args) if name.endswith("contains") else args
            return operators.comparison(state, _COMPARISONS[name], left, right)
        case External(name="importlib.import_module") if isinstance(module := call.option(0), str):
            return walk.modules.imported(module, walk.scope.file)
        case External(name=name) if name.startswith("str.") and args:
            return walk.call(Method(args[0], name.removeprefix("str.")), args[1:])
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
            return attribute(walk, callee.receiver, str(plain(args[0])))
        case Method(name="__getitem__"):
            return access.get_item(state, callee.receiver, args[0])
        case Method():
            return _call_method(walk, callee.receiver, call)
    return foreign.call_foreign(call.on(callee))


def _option_defaults(walk: Walk, command: Function) -> dict[str, Value]:
    """Those of click's options that name columns."""
    defaults: dict[str, Value] = {}
    for option in getattr(command.node, "decorator_list", ()):
        if isinstance(option, ast.Call) and ast.unparse(option.func) in ("click.option", "option"):
            flags = [str(flag.value) for flag in option.args if isinstance(flag, ast.Constant)]
            for default in (walk.evaluate(given.value) for given in option.keywords if given.arg == "default"):
                if flags and stdlib.names_columns(walk.state, default):
                    flag = max(flags, key=lambda flag: (flag.isidentifier(), flag.startswith("--")))
                    defaults[flag.lstrip("-").replace("-", "_").lower()] = default
    return defaults


def _reflect(walk: Walk, function: str, owner: Value, name: Cell, default: Value | None) -> Value:
    if not isinstance(text := plain(name), str):
        if isinstance(owner, Instance) and name.term.columns and function == "getattr":
            return dispatch.by_name(walk.state, owner, name, default)
        return unknown(name)
    found = attribute(walk, owner, text)
    if function == "hasattr":
        return unknown(kind="boolean") if isinstance(found, Method | External) else Cell(TRUE)
    is_lacking = isinstance(found, Method) and holds_fields(*getattr(owner, "attributes", {}).values())
    return default if default and is_lacking else found


def _call_method(walk: Walk, receiver: Value, call: Call[None]) -> Value:
    name, given = call.name, call.arguments
    match receiver:
        case Cell() if name in times.TIME_METHODS and zones.is_time(receiver):
            return times.TIME_METHODS[name](call.on(receiver))
        case Cell() if is_tree(receiver):
            return trees.call_method(call.on(receiver))
        case Cell() if foreign.is_foreign(receiver) and name in registry.FOREIGN_METHODS:
            return foreign.call_by_verb(call.on(Method(receiver, name)))
        case Cell() if foreign.is_foreign(receiver) and name in ("get", "pop") and isinstance(call.option(0), str):
            return mappings.slot(walk.state, receiver, call.option(0)).value or unknown()
        case Cell() if foreign.is_foreign(receiver) and any(isinstance(v, Function) or holds_fields(v) for v in given):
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
            walk.state.require_kind(receiver, kinds.LIST, "AttributeError", f"the task calls .{name}() on it")
            return registry.LIST_METHODS.get(name, Call.unknown)(call.on(receiver))
        case Entries():
            mappings.require_object(walk.state, receiver, "AttributeError")
            if not receiver.repeated and name in mappings.MAPPING_METHODS and mappings.is_mapping(receiver):
                return mappings.MAPPING_METHODS[name](call.on(receiver))
            return registry.DICT_METHODS.get(name, Call.unknown)(call.on(receiver))
        case Function() if name in ("remote", "send"):
            return walk.call(receiver, call.args, call.kwargs)  # A task queue runs it elsewhere.
        case Instance() if (qualified := f"{receiver.type_name}.{name}") in registry.OBJECT_METHODS:
            return registry.OBJECT_METHODS[qualified](call.on(receiver, qualified))
        case Instance() if name == "validate" and pandera.is_schema(receiver):
            return pandera.validate(call.on(receiver))
        case Instance() if pydantic.is_model(receiver) and name in pydantic.MODEL_METHODS:
            return pydantic.MODEL_METHODS[name](call.on(receiver))
        case Method():
            if name in ("get", "pop"):
                walk.state.shapes.ask(receiver, call.option(0))
            return _call_method(walk, unknown(receiver), call)
    return foreign.call_foreign(call.on(Method(receiver, name)))


def _takes_text_methods(cell: Cell, name: str) -> bool:
    return cell.accessor == "str" or not cell.vector or name not in registry.COLUMN_METHODS


def _own_classes(types: Value) -> list[Instance]:
    own = [class_ for class_ in one_or_many(types) if isinstance(class_, Instance) and class_.definition]
    return own if own == one_or_many(types) else []
