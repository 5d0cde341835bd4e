"""The ways in to a task: its module, the functions that nothing calls, and the names that it never defines."""

import ast
import builtins
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from prismadv.evidence.code.operations.dispatch import methods_of
from prismadv.evidence.code.operations.pydantic import is_model
from prismadv.evidence.code.python import access
from prismadv.evidence.code.python.comments import read_stated_rules
from prismadv.evidence.code.python.messages import MessageInterpreter
from prismadv.evidence.code.python.parameters import guess_shape
from prismadv.evidence.code.symbolic.causes import why_missing
from prismadv.evidence.code.symbolic.logic import conjuncts
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import TRUE, opaque
from prismadv.evidence.code.values import (
    External,
    Frame,
    Function,
    Instance,
    Items,
    Library,
    Method,
    Value,
    as_cell,
    is_tree,
    unknown,
)
from prismadv.evidence.code.values.inputs import Guess
from prismadv.evidence.code.values.record_by_shape import best_fit

_CUSTOMARY_IMPORTS = {
    "pd": "pandas", "np": "numpy", "pl": "polars", "F": "pyspark.sql.functions", "plt": "matplotlib.pyplot",
    "log": "math.log", "sqrt": "math.sqrt", "defaultdict": "collections.defaultdict", "Counter": "collections.Counter",
    "datetime": "datetime.datetime", **{name: name for name in ("math", "re", "json", "csv", "duckdb", "sys")},
}  # fmt: skip
_ILL_FORMED = (Op.MISSING, Op.UNPARSABLE, Op.MISTYPED, Op.KIND)
_MAX_SEARCHED = 250
_ROUTE = re.compile(r"\.(get|post|put|patch|delete|route|websocket|page)\(")  # It takes a request, not a record.


