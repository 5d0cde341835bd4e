"""Evaluate Python expressions to symbolic values."""

import ast
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from prismadv.evidence.code.lookups.keys import found_for_sure
from prismadv.evidence.code.operations import containers, dispatch, mappings, numbers, text, trees
from prismadv.evidence.code.operations.frameworks import quix
from prismadv.evidence.code.python import access, operators
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import concatenate, truth
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, NULL, TRUE, ZERO, Term, field, literal
from prismadv.evidence.code.values import (
    Cell,
    Entries,
    Frame,
    Function,
    Groups,
    Instance,
    Items,
    Method,
    Scope,
    Value,
    as_cell,
    combine,
    constant,
    is_tree,
    is_unknown,
    merge,
    plain,
    unknown,
)
from prismadv.evidence.code.values.state import State

_MAX_PIECES = 60
_ASSIGNMENT = re.compile(r"\s*(\w+)\s*=(?!=)")
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class Evaluator(ABC):
    state: State
    scope: Scope
    _searched: ast.expr | None = None  # A generator that runs only as far as its first result.

    @abstractmethod
    def call(self, callee: Value, args: list[Value], kwargs: dict[str, Value] | None = None) -> Value: ...

    @abstractmethod
    def bind(self, target: ast.expr, value: Value) -> None: ...

    @abstractmethod
    def free_name(self, name: str) -> Value: ...

    @abstractmethod
    def at(self, line: int) -> None: ...

    def evaluate(self, node: ast.expr | None) -> Value:
        if node is None:
            return Cell(NULL)
        state, losses = self.state, len(self.state.flow.losses)
        with state.surviving():
            value = self._evaluate(node)
        if state.shapes.meet(value, node) and (fit := state.hindsight.recognised.get(node)):
            del state.flow.losses[losses:]
            if not fit.is_firm(alone=len({own.keys for own in state.hindsight.recognised.values()}) == 1):
                state.flow.doubtful.update(str((fit.place / key).path) for key in fit.keys)
            value = Cell(field(fit.place))
        if isinstance(value, Cell):
            self.state.step(value.term)
        return value

    def _evaluate(self, node: ast.expr) -> Value:
        state = self.state
        match node:
            case ast.Constant():
                return constant(node.value)
            case ast.Name():
                return self._settled(self.scope.find(node.id) or self.free_name(node.id), node.id)
            case ast.Attribute():
                return self._settled(self.attribute(self.evaluate(node.value), node.attr), f".{node.attr}")
            case ast.Subscript():
                owner, key = self.evaluate(node.value), self.evaluate(node.slice)
                self.at(node.lineno)
                return access.get_item(
                    state,
                    owner,
                    self.call(key, [getattr(owner, "receiver", owner)]) if isinstance(key, Function) else key,
                )
            case ast.Slice():
                return access.slice_of(*map(self.evaluate, (node.lower, node.upper, node.step)))
            case ast.List() | ast.Tuple() | ast.Set():
                items = Items(born=state.when, depth=state.row_depth, is_set=isinstance(node, ast.Set))
                items.fixed = self._spread(node.elts)
                containers.require_hashable(state, *(items.fixed if items.is_set else ()))
                return items
            case ast.Dict():
                return self._dict(node)
            case ast.BinOp():
                left, right = self.evaluate(node.left), self.evaluate(node.right)
                self.at(node.lineno)
                return operators.binary(state, node.op, left, right)
            case ast.UnaryOp():
                return self._unary(node.op, self.evaluate(node.operand))
            case ast.BoolOp():
                return self._short_circuit(isinstance(node.op, ast.And), node.values)
            case ast.Compare():
                operands = [self.evaluate(part) for part in (node.left, *node.comparators)]
                links = [operators.comparison(state, op, *operands[i : i + 2]) for i, op in enumerate(node.ops)]
                cells = [as_cell(link) for link in links]
                return links[0] if len(links) == 1 else combine(both(*(cell.term for cell in cells)), *cells)
            case ast.IfExp():
                return self._conditional(node)
            case ast.Call():
                return self._call(node)
            case ast.Lambda():
                return Function(node, self.scope)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                items = Items(born=state.when, depth=state.row_depth, is_set=isinstance(node, ast.SetComp))
                self._comprehend(node, lambda: containers.add_item(state, items, self.evaluate(node.elt)))
                return items
            case ast.DictComp():
                entries = Entries(born=state.when)
                self._comprehend(
                    node,
                    lambda: containers.store(state, entries, self.evaluate(node.key), self.evaluate(node.value)),
                )
                return entries
            case ast.JoinedStr():
                return self._format(node)
            case ast.NamedExpr():
                value = self.evaluate(node.value)
                self.bind(node.target, value)
                return value
            case ast.Yield() | ast.YieldFrom():
                method = Method(
                    self.scope.names.get("<yielded>", Items()), "append" if isinstance(node, ast.Yield) else "extend"
                )
                return self.call(method, [self.evaluate(node.value)])
            case ast.Await() | ast.Starred():
                return self.evaluate(node.value)
        return unknown()

    def _settled(self, value: Value, name: str) -> Value:
        """A flag or a counter that the code changes elsewhere may hold anything by now."""
        is_plain = isinstance(value, Cell) and value.term.is_literal and value.term.kind != "text"
        return unknown() if is_plain and name in self.state.changing else value

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Instance) and owner.variants and name not in owner.attributes:
            return dispatch.on_each(self.state, owner, lambda variant: self.attribute(variant, name))
        if isinstance(owner, Instance):
            self.state.require_kind(owner, kinds.OBJECT, "AttributeError", f"the task reads its {name}")
        found = access.get_attribute(self.state, owner, name)
        is_property = isinstance(found, Function) and any(name.endswith("property") for name in found.decorators)
        return self.call(found, []) if is_property else found

    def looped_over(self, source: Value) -> Value:
        return source

    def iterate(self, node: ast.expr) -> list[tuple[Value, Term | None]]:
        source = self.looped_over(self.evaluate(node))
        if isinstance(source, Cell) and source.term.kind == "list" and not source.vector:
            self.state.require_present(source, "TypeError", "the task loops over it")
        if isinstance(source, Instance) and source.definition is None and not source.variants:
            for protocol in (("__iter__", "__next__"), ("__aiter__", "__anext__")):
                start, step = (access.get_attribute(self.state, source, name) for name in protocol)
                if isinstance(step, Function):
                    with self.state.assuming(TRUE, per_row=True):
                        return [(self.call(step, []), TRUE)]
                source = self.call(start, []) if isinstance(start, Function) else source
        return containers.iterate(self.state, source)

    def note_renaming(
        self, target: ast.expr, stored: Iterable[ast.expr], items: list[tuple[Value, Term | None]]
    ) -> None:
        """A loop that stores an object's entries under changed keys takes other spellings than the sample's."""
        key = getattr(target.elts[0] if isinstance(target, ast.Tuple) and target.elts else target, "id", "")
        if owners := [rows.args[0].value.parent for _, rows in items if rows and rows.op is Op.KIND and rows.places]:
            calls = (part for node in stored for part in ast.walk(node) if isinstance(part, ast.Call))
            if any(isinstance(part, ast.Name) and part.id == key for call in calls for part in ast.walk(call)):
                self.state.refill(dict.fromkeys(owners))

    def _spread(self, nodes: Sequence[ast.expr]) -> list[Value]:
        values: list[Value] = []
        for node in nodes:
            value = self.evaluate(node)
            values += (
                [item for item, _ in containers.iterate(self.state, value)]
                if isinstance(node, ast.Starred)
                else [value]
            )
        return values

    def _dict(self, node: ast.Dict) -> Value:
        entries = Entries(born=self.state.when)
        for key, item in zip(node.keys, node.values, strict=True):
            value = self.evaluate(item)
            name = None if key is None else self.evaluate(key)
            if isinstance(name, Cell) and name.term.per_row:
                containers.require_hashable(self.state, name)
                entries.row_keys.append(name.term)
                entries.repeated.append((name, value))
                entries.consulted.add(name.term)
            elif name is not None:
                containers.store(self.state, entries, name, value)
            elif isinstance(value, Frame):
                entries.fixed.update((name, value.cell(name)) for name in value.columns)
            elif isinstance(value, Entries) or is_tree(value):
                mappings.spread(self.state, entries, value)
            else:
                found_for_sure(self.state, value, "TypeError")
        return entries

    def _unary(self, op: ast.unaryop, operand: Value) -> Value:
        if series := quix.lift(lambda own: self._unary(op, own), operand):
            return series
        if isinstance(op, ast.Not):
            return Cell(negate(operators.condition(operand)))
        cell = as_cell(operand)
        if isinstance(op, ast.Invert):
            return cell.with_term(negate(truth(cell.term)))
        return numbers.calculate(self.state, "-", Cell(ZERO), cell) if isinstance(op, ast.USub) else cell

    def _short_circuit(self, conjunction: bool, nodes: Sequence[ast.expr]) -> Value:
        already_tested = len(self.state.tested)
        first = self.evaluate(nodes[0])
        holds = operators.condition(first)
        goes_on = holds if conjunction else negate(holds)
        if len(nodes) == 1 or goes_on is FALSE:
            return first
        with self.state.assuming(goes_on), self.state.tolerating(self.state.tested[already_tested:]):
            rest = self._short_circuit(conjunction, nodes[1:])
        if goes_on is TRUE:
            return rest
        if conjunction and isinstance(first, Cell) and is_tree(rest):
            return merge(holds, rest, first)
        if conjunction or any(isinstance(side, Cell) and side.term.kind == "boolean" for side in (first, rest)):
            return Cell((both if conjunction else either)(holds, operators.condition(rest)))
        # What is unknown may be a default that was left out, so the known one is taken.
        return rest if is_unknown(first) and not isinstance(rest, Cell | Items | Entries) else merge(holds, first, rest)

    def _conditional(self, node: ast.IfExp) -> Value:
        state = self.state
        state.tested.clear()
        holds = operators.condition(self.evaluate(node.test))
        with state.tolerating(list(state.tested)):
            if holds.is_literal:
                return self.evaluate(node.body if holds is TRUE else node.orelse)
            with state.assuming(holds):
                then = self.evaluate(node.body)
            with state.assuming(negate(holds)):
                return merge(holds, then, self.evaluate(node.orelse))

    def _call(self, node: ast.Call) -> Value:
        match node:
            case ast.Call(func=ast.Attribute(attr="create_task" | "ensure_future"), args=[ast.Call() as started]):
                # The coroutine runs once its creator has gone on, and perhaps registered its handlers.
                if not started.args and not started.keywords:
                    self.state.callbacks.append((self.evaluate(started.func), [], {}))
                    return unknown()
            case ast.Call(func=ast.Name(id="next"), args=[ast.GeneratorExp() as searched, *_]):
                self._searched = searched
        callee = self.evaluate(node.func)
        receiver = callee.receiver if isinstance(callee, Method) else None
        if isinstance(receiver, Frame | Groups):
            self.state.current_frame = receiver if isinstance(receiver, Frame) else receiver.one
        args = self._spread(node.args[:1])
        is_join = self.state.tables is not None and isinstance(callee, Method) and callee.name == "join"
        sides = [side for side in (receiver, *args) if is_join and isinstance(side, Frame)]
        if len(sides) == 2:
            # A join's condition may name the columns of both sides.
            self.state.current_frame = sides[0].copy(columns=sides[1].columns | sides[0].columns, origin=None)
        args += self._spread(node.args[1:])
        kwargs: dict[str, Value] = {}
        for keyword in node.keywords:
            if len(sides) == 2 and keyword.arg in ("left_on", "right_on"):
                self.state.current_frame = sides[keyword.arg == "right_on"]
            value = self.evaluate(keyword.value)
            if keyword.arg is not None:
                kwargs[keyword.arg] = value
            elif mappings.is_mapping(value) or (
                isinstance(value, Cell | Method) and isinstance(callee, Function | Instance)
            ):
                kwargs[mappings.SPREAD] = value
            elif isinstance(value, Entries | Frame):
                fields = (
                    value.fixed if isinstance(value, Entries) else {name: value.cell(name) for name in value.columns}
                )
                kwargs |= {str(name): item for name, item in fields.items()}
        self.at(node.func.end_lineno or node.lineno)
        if isinstance(receiver, Frame) and isinstance(callee, Method) and callee.name in ("query", "eval"):
            result: Value = receiver
            for query in str(plain(args[0] if args else kwargs.get("expr"), "")).strip().splitlines():
                result = (
                    self._query(result, callee.name, query) if isinstance(result, Frame) and query.strip() else result
                )
            if isinstance(result, Frame) and plain(kwargs.get("inplace")):
                receiver.columns, receiver.rows = result.columns, result.rows
            return result
        result = self.call(callee, args, kwargs)
        if isinstance(receiver, Cell) and plain(kwargs.get("inplace")) and isinstance(node.func, ast.Attribute):
            self.bind(node.func.value, result)
        return result

    def _query(self, frame: Frame, method: str, text: str) -> Value:
        """`DataFrame.query` and `eval` take a dialect of Python in which columns are names."""
        if method == "eval" and (assigned := _ASSIGNMENT.match(text)):
            term = as_cell(self._query(frame, method, text[assigned.end() :])).term
            return frame.copy(columns=frame.columns | {assigned[1]: term})
        quoted = text.split("`")
        names = {f"_column{i}": name for i, name in enumerate(quoted) if i % 2}
        source = "".join(f"_column{i}" if i % 2 else part for i, part in enumerate(quoted))
        try:
            tree = ast.parse(source.replace("@", "").replace("&", " and ").replace("|", " or ").strip(), mode="eval")
        except SyntaxError:
            return frame.copy()
        for name in (node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id in frame.columns):
            names[name] = name
        outer, line = self.scope, self.state.line
        row = frame.copy(shape="row")
        self.scope = Scope(outer.file, {alias: self.state.pick(row, name) for alias, name in names.items()}, outer)
        try:
            term = as_cell(self.evaluate(ast.increment_lineno(tree.body, line.line - 1))).term
        finally:
            self.scope = outer
        return (
            frame.copy(rows=both(frame.rows, truth(term)))
            if method == "query"
            else Cell(term, frame.rows, True, "pandas")
        )

    def _comprehend(self, node: _Comprehension, emit: Callable[[], None], level: int = 0) -> None:
        if level == len(node.generators):
            return emit()
        state, generator, outer = self.state, node.generators[level], self.scope
        items = self.iterate(generator.iter)
        if isinstance(node, ast.DictComp):
            self.note_renaming(generator.target, [node.key], items)
        elif isinstance(node.elt, ast.Tuple):
            self.note_renaming(generator.target, node.elt.elts[:1], items)
        for item, given in items:
            rows = trees.some_of(given) if given and node is self._searched else given
            self.scope = Scope(outer.file, parent=outer)
            try:
                with state.surviving(), state.assuming(rows or TRUE, per_row=rows is not None):
                    self.bind(generator.target, item)
                    state.tested.clear()
                    for test in generator.ifs:
                        holds = operators.condition(self.evaluate(test))
                        state.when = both(state.when, holds)
                    if state.when is not FALSE:
                        # `[c for c in wanted if c in df]` makes do without them.
                        state.optional.update(state.tested)
                        self._comprehend(node, emit, level + 1)
            finally:
                self.scope = outer
        return None

    def _format(self, node: ast.JoinedStr) -> Value:
        cells = []
        for piece in node.values:
            cell = as_cell(self.evaluate(piece.value if isinstance(piece, ast.FormattedValue) else piece))
            spec = plain(self.evaluate(piece.format_spec), "") if isinstance(piece, ast.FormattedValue) else ""
            text.require_format(self.state, cell, str(spec or "") if getattr(piece, "conversion", -1) == -1 else "")
            cells.append(cell)
        if all(cell.term.is_literal for cell in cells):
            return Cell(reduce(concatenate, (cell.term for cell in cells), literal("")))
        if any(cell.term.places for cell in cells) and len(cells) < _MAX_PIECES:
            return Cell(reduce(concatenate, (text.as_str(cell.term) for cell in cells)))
        if any(cell.term.columns for cell in cells):
            return unknown(*cells, kind="text")
        # A query keeps its shape when a setting is put into it.
        return (
            Cell(literal("".join(str(cell.term.value) if cell.term.is_literal else "_setting_" for cell in cells)))
            if "select" in str(plain(cells[0])).lower()
            else unknown(kind="text")
        )
