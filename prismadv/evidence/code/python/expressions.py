"""Evaluate Python expressions to symbolic values."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from prismadv.evidence.code.lookups.files import listed
from prismadv.evidence.code.lookups.keys import found_for_sure
from prismadv.evidence.code.operations.arguments import spelt_entries
from prismadv.evidence.code.operations.frameworks import clients, quix
from prismadv.evidence.code.operations.frameworks.objects import Deferred
from prismadv.evidence.code.operations.scalars import conversions, numbers, text
from prismadv.evidence.code.operations.structures import containers, dispatch, mappings, trees
from prismadv.evidence.code.python import access, classes, operators
from prismadv.evidence.code.python.assignment import bind
from prismadv.evidence.code.python.free_names import free_name
from prismadv.evidence.code.python.walk import Evaluate, Walk
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import concatenate, truth
from prismadv.evidence.code.symbolic.logic import both, either, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import FALSE, TRUE, ZERO, Term, field, literal
from prismadv.evidence.code.values import Cell, Entries, Frame, Function, Groups, Instance, Items, Method, Scope, Value
from prismadv.evidence.code.values.derive import (
    as_cell,
    combine,
    constant,
    for_each,
    is_tree,
    is_unknown,
    plain,
    unknown,
)
from prismadv.evidence.code.values.merge import merge
from prismadv.evidence.code.values.state import State, replaced

_MAX_PIECES = 60
_ASSIGNMENT = re.compile(r"\s*(\w+)\s*=(?!=)")
Looped = list[tuple[Value, Term | None]]  # Each item, and its rows if there is one for each.
_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


def recognise(state: State, proceed: Evaluate, node: ast.expr) -> Value:
    """Note the step, and put the record in place of a value that an earlier walk found to have its shape."""
    losses = len(state.flow.losses)
    with state.surviving():
        value = proceed(node)
    if state.shapes.meet(value, node) and (fit := state.hindsight.recognised.get(node)):
        del state.flow.losses[losses:]
        if not fit.is_firm(alone=len({own.keys for own in state.hindsight.recognised.values()}) == 1):
            state.flow.doubtful.update(str((fit.place / key).path) for key in fit.keys)
        value = Cell(field(fit.place))
    if isinstance(value, Cell):
        state.step(value.term)
    return value


def evaluate(walk: Walk, node: ast.expr) -> Value:
    state = walk.state
    match node:
        case ast.Constant():
            return constant(node.value)
        case ast.Name():
            return _settled(walk, walk.scope.find(node.id) or free_name(walk, node.id), node.id)
        case ast.Attribute():
            return _settled(walk, attribute(walk, walk.evaluate(node.value), node.attr), f".{node.attr}")
        case ast.Subscript():
            owner, key = walk.evaluate(node.value), walk.evaluate(node.slice)
            walk.at(node.lineno)
            key = walk.call(key, [getattr(owner, "receiver", owner)]) if isinstance(key, Function) else key
            return access.get_item(state, owner, key)
        case ast.Slice():
            ends = {"start": node.lower, "stop": node.upper, "step": node.step}
            return Instance({name: walk.evaluate(end) for name, end in ends.items()}, type_name="slice")
        case ast.List() | ast.Tuple() | ast.Set():
            items = Items(born=state.when, depth=state.row_depth, is_set=isinstance(node, ast.Set))
            items.fixed = _spread(walk, node.elts)
            containers.require_hashable(state, *(items.fixed if items.is_set else ()))
            return items
        case ast.Dict():
            return _dict(walk, node)
        case ast.BinOp():
            left, right = walk.evaluate(node.left), walk.evaluate(node.right)
            walk.at(node.lineno)
            return operators.binary(state, node.op, left, right)
        case ast.UnaryOp():
            return _unary(walk, node.op, walk.evaluate(node.operand))
        case ast.BoolOp():
            return _short_circuit(walk, isinstance(node.op, ast.And), node.values)
        case ast.Compare(ast.Call(ast.Name("type"), [of]), [op], [types]) if is_tree(own := walk.evaluate(of)):
            same = conversions.is_exactly(own, walk.evaluate(types))
            return Cell(negate(same) if isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn) else same)
        case ast.Compare():
            operands = [walk.evaluate(part) for part in (node.left, *node.comparators)]
            links = [operators.comparison(state, op, *operands[i : i + 2]) for i, op in enumerate(node.ops)]
            cells = [as_cell(link) for link in links]
            return links[0] if len(links) == 1 else combine(both(*(cell.term for cell in cells)), *cells)
        case ast.IfExp():
            return _conditional(walk, node)
        case ast.Call(func=ast.Name(id="super")):
            class_, instance = walk.scope.find("<class>"), walk.scope.find("<self>")
            return classes.parent_view(class_, instance) if isinstance(class_, Instance) and instance else unknown()
        case ast.Call():
            return _call(walk, node)
        case ast.Lambda():
            return Function(node, walk.scope)
        case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
            items = Items(born=state.when, depth=state.row_depth, is_set=isinstance(node, ast.SetComp))
            _comprehend(walk, node, lambda: containers.add_item(state, items, walk.evaluate(node.elt)))
            return items
        case ast.DictComp():
            entries, pair = Entries(born=state.when), (node.key, node.value)
            _comprehend(walk, node, lambda: containers.store(state, entries, *map(walk.evaluate, pair)))
            return entries
        case ast.JoinedStr():
            return _joined([as_cell(walk.evaluate(piece)) for piece in node.values])
        case ast.FormattedValue():
            value, spec = walk.evaluate(node.value), plain(walk.evaluate(node.format_spec))
            text.require_format(state, as_cell(value), str(spec or "") if node.conversion == -1 else "")
            return value
        case ast.NamedExpr():
            value = walk.evaluate(node.value)
            bind(walk, node.target, value)
            return value
        case ast.Yield() | ast.YieldFrom():
            method = "append" if isinstance(node, ast.Yield) else "extend"
            return walk.call(Method(walk.scope.names.get("<yielded>", Items()), method), [walk.evaluate(node.value)])
        case ast.Await() | ast.Starred():
            return walk.evaluate(node.value)
    return unknown()


def _settled(walk: Walk, value: Value, name: str) -> Value:
    """A flag or a counter that the code changes elsewhere may hold anything by now."""
    is_plain = isinstance(value, Cell) and value.term.is_literal and value.term.kind != "text"
    return unknown() if is_plain and name in walk.changing else value


def attribute(walk: Walk, owner: Value, name: str) -> Value:
    state = walk.state
    if state.has_lookups:
        owner = found_for_sure(state, owner, "AttributeError")
    if walk.modules.holds(owner):
        found = walk.modules.member(owner, name)
    elif isinstance(owner, Instance) and owner.variants and name not in owner.attributes:
        found = dispatch.on_each(state, owner, lambda variant: attribute(walk, variant, name))
    else:
        if isinstance(owner, Instance):
            state.require_kind(owner, kinds.OBJECT, "AttributeError", f"the task reads its {name}")
        found = access.get_attribute(state, owner, name)
        if isinstance(found, Function) and any(written.endswith("property") for written in found.decorators):
            found = walk.call(found, [])
    return walk.call(found, []) if isinstance(found, Deferred) else found


def iterate(walk: Walk, node: ast.expr) -> Looped:
    source = walk.evaluate(node)
    if (own := listed(source)) is not None and not own.is_unread and not as_cell(source).vector:
        source = for_each(own.members().cell())
    elif isinstance(source, clients.Consumer):
        source = for_each(source.receive(walk.no_call))
    if isinstance(source, Cell) and source.term.kind == "list" and not source.vector:
        walk.state.require_present(source, "TypeError", "the task loops over it")
    if isinstance(source, Instance) and source.definition is None and not source.variants:
        for protocol in (("__iter__", "__next__"), ("__aiter__", "__anext__")):
            start, step = (access.get_attribute(walk.state, source, name) for name in protocol)
            if isinstance(step, Function):
                with walk.state.assuming(TRUE, per_row=True):
                    return [(walk.call(step, []), TRUE)]
            source = walk.call(start, []) if isinstance(start, Function) else source
    return containers.iterate(walk.state, source)


def note_renaming(walk: Walk, target: ast.expr, stored: Iterable[ast.expr], items: Looped) -> None:
    """A loop that stores an object's entries under changed keys takes other spellings than the sample's."""
    key = getattr(target.elts[0] if isinstance(target, ast.Tuple) and target.elts else target, "id", "")
    if owners := [rows.args[0].value.parent for _, rows in items if rows and rows.op is Op.KIND and rows.places]:
        calls = (part for node in stored for part in ast.walk(node) if isinstance(part, ast.Call))
        if any(isinstance(part, ast.Name) and part.id == key for call in calls for part in ast.walk(call)):
            walk.state.refill(dict.fromkeys(owners))


def _spread(walk: Walk, nodes: Sequence[ast.expr]) -> list[Value]:
    values: list[Value] = []
    for node in nodes:
        value = walk.evaluate(node)
        is_spread = isinstance(node, ast.Starred)
        values += [item for item, _ in containers.iterate(walk.state, value)] if is_spread else [value]
    return values


def _dict(walk: Walk, node: ast.Dict) -> Value:
    entries = Entries(born=walk.state.when)
    for key, item in zip(node.keys, node.values, strict=True):
        value = walk.evaluate(item)
        name = None if key is None else walk.evaluate(key)
        if isinstance(name, Cell) and name.term.per_row:
            containers.require_hashable(walk.state, name)
            entries.row_keys.append(name.term)
            entries.repeated.append((name, value))
            entries.consulted.add(name.term)
        elif name is not None:
            containers.store(walk.state, entries, name, value)
        elif isinstance(value, Frame):
            entries.fixed.update((name, value.cell(name)) for name in value.columns)
        elif isinstance(value, Entries) or is_tree(value):
            mappings.spread(walk.state, entries, value)
        else:
            found_for_sure(walk.state, value, "TypeError")
    return entries


def _unary(walk: Walk, op: ast.unaryop, operand: Value) -> Value:
    if series := quix.lift(lambda own: _unary(walk, op, own), operand):
        return series
    if isinstance(op, ast.Not):
        return Cell(negate(operators.condition(operand)))
    cell = as_cell(operand)
    if isinstance(op, ast.Invert):
        return cell.with_term(negate(truth(cell.term)))
    return numbers.calculate(walk.state, "-", Cell(ZERO), cell) if isinstance(op, ast.USub) else cell


def _short_circuit(walk: Walk, conjunction: bool, nodes: Sequence[ast.expr]) -> Value:
    already_tested = len(walk.state.tested)
    first = walk.evaluate(nodes[0])
    holds = operators.condition(first)
    goes_on = holds if conjunction else negate(holds)
    if len(nodes) == 1 or goes_on is FALSE:
        return first
    with walk.state.assuming(goes_on), walk.state.tolerating(walk.state.tested[already_tested:]):
        rest = _short_circuit(walk, conjunction, nodes[1:])
    if goes_on is TRUE:
        return rest
    if conjunction and isinstance(first, Cell) and is_tree(rest):
        return merge(holds, rest, first)
    if conjunction or any(isinstance(side, Cell) and side.term.kind == "boolean" for side in (first, rest)):
        return Cell((both if conjunction else either)(holds, operators.condition(rest)))
    # What is unknown may be a default that was left out, so the known one is taken.
    return rest if is_unknown(first) and not isinstance(rest, Cell | Items | Entries) else merge(holds, first, rest)


def _conditional(walk: Walk, node: ast.IfExp) -> Value:
    state = walk.state
    state.tested.clear()
    holds = operators.condition(walk.evaluate(node.test))
    with state.tolerating(list(state.tested)):
        if holds.is_literal:
            return walk.evaluate(node.body if holds is TRUE else node.orelse)
        with state.assuming(holds):
            then = walk.evaluate(node.body)
        with state.assuming(negate(holds)):
            return merge(holds, then, walk.evaluate(node.orelse))


def _call(walk: Walk, node: ast.Call) -> Value:
    match node:
        case ast.Call(func=ast.Attribute(attr="create_task" | "ensure_future"), args=[ast.Call() as started]):
            # The coroutine runs once its creator has gone on, and perhaps registered its handlers.
            if not started.args and not started.keywords:
                walk.state.callbacks.append((walk.evaluate(started.func), [], {}))
                return unknown()
        case ast.Call(func=ast.Name(id="next"), args=[ast.GeneratorExp() as searched, *_]):
            walk.searched = searched
    callee = walk.evaluate(node.func)
    receiver = callee.receiver if isinstance(callee, Method) else None
    if isinstance(receiver, Frame | Groups):
        walk.state.current_frame = receiver if isinstance(receiver, Frame) else receiver.one
    args = _spread(walk, node.args[:1])
    is_join = walk.state.tables is not None and isinstance(callee, Method) and callee.name == "join"
    sides = [side for side in (receiver, *args) if is_join and isinstance(side, Frame)]
    if len(sides) == 2:
        # A join's condition may name the columns of both sides.
        walk.state.current_frame = sides[0].copy(columns=sides[1].columns | sides[0].columns, origin=None)
    args += _spread(walk, node.args[1:])
    kwargs: dict[str, Value] = {}
    is_own = isinstance(callee, Function | Instance)
    for keyword in node.keywords:
        if len(sides) == 2 and keyword.arg in ("left_on", "right_on"):
            walk.state.current_frame = sides[keyword.arg == "right_on"]
        value = walk.evaluate(keyword.value)
        if keyword.arg is not None:
            kwargs[keyword.arg] = value
        elif mappings.is_mapping(value) or (isinstance(value, Cell | Method) and is_own):
            kwargs[mappings.SPREAD] = value
        elif isinstance(value, Entries):
            kwargs |= spelt_entries(value)
        elif isinstance(value, Frame):
            kwargs |= {str(name): value.cell(name) for name in value.columns}
    walk.at(node.func.end_lineno or node.lineno)
    if isinstance(receiver, Frame) and isinstance(callee, Method) and callee.name in ("query", "eval"):
        result: Value = receiver
        for query in str(plain(args[0] if args else kwargs.get("expr"), "")).strip().splitlines():
            if isinstance(result, Frame) and query.strip():
                result = _query(walk, result, callee.name, query)
        if isinstance(result, Frame) and plain(kwargs.get("inplace")):
            receiver.columns, receiver.rows = result.columns, result.rows
        return result
    result = walk.call(callee, args, kwargs)
    if isinstance(receiver, Cell) and plain(kwargs.get("inplace")) and isinstance(node.func, ast.Attribute):
        bind(walk, node.func.value, result)
    return result


def _query(walk: Walk, frame: Frame, method: str, text: str) -> Value:
    """`DataFrame.query` and `eval` take a dialect of Python in which columns are names."""
    if method == "eval" and (assigned := _ASSIGNMENT.match(text)):
        term = as_cell(_query(walk, frame, method, text[assigned.end() :])).term
        return frame.copy(columns=frame.columns | {assigned[1]: term})
    quoted = text.split("`")
    names = {f"_column{i}": name for i, name in enumerate(quoted) if i % 2}
    source = "".join(f"_column{i}" if i % 2 else part for i, part in enumerate(quoted))
    try:
        tree = ast.parse(source.replace("@", "").replace("&", " and ").replace("|", " or ").strip(), mode="eval")
    except SyntaxError:
        return frame.copy()
    names |= {node.id: node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id in frame.columns}
    row = frame.copy(shape="row")
    columns: dict[str, Value] = {alias: walk.state.pick(row, name) for alias, name in names.items()}
    with replaced(walk, scope=Scope(walk.scope.file, columns, walk.scope)):
        term = as_cell(walk.evaluate(ast.increment_lineno(tree.body, -1))).term  # On line 0 the walk stays where it is.
    if method == "query":
        return frame.copy(rows=both(frame.rows, truth(term)))
    return Cell(term, frame.rows, True, "pandas")


def _comprehend(walk: Walk, node: _Comprehension, emit: Callable[[], None], level: int = 0) -> None:
    if level == len(node.generators):
        return emit()
    state, generator, outer = walk.state, node.generators[level], walk.scope
    items = iterate(walk, generator.iter)
    if isinstance(node, ast.DictComp):
        note_renaming(walk, generator.target, [node.key], items)
    elif isinstance(node.elt, ast.Tuple):
        note_renaming(walk, generator.target, node.elt.elts[:1], items)
    for item, given in items:
        rows = trees.some_of(given) if given and node is walk.searched else given
        scope = Scope(outer.file, parent=outer)
        with replaced(walk, scope=scope), state.surviving(), state.assuming(rows or TRUE, per_row=rows is not None):
            bind(walk, generator.target, item)
            state.tested.clear()
            for test in generator.ifs:
                holds = operators.condition(walk.evaluate(test))
                state.when = both(state.when, holds)
            if state.when is not FALSE:
                # `[c for c in wanted if c in df]` makes do without them.
                state.optional.update(state.tested)
                _comprehend(walk, node, emit, level + 1)
    return None


def _joined(cells: list[Cell]) -> Value:
    if all(cell.term.is_literal for cell in cells):
        return Cell(reduce(concatenate, (cell.term for cell in cells), literal("")))
    if any(cell.term.places for cell in cells) and len(cells) < _MAX_PIECES:
        return Cell(reduce(concatenate, (text.as_str(cell.term) for cell in cells)))
    if any(cell.term.columns for cell in cells):
        return unknown(*cells, kind="text")
    if "select" not in str(plain(cells[0])).lower():
        return unknown(kind="text")
    # A query keeps its shape when a setting is put into it.
    return Cell(literal("".join(str(cell.term.value) if cell.term.is_literal else "_setting_" for cell in cells)))
