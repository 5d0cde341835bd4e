"""String methods and regular expressions."""

import re
from dataclasses import replace
from string import Formatter

from prismadv.errors import or_none
from prismadv.evidence.code.operations.arguments import as_tuple, one_or_many
from prismadv.evidence.code.operations.common_shapes import gives_object, gives_term
from prismadv.evidence.code.operations.conditions import too_short
from prismadv.evidence.code.operations.registry import FUNCTIONS, OBJECT_METHODS, TEXT_METHODS, Call
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import arithmetic, compare, each_case
from prismadv.evidence.code.symbolic.causes import mistyped
from prismadv.evidence.code.symbolic.forms import matches
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import Term, derived, literal, make
from prismadv.evidence.code.values import Cell, External, Frame, Instance, Items, Value
from prismadv.evidence.code.values.derive import computed, constant, holds_fields, is_tree, plain, unknown
from prismadv.evidence.code.values.state import State

_SQL_FUNCTIONS = {
    "strip": "trim", "strip_chars": "trim", "lstrip": "ltrim", "rstrip": "rtrim", "lower": "lower", "casefold": "lower",
    "to_lowercase": "lower", "upper": "upper", "to_uppercase": "upper", "title": "initcap",
}  # fmt: skip
_TESTS = {
    **dict.fromkeys(["isdigit", "isnumeric", "isdecimal"], r"^\d+$"),
    "isalpha": r"^\p{L}+$",
    "isalnum": r"^[\p{L}\d]+$",
}
_FOLDED_ON_CONSTANTS = {"strip", "lstrip", "rstrip", "lower", "upper", "title", "split", "startswith", "endswith"}
_MAX_PARTS = 6
_BLANKS = r"\s+"


def call_text_method(call: Call[Cell]) -> Value:
    cell = call.receiver
    if cell.term.is_literal and isinstance(cell.term.value, str) and call.name in _FOLDED_ON_CONSTANTS:
        arguments = [plain(arg) for arg in call.args]
        if all(isinstance(argument, str | tuple) and argument for argument in arguments) and len(arguments) < 2:
            try:
                return constant(getattr(cell.term.value, call.name)(*arguments))
            except TypeError:
                return call.unknown()
    require_text(call.state, cell, f"the task calls .{call.name}() on it")
    return TEXT_METHODS[call.name](call)


def require_text(state: State, cell: Cell, reason: str) -> None:
    if cell.term.places and cell.library == "python":
        state.require_kind(cell, kinds.TEXT, "AttributeError", reason)
    elif cell.library != "spark":
        if cell.term.kind == "text":
            state.crash(mistyped(cell.term, "text"), "AttributeError", reason, cell.rows)
        if not cell.vector:
            state.require_present(cell, "AttributeError", reason)


def require_format(state: State, cell: Cell, spec: str) -> None:
    """What `format(value, spec)` takes."""
    reason = "the task formats it as a number"
    if not cell.term.places or cell.library != "python":
        if spec.endswith(("f", "d", "%", "e", ",")):
            state.require_number(cell, reason)
    elif spec and "%" not in spec[:-1]:
        wanted = kinds.NUMBERS if re.search(r"[eEfFgGn%,_]$", spec) else kinds.NUMBERS | kinds.TEXT
        wanted = kinds.INTEGERS if spec[-1] in "bcdoxX" else kinds.TEXT if spec[-1] == "s" else wanted
        reason = reason if "text" not in wanted else "the task formats it to a width"
        state.require_kind(cell, kinds.NUMBERS | kinds.TEXT, "TypeError", reason)
        state.require_kind(cell, wanted | kinds.NOTHING | kinds.LIST | kinds.OBJECT, "ValueError", reason)


def as_str(term: Term) -> Term:
    def written(value: Term) -> Term:
        if value.is_literal:
            return literal(str(value.value))
        is_text = value.kind == "text" and value.op not in (Op.FIELD, Op.LOOKUP)
        return value if is_text else make(Op.STR, value, kind="text")

    return each_case(term, written)


