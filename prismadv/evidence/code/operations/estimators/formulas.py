"""Models that statsmodels builds from a formula such as `y ~ np.log(x) + C(group)`."""

import re

from prismadv.evidence.code.operations.estimators.models import require_probability
from prismadv.evidence.code.operations.registry import FUNCTIONS, Call
from prismadv.evidence.code.operations.scalars.numbers import DOMAINS
from prismadv.evidence.code.symbolic.algebra import missing
from prismadv.evidence.code.values import Frame, Value
from prismadv.evidence.code.values.derive import as_cell, unknown

_MODELS = "ols wls gls glm rlm logit probit poisson negativebinomial mixedlm quantreg"
# A name, plain or in `Q("…")`, and the function whose whole first argument it is.
_VARIABLE = re.compile(
    r"""(?:(?<![\w.])(?!Q\()(?P<function>[\w.]+)\(\s*)?"""
    r"""(?:Q\(["'](?P<quoted>[^"']+)["']\)|(?<![\w."'])(?P<name>\w+)(?![\w.("']))(?P<whole>\s*[,)])?"""
)


@FUNCTIONS.named(_MODELS, of="statsmodels.formula.api statsmodels.api.formula smf")
def _from_formula(call: Call[None]) -> Value:
    state, formula, frame = call.state, call.option(0, "formula"), call.arg(1, "data")
    if not isinstance(formula, str) or not isinstance(frame, Frame):
        return state.hand_on(*call.arguments)
    cells = []
    for found in _VARIABLE.finditer(formula):
        if (name := found["quoted"] or found["name"]) not in frame.columns:
            continue
        cell, function = state.pick(frame, name), (found["function"] or "").rpartition(".")[2]
        cells.append(cell)
        # A row with a gap is left out of the fit.
        state.step(missing(cell.term))
        if function == "C" or cell.term.kind == "text":
            state.use("group", cell)
            continue
        state.require_number(cell, "the task fits a model to it")
        if function in DOMAINS and found["whole"]:
            cell = as_cell(FUNCTIONS[f"numpy.{function}"](call.on(None, function, [cell])))
        state.use("model", cell)
        if call.name.endswith(("logit", "probit")) and formula.partition("~")[0].strip() == name:
            require_probability(state, cell)
    return unknown(*cells)
