"""Follow Python statements down every branch that some batch could take."""

import ast
from collections.abc import Sequence

from prismadv.evidence.code.dataflow import Need
from prismadv.evidence.code.operations import containers, trees
from prismadv.evidence.code.python import assignment, operators
from prismadv.evidence.code.python.expressions import Evaluator
from prismadv.evidence.code.python.patterns import as_if_chain
from prismadv.evidence.code.symbolic.algebra import arithmetic
from prismadv.evidence.code.symbolic.logic import beyond, both, either, is_about_items, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.simplify import simplified
from prismadv.evidence.code.symbolic.terms import FALSE, ONE, TRUE, Term, aggregate, bounded, opaque
from prismadv.evidence.code.values import (
    Cell,
    Function,
    Instance,
    Value,
    merge,
    plain,
    unknown,
)
from prismadv.evidence.code.values.handlers import Handler, drops_record

_JUMPS = ast.Return | ast.Continue | ast.Break
_RECEIVERS = {"poll", "consume", "getone", "getmany", "readline", "loads", "model_validate_json"}
GATED_BATCH = unknown()  # What the gate's own client yields.


class StatementWalker(Evaluator):
    returned: list[tuple[Term, Value]]
    reads_kafka: bool
    _jumps: dict[type, list[tuple[Term, dict[str, Value]]]] | None = None  # Where `break` and `continue` were reached.

    def run(self, body: Sequence[ast.stmt]) -> None:
        for statement in body:
            if self.state.when is FALSE:
                return
            self.at(statement.lineno)
            self.execute(statement)

    def execute(self, node: ast.stmt) -> None:
        state = self.state
        match node:
            case ast.Assign() | ast.AnnAssign() if node.value is not None:
                value = self.evaluate(node.value)
                self.at(node.lineno)
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self.bind(target, value)
            case ast.AugAssign():
                self.bind(
                    node.target, operators.binary(state, node.op, self.evaluate(node.target), self.evaluate(node.value))
                )
            case ast.Expr():
                if isinstance(value := self.evaluate(node.value), Cell):
                    # What is called for no result may be called to change its argument.
                    state.refill(state.lent.get(value.term, ()))
            case ast.If():
                self._if(node)
            case ast.For() | ast.AsyncFor():
                with state.surviving():
                    self._for(node)
            case ast.While():
                polls = self.reads_kafka or any(getattr(n, "attr", "") in _RECEIVERS for n in ast.walk(node))
                self.evaluate(node.test)
                self._loop_body(node.body, TRUE, per_row=polls)
            case ast.Global() | ast.Nonlocal():
                self.scope.shared.update(node.names)
            case ast.Delete():
                for target in (target for target in node.targets if isinstance(target, ast.Subscript)):
                    assignment.delete_item(state, self.evaluate(target.value), self.evaluate(target.slice))
            case ast.Try():
                self._try(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.Match():
                self.run(as_if_chain(node))
            case ast.Assert():
                state.tested.clear()
                holds = operators.condition(self.evaluate(node.test))
                self._require_tested()
                state.crash(negate(holds), "AssertionError", "the task asserts it")
            case ast.Raise():
                self.stop(_exception_name(node.exc), "the task raises an error otherwise")
            case ast.Return():
                value = self.evaluate(node.value)
                self.returned.append((state.when, value))
                state.when = FALSE
            case ast.Continue() | ast.Break():
                if self._jumps is not None:
                    self._jumps[type(node)].append((state.when, dict(self.scope.names)))
                state.when = FALSE

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        suppressed: list[ast.expr] = []
        handlers = self.state.handlers
        for item in node.items:
            value = self.evaluate(item.context_expr)
            entered = (
                self.attribute(value, name) for name in ("__enter__", "__aenter__") if isinstance(value, Instance)
            )
            held = next((self.call(method, []) for method in entered if isinstance(method, Function)), value)
            if item.optional_vars is not None:
                self.bind(item.optional_vars, held)
            if value is GATED_BATCH:
                # An exception that leaves this block fails the batch, whoever catches it.
                self.state.handlers = []
            if isinstance(value, Instance) and value.type_name == "suppress":
                errors = containers.elements(value.attributes["exceptions"])
                suppressed += [ast.Name(getattr(error, "name", "").rpartition(".")[2]) for error, _ in errors]
        try:
            if suppressed:
                self._try(ast.Try(node.body, [ast.ExceptHandler(ast.Tuple(suppressed), None, [])], [], []))
            else:
                self.run(node.body)
        finally:
            self.state.handlers = handlers

    def stop(self, exception: str, reason: str) -> None:
        """The task gives up here, so the path that leads here is what it cannot take."""
        self.state.crash(TRUE, exception, reason)
        self.state.when = FALSE

    def bind(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name():
                if plain(value) is False:
                    self._note_objection(target.id)
                self.scope.bind(target.id, value)
            case ast.Tuple() | ast.List():
                for part, item in zip(target.elts, assignment.unpack(self.state, value, len(target.elts)), strict=True):
                    self.bind(part, item)
            case ast.Subscript():
                changed = assignment.set_item(
                    self.state, self.evaluate(target.value), self.evaluate(target.slice), value
                )
                if changed is not None:
                    indexer = isinstance(target.value, ast.Attribute) and target.value.attr in ("loc", "iloc")
                    self.bind(
                        target.value.value if indexer and isinstance(target.value, ast.Attribute) else target.value,
                        changed,
                    )
            case ast.Attribute():
                assignment.set_attribute(self.state, self.evaluate(target.value), target.attr, value)
            case ast.Starred():
                self.bind(target.value, value)

    def _note_objection(self, name: str) -> None:
        """A row clears a variable that was set before the loop over rows began."""
        state, held = self.state, self.scope.names.get(name)
        for flag in (part for part in held.term.walk() if part.op is Op.CARRIED) if isinstance(held, Cell) else ():
            need = Need(TRUE, state.when, "damage", "the task declares the data invalid otherwise", state.line)
            state.objections.setdefault(flag, []).append(need)

    def _require_tested(self) -> None:
        for name in self.state.tested:
            self.state.pick(self.state.batch(), name)

    def _if(self, node: ast.If) -> None:
        state = self.state
        earlier = list(state.tested)
        state.tested.clear()
        holds = operators.condition(self.evaluate(node.test))
        holds = simplified(holds, state.when) if holds.places else holds
        tested = list(state.tested)
        if not holds.is_literal:
            if node.orelse and not isinstance(node.orelse[0], ast.If) and not _gives_up(node.orelse):
                state.flow.fallbacks.update(holds.columns)
            with state.tolerating(tested):
                return self._branch([(holds, node.body), (negate(holds), node.orelse)])
        taken, skipped = (node.body, node.orelse) if holds is TRUE else (node.orelse, node.body)
        if _gives_up(skipped):
            # As in `lacking = set(wanted) - set(df.columns)` followed by `if lacking: raise`.
            state.tested = tested or earlier
            self._require_tested()
            return self.run(taken)
        if skipped and holds is FALSE:
            state.optional.update(tested)
        with state.tolerating(tested):
            return self.run(taken)

    def _branch(self, branches: Sequence[tuple[Term, Sequence[ast.stmt]]]) -> None:
        state, start, names = self.state, self.state.when, self.scope.names
        ends, caught = [], state.caught
        for holds, body in branches:
            state.when, self.scope.names = both(start, holds), dict(names)
            self.run(body)
            ends.append((state.when, self.scope.names))
        self._join(start, ends)
        leaves = (node for _, body in branches for s in body for node in ast.walk(s) if isinstance(node, _JUMPS))
        if state.when is not FALSE and state.caught == caught and not any(leaves):
            # A row that raised has failed the batch, so later checks need not leave it out.
            state.when = start

    def _join(self, start: Term, ends: Sequence[tuple[Term, dict[str, Value]]]) -> None:
        alive = [(when, names) for when, names in ends if when is not FALSE] or [(FALSE, ends[-1][1])]
        self.state.when = either(*(when for when, _ in alive))
        if self.state.when.places and len(alive) > 1:
            self.state.when = both(
                start, bounded(simplified(either(*(beyond(when, start) for when, _ in alive)), start))
            )
        merged = dict(alive[-1][1])
        for when, names in reversed(alive[:-1]):
            merged |= {name: merge(beyond(when, start), value, merged.get(name)) for name, value in names.items()}
        self.scope.names = merged

    def _for(self, node: ast.For | ast.AsyncFor) -> None:
        items = self.iterate(node.iter)
        if self.reads_kafka and len(items) > 1 and ast.unparse(node.iter).startswith("range("):
            # So many polls, or so many tries.
            is_used = any(
                getattr(n, "slice", None) and ast.unparse(n.slice) == ast.unparse(node.target)
                for n in ast.walk(node)
                if isinstance(n, ast.Subscript)
            )
            items = items if is_used else [(unknown(kind="number"), TRUE)]
        stored = (n.slice for n in ast.walk(node) if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store))
        self.note_renaming(node.target, stored, items)
        if _stops_early(node):
            items = [(item, rows and trees.some_of(rows)) for item, rows in items]
        may_leave = self.state.handlers or any(isinstance(part, ast.Return | ast.Break) for part in ast.walk(node))
        # A loop over an object's entries sees each of the sample's keys, on the records that have it.
        are_keys = [rows is not None and rows.op is Op.KIND and not is_about_items(rows) for _, rows in items]
        is_listed = may_leave and all(rows is None for _, rows in items)
        if self.state.row_depth and (is_listed or (items and all(are_keys))):
            return self._unroll(node, items)
        for item, rows in items:
            self.at(node.lineno)
            start, returns = self.state.when, len(self.returned)
            with self.state.assuming(rows or TRUE):
                self.bind(node.target, item)
            self._loop_body(node.body, rows or TRUE, per_row=rows is not None)
            for left, _ in self.returned[returns:] if rows is not None and rows.places and self.state.row_depth else ():
                # A record that left from within its own items gets no further.
                self.state.when = both(self.state.when, negate(beyond(left, start)))
        return self.run(node.orelse)

    def _unroll(self, node: ast.For | ast.AsyncFor, items: list[tuple[Value, Term | None]]) -> None:
        """In a loop over one record's fields, a record that leaves gets no further."""
        state, start, outer = self.state, self.state.when, self._jumps
        broken: list[tuple[Term, dict[str, Value]]] = []
        try:
            for item, rows in items:
                before, self._jumps = state.when, {ast.Break: broken, ast.Continue: []}
                passed_over = (both(before, negate(rows or TRUE)), dict(self.scope.names))
                state.when = both(before, rows or TRUE)
                self.bind(node.target, item)
                self.run(node.body)
                self._join(before, [*self._jumps[ast.Continue], (state.when, self.scope.names), passed_over])
        finally:
            self._jumps = outer
        self.run(node.orelse)
        self._join(start, [*broken, (state.when, self.scope.names)])

    def _loop_body(self, body: Sequence[ast.stmt], rows: Term, per_row: bool) -> None:
        """A variable that the body changes holds something unknown from earlier rows."""
        assigned = {n.id for s in body for n in ast.walk(s) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        carried = {}
        for name in sorted(assigned) if per_row else ():
            if isinstance(before := self.scope.names.get(name), Cell) and not before.term.per_row:
                marker = Term(Op.CARRIED, (), name, before.term.kind, frozenset(), 1, False)
                carried[name] = (before.term, marker)
                self.scope.names[name] = before.with_term(marker)
        outer, self._jumps = self._jumps, None
        try:
            with self.state.assuming(rows, per_row):
                self.run(body)
        finally:
            self._jumps = outer
        for name, (before_term, marker) in carried.items():
            if not isinstance(changed := self.scope.names[name], Cell):
                continue
            after = changed.term
            counted = _counted_rows(after, marker)
            total = aggregate("fold", after) if counted is None else aggregate("count", rows=both(rows, counted))
            if self.state.row_depth and rows.places:
                # It sums up one record's items, not the batch.
                total = opaque(after, kind=after.kind) if counted is None else trees.count_of(both(rows, counted))
            self.scope.names[name] = Cell(total if counted is None else arithmetic("+", before_term, total))

    def _try(self, node: ast.Try) -> None:
        state, start, names, caught = self.state, self.state.when, dict(self.scope.names), self.state.caught
        # Outside a loop over rows, a handler with no way round abandons the whole batch, whatever it prints.
        clauses = [h for h in node.handlers if _gives_up(h.body) or state.row_depth or _recovers(h.body)]
        handlers = [
            Handler(
                frozenset(_exception_names(h.type)),
                node,
                _raised_by(h),
                bool(state.row_depth),
                drops_record(h, node.body),
            )
            for h in clauses
        ]
        recovering = [h for h in clauses if not _gives_up(h.body)]
        state.handlers += reversed(handlers)
        try:
            self.run(node.body)
        finally:
            del state.handlers[len(state.handlers) - len(handlers) :]
        self.run(node.orelse)
        ends = [(state.when, self.scope.names)]
        for clause, handler in zip(recovering, (h for h in handlers if h.raises is None), strict=True):
            reached = either(
                *(when for when in handler.reached if not any(part.op is Op.ABSENT for part in when.walk()))
            )
            state.when, self.scope.names = reached, dict(names)
            if clause.name:
                self.scope.names[clause.name] = unknown()
            self.run(clause.body)
            ends.insert(0, (state.when, self.scope.names))
        everyone_goes_on = all(when is not FALSE for when, _ in ends)
        self._join(start, ends)
        if (
            everyone_goes_on
            and state.caught == caught
            and not any(isinstance(n, ast.Return | ast.Continue | ast.Raise) for n in ast.walk(node))
        ):
            state.when = start
        # This runs on every way out, and lets each go on as it was.
        with state.assuming(TRUE):
            state.when = start
            self.run(node.finalbody)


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


def _gives_up(body: Sequence[ast.stmt]) -> bool:
    last = body[-1] if body else None
    exits = (
        isinstance(last, ast.Expr)
        and isinstance(last.value, ast.Call)
        and ast.unparse(last.value.func).endswith("exit")
    )
    return exits or isinstance(last, ast.Raise)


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


def _exception_names(node: ast.expr | None) -> list[str]:
    return [_exception_name(part) for part in (node.elts if isinstance(node, ast.Tuple) else [node])]