def contains(term: Term, part: str) -> Term:
    return matches(term, re.escape(part))


def measure(term: Term, otherwise: Op = Op.SIZE) -> Term:
    """The length of a text, or the size of a list."""
    return make({"text": Op.LENGTH, "list": Op.SIZE}.get(term.kind, otherwise), term, kind="number")


def fill_percents(state: State, template: str, given: Value) -> None:
    """`template % given`"""
    specs = re.findall(r"%[-+#0 ]*[\d.]*([a-zA-Z])", template.replace("%%", ""))
    for spec, value in zip(specs, one_or_many(given), strict=False):
        if spec in "dieEfFgG" and is_tree(value):
            state.require_number(value, "the task formats it as a number")


def part(state: State, cell: Cell, index: int) -> Cell:
    """`cell[index]`, where the cell holds a list, a match or a text."""
    term = cell.term
    if term.op is Op.MATCH:
        state.crash(matches(term.args[0], term.value, Op.MISMATCHES), "AttributeError", "the task reads the match")
        return cell.with_term(make(Op.EXTRACT, term.args[0], value=(term.value, index), kind="text"))
    if term.kind == "text":
        element = make(Op.SUBSTRING, term, literal(index + (index >= 0)), literal(1), kind="text")
    elif term.op is Op.SPLIT:
        element = piece(term, index)
    else:
        element = make(Op.ELEMENT, term, value=index, kind="unknown")
    if term.op is Op.SPLIT and term.value[0] == _BLANKS and index in (0, -1) and not cell.vector:
        # Split on blanks, an empty text has no parts at all.
        state.crash(compare("=", term.args[0], literal("")), "IndexError", "the task takes its first word", cell.rows)
    elif not cell.vector and not (term.op is Op.SPLIT and index in (0, -1)):
        state.require_present(cell, "TypeError", "the task takes a part of it")
        state.crash(too_short(measure(term), index), "IndexError", "the task takes a part of it", cell.rows)
    return cell.with_term(element)


def piece(pieces: Term, index: int) -> Term:
    """One part of a split text. SQL splits from the left only, so it cannot state the head that `rsplit` leaves."""
    pattern, limit, *from_right = pieces.value
    if from_right:
        index = index - limit if index >= 0 else index
        if index <= -limit:
            return derived("head", *pieces.args, kind="text")
        pieces = make(Op.SPLIT, *pieces.args, value=(pattern, -1), kind="list")
    return make(Op.ELEMENT, pieces, value=index, kind="text")


def substring(cell: Cell, start: object, stop: object) -> Cell:
    first = start or 0
    if first == 0 and isinstance(stop, int) and stop < 0:
        kept = arithmetic("+", make(Op.LENGTH, cell.term, kind="number"), literal(stop))
        return cell.with_term(make(Op.SUBSTRING, cell.term, literal(1), kept, kind="text"))
    if not isinstance(first, int) or not (stop is None or (isinstance(stop, int) and 0 <= first <= stop)):
        return cell.with_term(derived("slice", cell.term, kind="text"))
    length = [literal(stop - first)] if isinstance(stop, int) else []
    return cell.with_term(make(Op.SUBSTRING, cell.term, literal(first + (first >= 0)), *length, kind="text"))


@TEXT_METHODS.named(*_SQL_FUNCTIONS)
def _normalise(call: Call[Cell]) -> Value:
    if call.args:
        return _reshape(call)
    return call.receiver.with_term(make(Op(_SQL_FUNCTIONS[call.name]), call.receiver.term, kind="text"))


@TEXT_METHODS.named("capitalize zfill pad ljust rjust encode removeprefix removesuffix translate swapcase")
def _reshape(call: Call[Cell]) -> Value:
    return call.receiver.with_term(derived(call.name, call.receiver.term, kind="text"))


