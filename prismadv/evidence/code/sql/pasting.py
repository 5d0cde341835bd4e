"""SQL that has a record's values pasted into its text."""

from collections.abc import Iterator

from prismadv.evidence.code.sql.columns import NUMBER_TEXT, source_of_text
from prismadv.evidence.code.sql.engines import PARAMETER
from prismadv.evidence.code.symbolic.algebra import compare, each_case
from prismadv.evidence.code.symbolic.forms import Form, misreads, reads_as
from prismadv.evidence.code.symbolic.kinds import LIST, NOTHING, OBJECT, is_kind
from prismadv.evidence.code.symbolic.logic import both
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import ZERO, Term, make, opaque
from prismadv.evidence.code.values import Cell
from prismadv.evidence.code.values.state import State

# Two quotes in a row stand for one.
_LONE_QUOTE = {
    mark: Form("a lone quote", f"(^|[^{mark}])({mark * 2})*{mark}([^{mark}]|$)", is_part=True) for mark in "'\""
}
_CONSTANT = Form("a number", rf"{NUMBER_TEXT}|^\s*(null|true|false)\s*$")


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


def paste(state: State, query: Term, quote: str = "") -> tuple[str, dict[str, Term]]:
    """The text with a parameter for each pasted value, and what the server reads there. `quote` is open before it."""
    text, pasted = "", dict[str, Term]()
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
        name = f"{PARAMETER}pasted{len(pasted)}_"
        text += name
        pasted[name] = piece if quote else each_case(piece, _unquoted)
    for name in pasted:
        text = text.replace(f"'{name}'", name).replace(f'"{name}"', name)
    return text, pasted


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