class TaskInterpreter(MessageInterpreter):
    def run_task(self) -> None:
        state = self.state
        read_stated_rules(state, self._main)
        module = self._modules.load(self._main.file)
        self._keep_results(module)
        self._run_callbacks()
        for entry in self._task.entries:
            self._enter_named(*entry.rsplit(":", 1))
        named = {node.id for node in ast.walk(self._main.tree) if isinstance(node, ast.Name)}
        for takes_arguments in (False, True):
            if state.trail_is_lost or not state.flow.fields:
                # Functions that nothing names come first: they are the way in to the others.
                for _, function in sorted(self._functions(self._main.file), key=lambda entry: entry[0] in named):
                    if bool(_parameters(function)) == takes_arguments:
                        self._enter(function)
                self._run_callbacks()
        if state.trail_is_lost and len(self._sources) > 1:
            self._search()

    def _run_callbacks(self) -> None:
        while self.state.callbacks:
            function, args, kwargs = self.state.callbacks.pop(0)
            is_function = isinstance(function, Function)
            if not isinstance(function, Function) or (function.wrapped or function).node not in self._called or args:
                waits = isinstance(function, Function) and len(_parameters(function)) > len(args) + len(kwargs)
                with self._way_in(per_row=is_function and waits):
                    self.call(function, args, kwargs)

    @contextmanager
    def _way_in(self, per_row: bool = False) -> Iterator[None]:
        """Which records take it is not known: it may serve another topic, or one kind of record."""
        self.state.edits.clear()
        with self.state.assuming(TRUE if self._has_tables else opaque(kind="boolean"), per_row):
            yield

    def _enter_named(self, file: str, name: str) -> None:
        owner: Value = self._modules.load(file)
        for part in name.split("."):
            is_class = isinstance(owner, Instance) and owner.definition is not None
            owner = self.attribute(self.call(owner, []) if is_class else owner, part)
        if isinstance(owner, Function) and (frame := self._table_parameter(owner)):
            self.call(owner, [], frame)
            return
        self.state.refilled.clear()  # The user says that it takes the record as it arrives.
        with self._way_in():
            self.call(Method(Instance({"function": owner}, type_name="Handler"), "entry"), [])
        self._run_callbacks()

    def _table_parameter(self, function: Function) -> dict[str, Value]:
        guesses = self._guesses(function)
        return {name: value for name, value in guesses.items() if isinstance(value, Frame | Items)}

    def _search(self) -> None:
        """Walk what nothing was seen to call, so that the record can be recognised there by its shape."""
        nodes = (node for source in self._sources.values() for node in source.nodes)
        callees = (node.func for node in nodes if isinstance(node, ast.Call))
        called = {getattr(callee, "attr", None) or getattr(callee, "id", None) for callee in callees}
        found = [entry for file in self._sources if file != self._main.file for entry in self._functions(file)]
        tried = 0
        self._run_callbacks()  # Those modules may have subscribed handlers.
        for _, function in sorted(found, key=lambda entry: entry[0] in called):
            inner = function.wrapped or function
            if inner.node in self._called or any(map(_ROUTE.search, inner.decorators)) or not _parameters(function):
                continue
            if (tried := tried + 1) > _MAX_SEARCHED:
                return
            fits = (
                best_fit(self.state.root, set(t.fields))
                for t in self._declared(inner).values()
                if isinstance(t, Instance) and is_model(t)
            )
            with self._way_in(per_row=True):
                if any(fit.is_firm(alone=False) for fit in fits):
                    self.call(Method(Instance({"function": function}, type_name="Handler"), "entry"), [])
                else:
                    self.call(function, [unknown() for _ in _parameters(function)])

    def _functions(self, file: str) -> list[tuple[str, Function]]:
        """Those that a module defines, and the methods of one object of each of its classes."""
        found = []
        for name, value in list(self._modules.load(file).attributes.items()):
            if isinstance(value, Function) and (value.wrapped or value).scope.file == file:
                found.append((name, value))
            elif (
                isinstance(value, Instance)
                and value.definition in self._sources[file].tree.body
                and not is_model(value)
            ):
                found += self._methods(value)
        return found

    def _methods(self, class_: Instance) -> list[tuple[str, Function]]:
        methods = methods_of(class_)
        if class_ not in self._objects:
            self._objects[class_] = Instance(bases=[class_], type_name=class_.type_name, lineage=class_.lineage)
            self._construct(self._objects[class_], class_)
        names = sorted(
            methods.keys() - {"__init__"}, key=lambda name: (name.startswith("_"), list(methods).index(name))
        )
        bound = ((name, access.get_attribute(self.state, self._objects[class_], name)) for name in names)
        return [(name, method) for name, method in bound if isinstance(method, Function)]

    def _construct(self, instance: Instance, class_: Instance) -> None:
        if isinstance(initialiser := access.get_attribute(self.state, instance, "__init__"), Function):
            is_own = initialiser.scope.file == self._main.file and initialiser.node not in self._called
            self.call(initialiser, [], self._table_parameter(initialiser) if is_own else {})
            return
        for node in ast.walk(class_.definition) if class_.definition else ():
            match node:
                case ast.Subscript(
                    value=ast.Attribute(value=ast.Name(id="self"), attr=held), slice=ast.Constant() as key
                ):
                    if key.value in self.state.kinds and class_.find(held) is None:
                        instance.attributes.setdefault(held, self.state.batch(origin=held))

    def _keep_results(self, module: Instance) -> None:
        """A fragment works on a table that it never reads or writes, so what it leaves there is its result."""
        for frame in module.attributes.values():
            if not isinstance(frame, Frame) or not isinstance(frame.origin, str) or frame.shape != "table":
                continue
            for name, term in frame.columns.items():
                self.state.line = self.state.flow.steps.get(term, self.state.line)
                # Coercing is deliberate, and a column that is only tidied may keep its gaps.
                accepted = (Op.UNPARSABLE, Op.MISSING) if name in self.state.kinds else (Op.UNPARSABLE,)
                for cause in why_missing(term):
                    if conjuncts(cause) and conjuncts(cause)[-1].op not in accepted:
                        self.state.need(cause, "damage", "a result is missing otherwise", frame.rows)

    def free_name(self, name: str) -> Value:
        if name in _CUSTOMARY_IMPORTS or hasattr(builtins, name):
            return External(_CUSTOMARY_IMPORTS.get(name, name))
        value = self._guess(name, self._main.tree, "", tabular=True) or External(name)
        scope = self.scope
        while scope.parent is not None:
            scope = scope.parent
        scope.names[name] = value
        return value

    def _enter(self, function: Function) -> None:
        """Call a function that the file itself never calls, with the batch where it seems to take one."""
        inner, state = function.wrapped or function, self.state
        if inner.node in self._called:
            return
        # A framework validates a message against the handler's model. Code that reads the batch does that itself.
        if not state.names_asked and any(map(is_model, self._declared(inner).values())):
            if not any(map(_ROUTE.search, inner.decorators)):
                with self._way_in():
                    self.call(Method(Instance({"function": function}, type_name="Handler"), "entry"), [])
            return
        batches = self._guesses(function)
        if not batches and state.names_asked:
            return
        names = _parameters(function)
        takes_one = any(is_tree(value) or getattr(value, "shape", "") == "row" for value in batches.values())
        with self._way_in(per_row=takes_one or (bool(names) and not batches and self.reads_kafka)):
            if function.wrapped:
                result = self._call_function(function, [batches.get(p) or unknown() for p in names], {})
            else:
                result = self._call_function(function, [], batches)
        objections = [need for flag in as_cell(result).term.walk() for need in state.objections.get(flag, ())]
        # Code that answers False for a whole batch because a value is missing or unreadable is a check of the batch.
        if any(part.op in _ILL_FORMED for need in objections for part in need.when.walk()):
            state.flow.needs += objections
        else:
            state.use("output", result)

    def _guesses(self, function: Function) -> dict[str, Value]:
        node = (function.wrapped or function).node
        parameters = node.args.args[function.receiver is not None :]
        guesses = {
            p.arg: self._guess(p.arg, node, ast.unparse(p.annotation) if p.annotation else "") for p in parameters
        }
        return {name: value for name, value in guesses.items() if value is not None}

    def _guess(self, name: str, body: ast.AST, annotation: str, tabular: bool = False) -> Value | None:
        imported = self._main.imports
        library: Library = "polars" if "polars" in imported else "spark" if "pyspark" in imported else "pandas"
        shape = guess_shape(name, body, self._main.tree, self.state.kinds, annotation, tabular or self._has_tables)
        is_named = self.state.tables is not None and name in self.state.tables.samples and self._has_tables
        if shape == "table" or (shape is None and is_named):
            return self.state.batch(library, origin=name)
        if shape is None:
            return None
        if self.state.sample_is_table and not self.reads_kafka:
            return self.state.batch("python", origin=name).copy(shape=shape)
        record = self.state.record(Guess(name, id(body)))
        return record if shape == "row" else Items(repeated=[(record, TRUE)])

    @cached_property
    def _has_tables(self) -> bool:
        return not self._main.imports.isdisjoint({"pandas", "polars", "pyspark", "numpy", "sklearn"})

    @cached_property
    def _objects(self) -> dict[Instance, Instance]:
        return {}


def _parameters(function: Function) -> list[str]:
    return [parameter.arg for parameter in (function.wrapped or function).node.args.args][
        function.receiver is not None :
    ]
