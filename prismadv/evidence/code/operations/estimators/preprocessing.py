"""What imputers, scalers and encoders make of one column."""

from prismadv.evidence.code.operations.registry import FUNCTIONS, Call
from prismadv.evidence.code.symbolic.algebra import coalesce, compare, outside
from prismadv.evidence.code.symbolic.terms import ZERO, Term, derived, opaque
from prismadv.evidence.code.values import Cell, Frame, Instance, Items, Value
from prismadv.evidence.code.values.derive import plain
from prismadv.evidence.code.values.state import State, source_of


def prepare(state: State, model: Instance, name: str, cell: Cell) -> Term:
    settings, term = model.attributes, cell.term
    if not name.endswith(("Encoder", "Binarizer")):
        state.use("model", cell)
    if name.endswith("Imputer"):
        if plain(settings.get("strategy")) not in ("most_frequent", "constant"):
            state.require_number(cell, "the task fills its gaps with an average")
        state.step(filled := coalesce(term, opaque(kind=term.kind)))
        return filled
    if name.endswith("Vectorizer"):
        if name != "DictVectorizer":
            state.require_present(cell, "ValueError", "the task splits it into words")
        return opaque(term, kind="number")
    if name.endswith(("Scaler", "Transformer")):
        state.require_number(cell, "the task scales it")
        if plain(settings.get("method")) == "box-cox":
            state.crash(compare("<=", term, ZERO), "ValueError", "the task takes its Box-Cox transform", cell.rows)
        return derived("scaled", term)
    if plain(settings.get("handle_unknown"), "error") == "error" and (known := _categories(model, cell)):
        state.crash(outside(term, known), "ValueError", "the encoder knows no other category", cell.rows)
        if None not in known:
            state.require_present(cell, "ValueError", "the encoder knows no other category")
    return encode(state, cell, keeps_gaps=name == "OrdinalEncoder" and "encoded_missing_value" not in settings)


def encode(state: State, cell: Cell, keeps_gaps: bool = False) -> Term:
    """Only which category a value is counts from here on. To most encoders a gap is one more."""
    state.use("group", cell)
    if (source := source_of(cell.term)) is not None:
        state.flow.reads.setdefault(source.value, state.line)
    code = derived("code", cell.term)
    return code if keeps_gaps else opaque(code, kind="number")


@FUNCTIONS.named("pandas.factorize")
def _factorize(call: Call[None]) -> Value:
    return Items([call.cell(0).with_term(encode(call.state, call.cell(0))), call.unknown()])


@FUNCTIONS.named("pandas.get_dummies")
def _dummies(call: Call[None]) -> Value:
    data = call.arg(0, "data")
    frame = data if isinstance(data, Frame) else Frame({call.cell(0).name or "value": call.cell(0).term})
    texts = [name for name, term in frame.columns.items() if term.kind == "text" or frame is not data]
    codes = {name: encode(call.state, call.state.pick(frame, name)) for name in call.names(None, "columns") or texts}
    return frame.copy(columns=frame.columns | codes)


def _categories(encoder: Instance, cell: Cell) -> tuple[object, ...]:
    """The categories that the encoder was given for this column, or was fitted on as constants."""
    given = plain(encoder.attributes.get("categories"), ())
    if not isinstance(given, tuple) or not any(isinstance(item, tuple) for item in given):
        return given if isinstance(given, tuple) else ()
    inputs = plain(encoder.attributes.get("inputs"), ())
    lists = dict(zip(inputs, given, strict=False))
    return tuple(lists.get(cell.name) or (given[0] if len(given) == 1 else ()))
