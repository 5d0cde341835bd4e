"""The ways in to a task: its module, its named handlers, and the functions that nothing calls."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from prismadv.evidence.code.operations.frameworks import handlers
from prismadv.evidence.code.operations.structures.dispatch import methods_of
from prismadv.evidence.code.operations.typed_records.pydantic import is_model
from prismadv.evidence.code.python import access
from prismadv.evidence.code.python.comments import read_stated_rules
from prismadv.evidence.code.python.expressions import attribute
from prismadv.evidence.code.python.free_names import guess, has_tables
from prismadv.evidence.code.python.functions import call_function
from prismadv.evidence.code.python.walk import Walk
from prismadv.evidence.code.symbolic.causes import why_missing
from prismadv.evidence.code.symbolic.logic import conjuncts
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import TRUE, opaque
from prismadv.evidence.code.values import Frame, Function, Instance, Items, Value
from prismadv.evidence.code.values.derive import as_cell, is_tree, unknown
from prismadv.evidence.code.values.record_by_shape import best_fit

_ILL_FORMED = (Op.MISSING, Op.UNPARSABLE, Op.MISTYPED, Op.KIND)
_MAX_SEARCHED = 250
_ROUTE = re.compile(r"\.(get|post|put|patch|delete|route|websocket|page)\(")


class EntryPoints:
    def __init__(self, walk: Walk) -> None:
        self._walk, self._state = walk, walk.state
        self._objects: dict[Instance, Instance] = {}

    def run(self) -> None:
        state = self._state
        read_stated_rules(state, self._walk.main)
        module = self._walk.modules.load(self._walk.main.file)
        self._keep_results(module)
        self._run_callbacks()
        for entry in self._walk.task.entries:
            self._enter_named(*entry.rsplit(":", 1))
        named = {node.id for node in self._walk.main.nodes if isinstance(node, ast.Name)}
        for takes_arguments in (False, True):
            if state.trail_is_lost or not state.flow.fields:
                # Functions that nothing names come first: they are the way in to the others.
                for _, function in sorted(self._functions(self._walk.main.file), key=lambda entry: entry[0] in named):
                    if bool(_parameters(function)) == takes_arguments:
                        self._enter(function)
                self._run_callbacks()
        if state.trail_is_lost and len(self._walk.sources) > 1:
            self._search()

    def _run_callbacks(self) -> None:
        while self._state.callbacks:
            function, args, kwargs = self._state.callbacks.pop(0)
            if not isinstance(function, Function) or function.inner.node not in self._walk.called or args:
                waits = isinstance(function, Function) and len(_parameters(function)) > len(args) + len(kwargs)
                with self._way_in(per_row=waits):
                    self._walk.call(function, args, kwargs)

    @contextmanager
    def _way_in(self, per_row: bool = False) -> Iterator[None]:
        """Which records take it is not known: it may serve another topic, or one kind of record."""
        self._state.edits.clear()
        with self._state.assuming(TRUE if has_tables(self._walk) else opaque(kind="boolean"), per_row):
            yield

    def _enter_named(self, file: str, name: str) -> None:
        owner: Value = self._walk.modules.load(file)
        for part in name.split("."):
            is_class = isinstance(owner, Instance) and owner.definition is not None
            owner = attribute(self._walk, self._walk.call(owner, []) if is_class else owner, part)
        if isinstance(owner, Function) and (frame := self._table_parameter(owner)):
            self._walk.call(owner, [], frame)
            return
        self._state.refilled.clear()  # The user says that it takes the record as it arrives.
        with self._way_in():
            self._deliver(owner)
        self._run_callbacks()

    def _deliver(self, handler: Value) -> None:
        if isinstance(handler, Function):
            with self._walk.contained():
                handlers.deliver(self._walk.no_call.on(handler, "entry"))

    def _table_parameter(self, function: Function) -> dict[str, Value]:
        return {name: value for name, value in self._guesses(function).items() if isinstance(value, Frame | Items)}

    def _search(self) -> None:
        """Walk what nothing was seen to call, so that the record can be recognised there by its shape."""
        walk, state = self._walk, self._state
        callees = (node.func for source in walk.sources.values() for node in source.nodes if isinstance(node, ast.Call))
        called = {getattr(callee, "attr", None) or getattr(callee, "id", None) for callee in callees}
        found = [entry for file in walk.sources if file != walk.main.file for entry in self._functions(file)]
        self._run_callbacks()  # Those modules may have subscribed handlers.
        ordered = (function for _, function in sorted(found, key=lambda entry: entry[0] in called))
        unseen = (f for f in ordered if f.inner.node not in walk.called and _parameters(f) and not _is_route(f.inner))
        for function in islice(unseen, _MAX_SEARCHED):
            models = (t for t in state.declared(function.inner).values() if isinstance(t, Instance) and is_model(t))
            fits = (best_fit(state.root, set(model.fields)) for model in models)
            with self._way_in(per_row=True):
                if any(fit.is_firm(alone=False) for fit in fits):
                    self._deliver(function)
                else:
                    walk.call(function, [unknown() for _ in _parameters(function)])

    def _functions(self, file: str) -> list[tuple[str, Function]]:
        """Those that a module defines, and the methods of one object of each of its classes."""
        found, body = [], self._walk.sources[file].tree.body
        for name, value in list(self._walk.modules.load(file).attributes.items()):
            if isinstance(value, Function) and value.inner.scope.file == file:
                found.append((name, value))
            elif isinstance(value, Instance) and value.definition in body and not is_model(value):
                found += self._methods(value)
        return found

    def _methods(self, class_: Instance) -> list[tuple[str, Function]]:
        if class_ not in self._objects:
            self._objects[class_] = Instance(bases=[class_], type_name=class_.type_name, lineage=class_.lineage)
            self._construct(self._objects[class_], class_)
        names = sorted((name for name in methods_of(class_) if name != "__init__"), key=lambda name: name[0] == "_")
        bound = ((name, access.get_attribute(self._state, self._objects[class_], name)) for name in names)
        return [(name, method) for name, method in bound if isinstance(method, Function)]

    def _construct(self, instance: Instance, class_: Instance) -> None:
        if isinstance(initialiser := access.get_attribute(self._state, instance, "__init__"), Function):
            is_own = initialiser.scope.file == self._walk.main.file and initialiser.node not in self._walk.called
            self._walk.call(initialiser, [], self._table_parameter(initialiser) if is_own else {})
            return
        for node in ast.walk(class_.definition) if class_.definition else ():
            match node:
                case ast.Subscript(ast.Attribute(ast.Name(id="self"), held), ast.Constant(key)):
                    if key in self._state.kinds and class_.find(held) is None:
                        instance.attributes.setdefault(held, self._state.batch(origin=held))

    def _keep_results(self, module: Instance) -> None:
        """A fragment works on a table that it never reads or writes, so what it leaves there is its result."""
        for frame in module.attributes.values():
            if not isinstance(frame, Frame) or not isinstance(frame.origin, str) or frame.shape != "table":
                continue
            for name, term in frame.columns.items():
                self._state.line = self._state.flow.steps.get(term, self._state.line)
                # Coercing is deliberate, and a column that is only tidied may keep its gaps.
                accepted = (Op.UNPARSABLE, Op.MISSING) if name in self._state.kinds else (Op.UNPARSABLE,)
                for cause in why_missing(term):
                    if conjuncts(cause) and conjuncts(cause)[-1].op not in accepted:
                        self._state.need(cause, "damage", "a result is missing otherwise", frame.rows)

    def _enter(self, function: Function) -> None:
        """Call a function that the file itself never calls, with the batch where it seems to take one."""
        inner, state = function.inner, self._state
        if inner.node in self._walk.called:
            return
        # A framework validates a message against the handler's model. Code that reads the batch does that itself.
        if not state.names_asked and any(map(is_model, self._state.declared(inner).values())):
            if not _is_route(inner):
                with self._way_in():
                    self._deliver(function)
            return
        batches = self._guesses(function)
        if not batches and state.names_asked:
            return
        names = _parameters(function)
        takes_one = any(is_tree(value) or getattr(value, "shape", "") == "row" for value in batches.values())
        with self._way_in(per_row=takes_one or (bool(names) and not batches and self._walk.reads_kafka)):
            # A decorator's wrapper has other names for its parameters.
            args = [batches.get(name) or unknown() for name in names if function.wrapped]
            result = call_function(self._walk, function, args, {} if function.wrapped else batches)
        objections = [need for flag in as_cell(result).term.walk() for need in state.objections.get(flag, ())]
        # Code that answers False for a whole batch because a value is missing or unreadable is a check of the batch.
        if any(part.op in _ILL_FORMED for need in objections for part in need.when.walk()):
            state.flow.needs += objections
        else:
            state.use("output", result)

    def _guesses(self, function: Function) -> dict[str, Value]:
        node = function.inner.node
        types = {p.arg: ast.unparse(p.annotation) if p.annotation else "" for p in node.args.args}
        return {name: value for name in _parameters(function) if (value := guess(self._walk, name, node, types[name]))}


def _parameters(function: Function) -> list[str]:
    return [parameter.arg for parameter in function.inner.node.args.args[function.receiver is not None :]]


def _is_route(function: Function) -> bool:
    """It takes a request, not a record."""
    return any(map(_ROUTE.search, function.decorators))