@TEXT_METHODS.named("replace replace_all")
def _replace(call: Call[Cell]) -> Value:
    cell, old, new = call.receiver, call.cell(0, "pat", "pattern").term, call.cell(1, "repl", "value").term
    if not (isinstance(old.value, str) and isinstance(new.value, str) and old.is_literal and new.is_literal):
        return _reshape(call)
    if cell.term.is_literal and len(str(cell.term.value)) * len(new.value) < 100_000:
        return constant(str(cell.term.value).replace(old.value, new.value))
    by_pattern = call.option(None, "regex", default=cell.library == "polars" and not call.option(None, "literal"))
    if by_pattern and re.search(r"[\\$]", new.value):
        return _reshape(call)
    return cell.with_term(make(Op.REGEXP_REPLACE if by_pattern else Op.REPLACE, cell.term, old, new, kind="text"))


@TEXT_METHODS.named("split rsplit")
def _split(call: Call[Cell]) -> Value:
    cell, separator, splits = call.receiver, call.option(0, "pat", "sep", "by"), call.option(1, "n", "maxsplit")
    source = cell.term if separator else make(Op.TRIM, cell.term, kind="text")
    pattern = _BLANKS if not separator else separator if call.option(None, "regex") else re.escape(str(separator))
    limit = splits + 1 if isinstance(splits, int) and splits > 0 else -1
    manner = (pattern, limit, "right") if call.name == "rsplit" and limit > 0 else (pattern, limit)
    pieces = make(Op.SPLIT, source, value=manner, kind="list")
    if not call.option(None, "expand"):
        return cell.with_term(pieces)
    # The sample decides later how many of these parts there are: needs that it breaks are dropped.
    count = limit if limit > 0 else _MAX_PARTS
    return Frame({str(i): piece(pieces, i) for i in range(count)}, cell.rows, cell.library)


@TEXT_METHODS.named("get")
def _get(call: Call[Cell]) -> Value:
    index = call.option(0, "i")
    return part(call.state, call.receiver, index) if isinstance(index, int) else call.unknown()


@TEXT_METHODS.named("slice")
def _slice(call: Call[Cell]) -> Value:
    start, stop = call.option(0, "start", "offset"), call.option(1, "stop", "length")
    if call.receiver.library == "polars" and isinstance(start, int) and isinstance(stop, int):
        stop += start  # Polars takes a length.
    return substring(call.receiver, start, stop)


TEXT_METHODS.named("len len_chars")(gives_term(lambda term: measure(term, otherwise=Op.LENGTH)))
FUNCTIONS["re.compile"] = gives_object("Pattern", "pattern")


@TEXT_METHODS.named("contains match fullmatch rlike startswith endswith starts_with ends_with", *_TESTS)
def _test(call: Call[Cell]) -> Value:
    given = call.option(0, "pat", "pattern", default=_TESTS.get(call.name))
    if not isinstance(given, str | tuple):
        return computed(call.receiver, *call.args, kind="boolean")
    verbatim = "with" in call.name or call.option(None, "regex") is False or call.option(None, "literal")
    options = [re.escape(str(item)) if verbatim else str(item) for item in as_tuple(given)]
    flags = "(?i)" if call.option(None, "case") is False else ""
    return call.receiver.with_term(matches(call.receiver.term, flags + _anchored(call.name, "|".join(options))))


@TEXT_METHODS.named("extract")
def _extract(call: Call[Cell]) -> Value:
    cell, pattern = call.receiver, call.option(0, "pat", "pattern")
    if not (groups := _groups(pattern)):
        return call.unknown()
    columns = {name: make(Op.EXTRACT, cell.term, value=(pattern, i), kind="text") for i, name in enumerate(groups, 1)}
    if cell.library != "pandas" or (len(groups) == 1 and call.option(None, "expand") is False):
        index = call.option(1, "group_index", default=1) if cell.library == "polars" else 1
        return cell.with_term(make(Op.EXTRACT, cell.term, value=(pattern, index), kind="text"))
    return Frame(columns, cell.rows, cell.library)


