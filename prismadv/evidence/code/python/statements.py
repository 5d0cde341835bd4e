"""Follow Python statements down every branch that some batch could take."""

import ast
from collections.abc import Sequence
from types import UnionType

from prismadv.evidence.code.operations.structures import containers, trees
from prismadv.evidence.code.python import assignment, operators
from prismadv.evidence.code.python.assignment import bind
from prismadv.evidence.code.python.expressions import Looped, attribute, iterate, note_renaming
from prismadv.evidence.code.python.patterns import as_if_chain
from prismadv.evidence.code.python.walk import Branch, Walk
from prismadv.evidence.code.symbolic.algebra import arithmetic
from prismadv.evidence.code.symbolic.logic import beyond, both, either, is_about_items, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.simplify import simplified
from prismadv.evidence.code.symbolic.terms import FALSE, ONE, TRUE, Term, aggregate, bounded, opaque
from prismadv.evidence.code.values import Cell, Function, Instance
from prismadv.evidence.code.values.derive import unknown
from prismadv.evidence.code.values.handlers import Handler, drops_record
from prismadv.evidence.code.values.merge import merge
from prismadv.evidence.code.values.state import replaced

_JUMPS = ast.Return | ast.Continue | ast.Break
_RECEIVERS = {"poll", "consume", "getone", "getmany", "readline", "loads", "model_validate_json"}
GATED_BATCH = unknown()  # What the gate's own client yields.


def execute(walk: Walk, node: ast.stmt) -> None:
    state = walk.state
    match node:
        case ast.Assign() | ast.AnnAssign() if node.value is not None:
            value = walk.evaluate(node.value)
            walk.at(node.lineno)
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                bind(walk, target, value)
        case ast.AugAssign():
            held, operand = walk.evaluate(node.target), walk.evaluate(node.value)
            bind(walk, node.target, operators.binary(state, node.op, held, operand))
        case ast.Expr():
            if isinstance(value := walk.evaluate(node.value), Cell):
                # What is called for no result may be called to change its argument.
                state.refill(state.lent.get(value.term, ()))
        case ast.If():
            _if(walk, node)
        case ast.For() | ast.AsyncFor():
            with state.surviving():
                _for(walk, node)
        case ast.While():
            polls = walk.reads_kafka or any(getattr(n, "attr", "") in _RECEIVERS for n in ast.walk(node))
            walk.evaluate(node.test)
            _loop_body(walk, node.body, TRUE, per_row=polls)
        case ast.Global() | ast.Nonlocal():
            walk.scope.shared.update(node.names)
        case ast.Delete():
            for target in (target for target in node.targets if isinstance(target, ast.Subscript)):
                assignment.delete_item(state, walk.evaluate(target.value), walk.evaluate(target.slice))
        case ast.Try():
            _try(walk, node)
        case ast.With() | ast.AsyncWith():
            with replaced(state, handlers=state.handlers):
                _with(walk, node)
        case ast.Match():
            walk.run(as_if_chain(node))
        case ast.Assert():
            state.tested.clear()
            holds = operators.condition(walk.evaluate(node.test))
            _require_tested(walk)
            state.crash(negate(holds), "AssertionError", "the task asserts it")
        case ast.Raise():
            walk.stop(_exception_name(node.exc), "the task raises an error otherwise")
        case ast.Return():
            value = walk.evaluate(node.value)
            walk.returned.append((state.when, value))
            state.when = FALSE
        case ast.Continue() | ast.Break():
            if walk.jumps is not None:
                walk.jumps[type(node)].append((state.when, dict(walk.scope.names)))
            state.when = FALSE


def _with(walk: Walk, node: ast.With | ast.AsyncWith) -> None:
    suppressed: list[ast.expr] = []
    for item in node.items:
        value = walk.evaluate(item.context_expr)
        entered = (attribute(walk, value, name) for name in ("__enter__", "__aenter__") if isinstance(value, Instance))
        held = next((walk.call(method, []) for method in entered if isinstance(method, Function)), value)
        if item.optional_vars is not None:
            bind(walk, item.optional_vars, held)
        if value is GATED_BATCH:
            # An exception that leaves this block fails the batch, whoever catches it.
            walk.state.handlers = []
        if isinstance(value, Instance) and value.type_name == "suppress":
            errors = containers.elements(value.attributes["exceptions"])
            suppressed += [ast.Name(getattr(error, "name", "").rpartition(".")[2]) for error, _ in errors]
    if suppressed:
        _try(walk, ast.Try(node.body, [ast.ExceptHandler(ast.Tuple(suppressed), None, [])], [], []))
    else:
        walk.run(node.body)


def _require_tested(walk: Walk) -> None:
    for name in walk.state.tested:
        walk.state.pick(walk.state.batch(), name)


