"""Call one of the task's own functions."""

import ast

from prismadv.evidence.code.operations.structures import mappings, records
from prismadv.evidence.code.python import classes, definitions
from prismadv.evidence.code.python.walk import Walk
from prismadv.evidence.code.symbolic.logic import beyond, both, either
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE
from prismadv.evidence.code.values import Cell, Entries, Function, Items, Scope, Value
from prismadv.evidence.code.values.derive import is_unknown, presence, unknown
from prismadv.evidence.code.values.merge import first_of, present_on
from prismadv.evidence.code.values.state import replaced

MAX_CALL_DEPTH = 30


def call_function(walk: Walk, function: Function, args: list[Value], kwargs: dict[str, Value]) -> Value:
    node, state, start = function.node, walk.state, walk.state.when
    if node in walk.running or len(walk.running) >= MAX_CALL_DEPTH:
        return unknown(*args) if node in walk.running else state.lose("the calls are nested too deeply", *args)
    walk.called.add(node)
    scope = Scope(function.scope.file, parent=function.scope)
    args = args if function.receiver is None else [function.receiver, *args]
    if function.owner is not None and args:
        scope.names |= {"<class>": function.owner, "<self>": args[0]}  # For `super()`.
    with walk.visiting(scope), replaced(state, when=start), replaced(walk, returned=[], running=(*walk.running, node)):
        _bind_parameters(walk, function, args, kwargs)
        if isinstance(node, ast.Lambda):
            return walk.evaluate(node.body)
        yielded = scope.names["<yielded>"] = Items(born=state.when)
        walk.run(node.body)
        exits = walk.returned + ([(state.when, Cell(NULL))] if state.when is not FALSE else [])
    if yielded.fixed or yielded.repeated:
        is_manager = any(name.endswith("contextmanager") for name in function.decorators)
        return yielded.each()[0][0] if is_manager else yielded
    exits = [(beyond(when, start), value) for when, value in exits]
    result = first_of(exits) or Cell(NULL)
    if all(presence(value) is TRUE for _, value in exits):
        return result
    return present_on(result, either(*(both(when, presence(value)) for when, value in exits)))


def _bind_parameters(walk: Walk, function: Function, args: list[Value], kwargs: dict[str, Value]) -> None:
    parameters, names, kwargs = function.node.args, walk.scope.names, dict(kwargs)
    positional = [parameter.arg for parameter in parameters.posonlyargs + parameters.args]
    written = [*zip(reversed(positional), reversed(parameters.defaults), strict=False)]
    written += [(p.arg, node) for p, node in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True) if node]
    declared, spread = [*positional, *(p.arg for p in parameters.kwonlyargs)], kwargs.pop(mappings.SPREAD, None)
    given = dict(zip(positional, args, strict=False))
    given |= {k: records.claim(walk.state, v, k not in dict(written)) for k, v in kwargs.items() if k in declared}
    defaults = {name: walk.evaluate(node) for name, node in written if name not in given}
    if spread is not None:
        wanted = {name: defaults.get(name) for name in declared if name not in given}
        given |= mappings.keywords(walk.state, spread, wanted, closed=not parameters.kwarg)
    names |= {name: given.get(name) or defaults.get(name) or unknown() for name in declared}
    if walk.classes and any(is_unknown(names[name]) for name in declared):
        # What is injected from outside is of the class that the parameter declares.
        for name, type_ in definitions.declared(walk, function).items():
            names[name] = (is_unknown(names[name]) and classes.object_of(walk, type_)) or names[name]
    if parameters.vararg:
        names[parameters.vararg.arg] = Items(args[len(positional) :])
    if parameters.kwarg:
        others = names[parameters.kwarg.arg] = Entries(born=walk.state.when)
        others.fixed = {name: value for name, value in kwargs.items() if name not in declared}
        if spread is not None:
            mappings.spread(walk.state, others, spread)