@TEXT_METHODS.named("group groups")
def _group(call: Call[Cell]) -> Value:
    cell, wanted = call.receiver, call.option(0, default=0)
    names = _groups(cell.term.value) if cell.term.op is Op.MATCH else []
    if call.name == "groups":
        return Items([part(call.state, cell, index) for index in range(1, len(names) + 1)]) if names else call.unknown()
    index = names.index(wanted) + 1 if wanted in names else wanted
    return part(call.state, cell, index) if isinstance(index, int) and cell.term.op is Op.MATCH else call.unknown()


@TEXT_METHODS.named("join")
def _join(call: Call[Cell]) -> Value:
    if is_tree(listed := call.arg(0)):
        call = call.on(call.receiver, args=[call.invoke(External("list"), [listed])])
    separator, items = plain(call.receiver), plain(call.arg(0))
    if isinstance(separator, str) and isinstance(items, tuple) and len(items) * len(separator) < 100_000:
        return constant(separator.join(map(str, items)))
    if isinstance(given := call.arg(0), Items) and holds_fields(given):
        for item, rows in given.each():
            with call.state.assuming(rows):
                call.state.require_kind(item, kinds.TEXT, "TypeError", "the task joins it to other text")
    elif isinstance(call.arg(0), Items) and call.cell(0).term.kind == "text":
        call.state.require_present(call.cell(0), "TypeError", "the task joins it to other text")
    return unknown(*call.args, kind="text")


@TEXT_METHODS.named("format")
def _format(call: Call[Cell]) -> Value:
    following = iter(call.args)
    for _, name, spec, conversion in Formatter().parse(str(plain(call.receiver, ""))):
        if name is not None:
            value = call.arg(int(name)) if name.isdigit() else call.kwargs.get(name) if name else next(following, None)
            if is_tree(value) and not conversion:
                require_format(call.state, value, spec or "")
    return unknown(*call.arguments, kind="text")


@FUNCTIONS.named("match fullmatch search sub split findall", of="re")
def _regex_function(call: Call[None]) -> Value:
    name, pattern = call.short_name, call.option(0)
    subject = call.cell(2 if name == "sub" else 1, "string")
    call.state.require_present(subject, "TypeError", "the task searches it with a pattern")
    call.state.require_kind(subject, kinds.TEXT, "TypeError", "the task searches it with a pattern")
    if not isinstance(pattern, str) or name in ("split", "findall") or call.kwargs:
        return computed(call.cell(0), subject)
    if name == "sub":
        return _replace(replace(call.on(subject, args=call.args[:2]), kwargs={"regex": constant(True)}))
    return subject.with_term(make(Op.MATCH, subject.term, value=_anchored(name, pattern)))


@OBJECT_METHODS.named("match fullmatch search sub", of="Pattern")
def _pattern_method(call: Call[Instance]) -> Value:
    return _regex_function(call.on(None, call.short_name, [call.receiver.attributes["pattern"], *call.args]))


def _anchored(method: str, pattern: str) -> str:
    flags = re.match(r"(\(\?[a-z]+\))?", pattern)
    prefix = flags[0] if flags else ""
    body = pattern.removeprefix(prefix)
    body = f"(?:{body})" if "|" in body else body
    start = "^" if method.startswith(("match", "fullmatch", "starts")) and not body.startswith("^") else ""
    end = "$" if method.startswith(("fullmatch", "ends")) and not body.endswith("$") else ""
    return f"{prefix}{start}{body}{end}"


def _groups(pattern: object) -> list[str]:
    if (compiled := or_none(re.error, re.compile, str(pattern))) is None:
        return []
    named = {index: name for name, index in compiled.groupindex.items()}
    return [named.get(index + 1, str(index)) for index in range(compiled.groups)]