def _if(walk: Walk, node: ast.If) -> None:
    state = walk.state
    earlier = list(state.tested)
    state.tested.clear()
    holds = operators.condition(walk.evaluate(node.test))
    holds = simplified(holds, state.when) if holds.places else holds
    tested = list(state.tested)
    if not holds.is_literal:
        if node.orelse and not isinstance(node.orelse[0], ast.If) and not _gives_up(node.orelse):
            state.flow.fallbacks.update(holds.columns)
        with state.tolerating(tested):
            return _branch(walk, node, holds)
    taken, skipped = (node.body, node.orelse) if holds is TRUE else (node.orelse, node.body)
    if _gives_up(skipped):
        # As in `lacking = set(wanted) - set(df.columns)` followed by `if lacking: raise`.
        state.tested = tested or earlier
        _require_tested(walk)
        return walk.run(taken)
    if skipped and holds is FALSE:
        state.optional.update(tested)
    with state.tolerating(tested):
        return walk.run(taken)


def _branch(walk: Walk, node: ast.If, holds: Term) -> None:
    state, start, names = walk.state, walk.state.when, walk.scope.names
    ends, caught = [], state.caught
    for taken, body in ((holds, node.body), (negate(holds), node.orelse)):
        state.when, walk.scope.names = both(start, taken), dict(names)
        walk.run(body)
        ends.append((state.when, walk.scope.names))
    _join(walk, start, ends)

    if state.when is not FALSE and state.caught == caught and not _has(node, _JUMPS):
        # A row that raised has failed the batch, so later checks need not leave it out.
        state.when = start


def _join(walk: Walk, start: Term, ends: Sequence[Branch]) -> None:
    alive = [(when, names) for when, names in ends if when is not FALSE] or [(FALSE, ends[-1][1])]
    walk.state.when = either(*(when for when, _ in alive))
    if walk.state.when.places and len(alive) > 1:
        walk.state.when = both(start, bounded(simplified(either(*(beyond(when, start) for when, _ in alive)), start)))
    merged = dict(alive[-1][1])
    for when, names in reversed(alive[:-1]):
        merged |= {name: merge(beyond(when, start), value, merged.get(name)) for name, value in names.items()}
    walk.scope.names = merged


def _for(walk: Walk, node: ast.For | ast.AsyncFor) -> None:
    items = iterate(walk, node.iter)
    if walk.reads_kafka and len(items) > 1 and ast.unparse(node.iter).startswith("range("):
        # So many polls, or so many tries.
        indices = (ast.unparse(part.slice) for part in ast.walk(node) if isinstance(part, ast.Subscript))
        items = items if ast.unparse(node.target) in indices else [(unknown(kind="number"), TRUE)]
    stored = (n.slice for n in ast.walk(node) if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store))
    note_renaming(walk, node.target, stored, items)
    if _stops_early(node):
        items = [(item, rows and trees.some_of(rows)) for item, rows in items]
    may_leave = walk.state.handlers or _has(node, ast.Return | ast.Break)
    # A loop over an object's entries sees each of the sample's keys, on the records that have it.
    are_keys = [rows is not None and rows.op is Op.KIND and not is_about_items(rows) for _, rows in items]
    is_listed = may_leave and all(rows is None for _, rows in items)
    if walk.state.row_depth and (is_listed or (items and all(are_keys))):
        return _unroll(walk, node, items)
    for item, rows in items:
        walk.at(node.lineno)
        start, returns = walk.state.when, len(walk.returned)
        with walk.state.assuming(rows or TRUE):
            bind(walk, node.target, item)
        _loop_body(walk, node.body, rows or TRUE, per_row=rows is not None)
        for left, _ in walk.returned[returns:] if rows is not None and rows.places and walk.state.row_depth else ():
            # A record that left from within its own items gets no further.
            walk.state.when = both(walk.state.when, negate(beyond(left, start)))
    return walk.run(node.orelse)


def _unroll(walk: Walk, node: ast.For | ast.AsyncFor, items: Looped) -> None:
    """In a loop over one record's fields, a record that leaves gets no further."""
    state, start = walk.state, walk.state.when
    broken: list[Branch] = []
    for item, rows in items:
        before, continued = state.when, list[Branch]()
        passed_over = (both(before, negate(rows or TRUE)), dict(walk.scope.names))
        state.when = both(before, rows or TRUE)
        with replaced(walk, jumps={ast.Break: broken, ast.Continue: continued}):
            bind(walk, node.target, item)
            walk.run(node.body)
        _join(walk, before, [*continued, (state.when, walk.scope.names), passed_over])
    walk.run(node.orelse)
    _join(walk, start, [*broken, (state.when, walk.scope.names)])


