"""SQL that has a record's values pasted into its text."""

import re
from collections.abc import Iterator

from prismadv.evidence.code.operations.scalars import text as texts
from prismadv.evidence.code.operations.structures import mappings
from prismadv.evidence.code.sql.columns import NUMBER_TEXT, source_of_text
from prismadv.evidence.code.sql.engines import PARAMETER
from prismadv.evidence.code.symbolic.algebra import compare, concatenate, each_case
from prismadv.evidence.code.symbolic.forms import Form, misreads, reads_as
from prismadv.evidence.code.symbolic.kinds import LIST, NOTHING, OBJECT, is_kind
from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import ZERO, Term, literal, make, opaque
from prismadv.evidence.code.values import Cell, Entries, Value
from prismadv.evidence.code.values.derive import as_cell, is_tree, plain, unknown
from prismadv.evidence.code.values.state import State

# Two quotes in a row stand for one.
_LONE_QUOTE = {
    mark: Form("a lone quote", f"(^|[^{mark}])({mark * 2})*{mark}([^{mark}]|$)", is_part=True) for mark in "'\""
}
_CONSTANT = Form("a number", rf"{NUMBER_TEXT}|^\s*(null|true|false)\s*$")
_BLANKS = {
    "format": re.compile(r"\{\{|\}\}|\{(?P<key>[^{}:!]*)(?P<spec>[^{}]*)\}"),
    "%": re.compile(r"%%|%(?:\((?P<key>\w+)\))?(?P<spec>[-+#0 ]*[\d.]*[sdifr])"),
}


def _pieces(term: Term) -> Iterator[Term]:
    waiting = [term]
    while waiting:
        piece = waiting.pop()
        if piece.op is Op.CONCAT:
            waiting += reversed(piece.args)
        else:
            yield piece


def _constant_text(piece: Term) -> str:
    return str(piece.value).replace("_setting_", PARAMETER) if piece.is_literal else PARAMETER


def query_text(term: Term) -> str:
    """A query keeps its shape when a setting is put into it."""
    return "".join(map(_constant_text, _pieces(term)))


def pasted(value: Value | None) -> Term:
    """What an f-string, `%` or `str.format` writes into a query."""
    if isinstance(given := plain(value), tuple):
        return literal(repr(given))  # As SQL writes a list.
    term = as_cell(value or unknown()).term
    return texts.as_str(term) if term.places and isinstance(value, Cell) else literal(query_text(term))


def fill_template(state: State, template: str, style: str, args: list[Value], named: Value) -> Cell:
    """What `str.format` or `%` makes of a query."""
    following, result, done = iter(args), literal(""), 0
    for found in _BLANKS[style].finditer(template):
        key = found["key"] or ""
        if key.isdecimal() or (not key and found["spec"] is not None):
            value = next(iter(args[int(key) :]) if key else following, None)
        elif key.isidentifier() and mappings.is_mapping(named):
            value = mappings.item(state, named, key)
        else:
            value = named.fixed.get(key) if isinstance(named, Entries) else None
        if style == "format" and is_tree(value):
            texts.require_format(state, value, (found["spec"] or "").partition(":")[2])
        filling = literal(found[0][0]) if found["spec"] is None else pasted(value)
        result = concatenate(concatenate(result, literal(template[done : found.start()])), filling)
        done = found.end()
    return Cell(concatenate(result, literal(template[done:])))


def paste(state: State, query: Term, quote: str = "") -> tuple[str, dict[str, Term]]:
    """The text with a parameter for each pasted value, and what the server reads there. `quote` is open before it."""
    text, values = "", dict[str, Term]()
    for piece in _pieces(query):
        if not piece.places:
            text += (own := _constant_text(piece))
            for mark in (letter for letter in own if letter in _LONE_QUOTE):
                quote = "" if mark == quote else quote or mark
            continue
        for case, value in state.alternatives(piece):
            with state.assuming(case):
                if value.op is Op.CONCAT:
                    paste(state, value, quote)
                elif value.places and value.op is not Op.OPAQUE:
                    _require_quotable(state, value, quote) if quote else _require_constant(state, value)
        name = f"{PARAMETER}pasted{len(values)}_"
        text += name
        values[name] = piece if quote else each_case(piece, _unquoted)
    for name in values:
        text = text.replace(f"'{name}'", name).replace(f'"{name}"', name)
    return text, values


def _require_quotable(state: State, value: Term, quote: str) -> None:
    reason, source = "the task pastes it into SQL between quotes", source_of_text(value)
    if not any(part.op in (Op.REPLACE, Op.REGEXP_REPLACE) for part in value.walk()):
        state.crash(reads_as(source, _LONE_QUOTE[quote]), "ProgrammingError", reason)
    if quote == "'" and source.op is Op.FIELD:
        # Python writes an object's keys in quotes.
        has_keys = compare(">", make(Op.SIZE, source, kind="number"), ZERO)
        state.crash(both(is_kind(source, OBJECT), has_keys), "ProgrammingError", reason)


def _require_constant(state: State, value: Term) -> None:
    reason, source = "the task pastes it into SQL without quotes", source_of_text(value)
    seen = [own for place in source.places for own in place.values if own is not None]
    if source.kind != "number" and not all(_CONSTANT.fits(str(own)) for own in seen):
        state.lose("it is pasted into SQL as a name or an expression", Cell(source))
        return
    state.crash(is_kind(source, NOTHING | LIST | OBJECT), "ProgrammingError", reason)
    state.crash(misreads(source, _CONSTANT), "ProgrammingError", reason)


def _unquoted(value: Term) -> Term:
    source = source_of_text(value)
    return source if source.kind == "number" else opaque()