def _loop_body(walk: Walk, body: Sequence[ast.stmt], rows: Term, per_row: bool) -> None:
    """A variable that the body changes holds something unknown from earlier rows."""
    assigned = {n.id for s in body for n in ast.walk(s) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    carried = {}
    for name in sorted(assigned) if per_row else ():
        if isinstance(before := walk.scope.names.get(name), Cell) and not before.term.per_row:
            marker = Term(Op.CARRIED, (), name, before.term.kind, frozenset(), 1, False)
            carried[name] = (before.term, marker)
            walk.scope.names[name] = before.with_term(marker)
    with replaced(walk, jumps=None), walk.state.assuming(rows, per_row):
        walk.run(body)
    for name, (before_term, marker) in carried.items():
        if not isinstance(changed := walk.scope.names[name], Cell):
            continue
        after = changed.term
        counted = _counted_rows(after, marker)
        total = aggregate("fold", after) if counted is None else aggregate("count", rows=both(rows, counted))
        if walk.state.row_depth and rows.places:
            # It sums up one record's items, not the batch.
            total = opaque(after, kind=after.kind) if counted is None else trees.count_of(both(rows, counted))
        walk.scope.names[name] = Cell(total if counted is None else arithmetic("+", before_term, total))


def _try(walk: Walk, node: ast.Try) -> None:
    state, start, names, caught = walk.state, walk.state.when, dict(walk.scope.names), walk.state.caught
    handlers, per_record = {}, bool(state.row_depth)
    # Outside a loop over rows, a handler with no way round abandons the whole batch, whatever it prints.
    for clause in (h for h in node.handlers if _gives_up(h.body) or state.row_depth or _recovers(h.body)):
        taken = frozenset(map(_exception_name, getattr(clause.type, "elts", [clause.type])))
        handlers[clause] = Handler(taken, node, _raised_by(clause), per_record, drops_record(clause, node.body))
    with replaced(state, handlers=[*state.handlers, *reversed(handlers.values())]):
        walk.run(node.body)
    walk.run(node.orelse)
    ends = [(state.when, walk.scope.names)]
    for clause, handler in (pair for pair in handlers.items() if pair[1].raises is None):
        reached = either(*(when for when in handler.reached if not any(part.op is Op.ABSENT for part in when.walk())))
        state.when, walk.scope.names = reached, dict(names)
        if clause.name:
            walk.scope.names[clause.name] = unknown()
        walk.run(clause.body)
        ends.insert(0, (state.when, walk.scope.names))
    everyone_goes_on = all(when is not FALSE for when, _ in ends)
    _join(walk, start, ends)

    if everyone_goes_on and state.caught == caught and not _has(node, ast.Return | ast.Continue | ast.Raise):
        state.when = start
    # This runs on every way out, and lets each go on as it was.
    with replaced(state, when=start):
        walk.run(node.finalbody)


def _counted_rows(term: Term, counter: Term) -> Term | None:
    """The rows on which a loop adds one to a counter, if that is all that it does to it."""
    if term is counter:
        return FALSE
    if term.op is Op.ADD and term.args == (counter, ONE):
        return TRUE
    if term.op is not Op.CASE or term.size > 200:
        return None
    then, otherwise = (_counted_rows(choice, counter) for choice in term.args[1:])
    if then is None or otherwise is None:
        return None
    return either(both(term.args[0], then), both(negate(term.args[0]), otherwise))


def _stops_early(loop: ast.For | ast.AsyncFor) -> bool:
    """It ends at the item that it looks for. One that returns only to refuse a record sees all of a sound one."""
    own = {n.id for n in ast.walk(loop) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}

    def stops(node: ast.AST, is_inner: bool) -> bool:
        match node:
            case ast.Break():
                return not is_inner
            case ast.Return(value=ast.Constant(value=found)):
                return found is True
            case ast.Return(value=ast.expr() as found) if not isinstance(found, ast.Tuple | ast.JoinedStr):
                return any(isinstance(part, ast.Name) and part.id in own for part in ast.walk(found))
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.expr():
                return False
        is_inner |= isinstance(node, ast.For | ast.AsyncFor | ast.While)
        return any(stops(child, is_inner) for child in ast.iter_child_nodes(node))

    return isinstance(loop.body[-1], ast.Return) or any(stops(statement, False) for statement in loop.body)


def _has(node: ast.AST, kinds: type | UnionType) -> bool:
    return any(isinstance(part, kinds) for part in ast.walk(node))


def _gives_up(body: Sequence[ast.stmt]) -> bool:
    match body:
        case [*_, ast.Expr(ast.Call(callee))]:
            return ast.unparse(callee).endswith("exit")
    return bool(body) and isinstance(body[-1], ast.Raise)


def _raised_by(clause: ast.ExceptHandler) -> str | None:
    if not _gives_up(clause.body):
        return None
    if not isinstance(last := clause.body[-1], ast.Raise):
        return "SystemExit"
    return "" if last.exc is None or getattr(last.exc, "id", "") == clause.name else _exception_name(last.exc)


def _recovers(body: Sequence[ast.stmt]) -> bool:
    return any(isinstance(statement, ast.Assign | ast.Return | ast.Pass | ast.Continue) for statement in body)


def _exception_name(node: ast.expr | None) -> str:
    named = node.func if isinstance(node, ast.Call) else node
    return "Exception" if named is None else ast.unparse(named).rpartition(".")[2]
